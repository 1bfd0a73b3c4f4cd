//! Links the functions of a version, with their upvalues where the closures of the old version have them.
//!
//! A frame that runs old code reads its upvalues from a closure that may have moved on. So a variable keeps its index for
//! as long as any revision that uses it lives, and a new variable takes an index that none of them uses.

use std::rc::{Rc, Weak};
use std::sync::Arc;

use foldhash::HashMap;

use super::frames::Frames;
use super::version::{Code, Version};
use crate::Context;
use crate::bytecode::{Capture, Constant, Operand, Prototype, Upvalue};
use crate::compiler::CompileError;
use crate::compiler::scope::{MAX_UPVALUES, Retention};
use crate::heap::Gc;
use crate::object::{Claim, Closure, LuaCell, Proto, Revision, Value};
use crate::syntax::FunctionId;

/// The functions of a version in one runtime. Nothing roots them.
pub(super) struct Linked {
    pub root: Gc<Closure>,
    /// By function.
    pub protos: Vec<Option<Gc<Proto>>>,
    /// Each old function that a new one can supersede, and the new one.
    pub successions: Vec<(Gc<Proto>, Gc<Proto>)>,
    /// The same for the old functions that are retired.
    pub heirs: Vec<(Gc<Proto>, Gc<Proto>)>,
    /// The new functions that the closures of their old ones cannot take, and why.
    pub breaks: Vec<(FunctionId, String)>,
}

/// The functions that those of a new version follow.
#[derive(Clone, Copy, Default)]
pub(super) struct Predecessors<'a> {
    /// By new function.
    pub olds: &'a [Option<Gc<Proto>>],
    /// Those whose closures are to do nothing from now on. The new function then starts a line of its own.
    pub retired: &'a [Gc<Proto>],
}

/// The code of `version`, in which each function still captures the enclosing locals that its old function did. Otherwise
/// a closure would lose such a variable to an edit, and could not follow the edit that brings it back.
pub(super) fn compile_after(version: &Version, olds: &[Option<Gc<Proto>>]) -> Result<Code, CompileError> {
    let (tree, scopes) = (&version.tree, &version.code.scopes);
    let mut idle_captures = HashMap::<_, Vec<_>>::default();
    for (function, old) in (0..).map(FunctionId).zip(olds) {
        let Some(revision) = old.as_ref().and_then(|old| old.revision.get()) else { continue };
        for claim in revision.claims.iter().flatten() {
            if let Claim::Enclosing(name) = &**claim
                && let Some(name) = tree.symbols.find(name)
                && !scopes.upvalues[function.index()].iter().any(|captured| tree[captured.variable].name == name)
            {
                idle_captures.entry(function).or_default().push(name);
            }
        }
    }
    if idle_captures.is_empty() {
        return Ok(version.code.clone());
    }
    Code::compile(tree, Retention { idle_captures, ..scopes.retention.clone() }, version.code.root.source.clone())
}

/// Links `code`, which is of `version`, and whose root has these `cells`. It does not collect, and does not recurse.
pub(super) fn link(
    context: &mut Context,
    (version, code): (&Version, &Code),
    cells: &[Gc<LuaCell>],
    before: Predecessors,
) -> Linked {
    let protos = vec![None; code.scopes.upvalues.len()];
    let (successions, heirs, breaks) = Default::default();
    let mut linker = Linker { context, version, code, cells, before, protos, successions, heirs, breaks };
    let indices: Vec<u16> = (0..).take(cells.len()).collect();
    let children: Box<[_]> = code.root.children.iter().map(|child| linker.family(child, &indices)).collect();
    let prototypes = children.iter().map(|child| child.prototype.clone()).collect();
    let root = linker.new_proto(rearranged(&code.root, &indices, &indices, prototypes), None, children);
    let Linker { context, protos, successions, heirs, breaks, .. } = linker;
    let closure = context.objects.new_closure(root, |index| cells[index]);
    let newest = match before.olds.last().copied().flatten().as_deref().and_then(|old| old.revision.get()) {
        Some(revision) => revision.newest,
        None => context.objects.new_cell(closure.into()),
    };
    let frames = Frames::of(version, code, &code.root);
    context.objects.give_revision(root, Revision { newest, claims: [].into(), taken: Rc::default(), frames });
    Linked { root: closure, protos, successions, heirs, breaks }
}

struct Linker<'a> {
    context: &'a mut Context,
    version: &'a Version,
    code: &'a Code,
    cells: &'a [Gc<LuaCell>],
    before: Predecessors<'a>,
    protos: Vec<Option<Gc<Proto>>>,
    successions: Vec<(Gc<Proto>, Gc<Proto>)>,
    heirs: Vec<(Gc<Proto>, Gc<Proto>)>,
    breaks: Vec<(FunctionId, String)>,
}

/// A function that is ready to be linked.
struct Revised {
    prototype: Arc<Prototype>,
    revision: Revision,
    /// The old function that it can supersede.
    old: Option<Gc<Proto>>,
}

impl Linker<'_> {
    /// Links a function of the top level and all those in it. If none has changed, not even in its lines, the old ones stay,
    /// with their feedback and their compiled code.
    fn family(&mut self, first: &Arc<Prototype>, root_indices: &[u16]) -> Gc<Proto> {
        let revised = self.revise_family(first, root_indices);
        if revised.iter().all(|function| self.is_unchanged(function)) {
            revised.iter().for_each(|function| self.protos[function.prototype.index as usize] = function.old);
        } else {
            revised.into_iter().for_each(|function| self.function(function));
        }
        self.linked(first)
    }

    /// Gives each function before its parent.
    fn revise_family(&mut self, first: &Arc<Prototype>, root_indices: &[u16]) -> Vec<Revised> {
        let (mut waiting, mut parents_first) = (vec![(first, Rc::<[u16]>::from(root_indices))], Vec::new());
        while let Some((prototype, outer)) = waiting.pop() {
            let (revision, indices, old) = self.revise(prototype);
            let indices: Rc<[u16]> = indices.into();
            waiting.extend(prototype.children.iter().map(|child| (child, indices.clone())));
            parents_first.push((prototype, revision, old, indices, outer));
        }
        let mut finished = Vec::new();
        let revised = parents_first.into_iter().rev().map(|(prototype, revision, old, indices, outer)| {
            let children = finished.split_off(finished.len() - prototype.children.len());
            let prototype = rearranged(prototype, &indices, &outer, children.into());
            finished.push(prototype.clone());
            Revised { prototype, revision, old }
        });
        revised.collect()
    }

    fn is_unchanged(&self, Revised { prototype, revision, old }: &Revised) -> bool {
        old.is_some_and(|old| {
            let body = self.version.outline.functions[prototype.index as usize].body;
            old.revision.get().is_some_and(|it| it.newest == revision.newest && it.claims == revision.claims)
                && Frames::of_proto(&old).is_some_and(|frames| frames.map.body == body)
                && is_same_code(&old.prototype, prototype)
        })
    }

    fn function(&mut self, Revised { prototype, revision, old }: Revised) {
        // Old closures may have inherited such a variable from a closure that the new parent knows nothing of.
        let inherits = prototype.upvalues.iter().zip(&revision.claims).any(|(upvalue, claim)| {
            matches!((upvalue.capture, claim.as_deref()), (Capture::Upvalue(_), Some(Claim::Enclosing(_))))
        });
        let is_heir = old.is_some_and(|old| self.before.retired.contains(&old));
        let children = prototype.children.iter().map(|child| self.linked(child)).collect();
        let proto = self.new_proto(prototype, old.filter(|_| !is_heir), children);
        proto.has_joined.set(inherits && old.is_some());
        self.context.objects.give_revision(proto, revision);
        if is_heir { &mut self.heirs } else { &mut self.successions }.extend(old.map(|old| (old, proto)));
    }

    fn linked(&self, prototype: &Prototype) -> Gc<Proto> {
        self.protos[prototype.index as usize].expect("a function is linked before its parent")
    }

    fn new_proto(
        &mut self,
        prototype: Arc<Prototype>,
        old: Option<Gc<Proto>>,
        children: Box<[Gc<Proto>]>,
    ) -> Gc<Proto> {
        let proto = self.context.objects.new_proto_after(prototype, old);
        for child in &children {
            child.parent.set(Some(proto));
            self.context.objects.remember((*child).into());
        }
        self.context.objects.link_with(proto, children);
        *self.protos[proto.prototype.index as usize].insert(proto)
    }

    /// The revision of a function, the index of each of its upvalues, and the old function that it can supersede.
    fn revise(&mut self, prototype: &Prototype) -> (Revision, Vec<u16>, Option<Gc<Proto>>) {
        let (scopes, function) = (&self.code.scopes, FunctionId(prototype.index));
        let wanted = scopes.upvalues[function.index()].iter().zip(&prototype.upvalues).map(|(captured, upvalue)| {
            match scopes.variables[captured.variable.index()].root_upvalue {
                Some(index) => Claim::TopLevel(self.cells[usize::from(index)]),
                None => Claim::Enclosing(upvalue.name.clone().unwrap_or_default()),
            }
        });
        let (wanted, frames): (Vec<Claim>, _) = (wanted.collect(), Frames::of(self.version, self.code, prototype));
        if let Some(&Some(old)) = self.before.olds.get(function.index())
            && let Some(revision) = old.revision.get()
        {
            let is_retired = self.before.retired.contains(&old);
            match follow(revision, &wanted) {
                Ok((claims, indices)) => {
                    let newest = if is_retired { self.context.objects.new_cell(Value::NIL) } else { revision.newest };
                    return (Revision { newest, claims, taken: revision.taken.clone(), frames }, indices, Some(old));
                }
                Err(reason) if old.closures.get() > 0 && !is_retired => self.breaks.push((function, reason)),
                Err(_) => {}
            }
        }
        let indices = (0..).take(wanted.len()).collect();
        let claims: Claims = wanted.into_iter().map(|claim| Some(Rc::new(claim))).collect();
        let taken = Rc::new(claims.iter().flatten().map(Rc::downgrade).collect::<Vec<_>>().into());
        (Revision { newest: self.context.objects.new_cell(Value::NIL), claims, taken, frames }, indices, None)
    }
}

/// Whether nothing but their sources tells two functions apart, those in them aside.
fn is_same_code(old: &Prototype, new: &Prototype) -> bool {
    let header = |it: &Prototype| (it.index, it.first_line, it.last_line, it.children.len());
    let same_constant = |pair: (&Constant, &Constant)| match pair {
        (Constant::Float(old), Constant::Float(new)) => old.to_bits() == new.to_bits(),
        (old, new) => old == new,
    };
    header(old) == header(new)
        && old.code == new.code
        && old.source.name() == new.source.name()
        && (0..old.code.len()).all(|pc| old.lines.get(pc) == new.lines.get(pc))
        && old.constants.iter().zip(&new.constants).all(same_constant)
        && old.upvalues.iter().map(|it| (&it.name, it.capture)).eq(new.upvalues.iter().map(|it| (&it.name, it.capture)))
}

type Claims = Box<[Option<Rc<Claim>>]>;

/// The claims of a revision after `old` that has the `wanted` variables, and the index of each. Or else why there can be none.
fn follow(old: &Revision, wanted: &[Claim]) -> Result<(Claims, Vec<u16>), String> {
    let mut taken = old.taken.borrow_mut();
    let (mut claims, mut indices) = (Vec::new(), Vec::with_capacity(wanted.len()));
    for claim in wanted {
        let is_this = |known: &(usize, Rc<Claim>)| *known.1 == *claim;
        let known = old.claims.iter().enumerate().filter_map(|(index, it)| Some((index, it.clone()?))).find(is_this);
        let (index, claim) = match (known, claim) {
            (Some(known), _) => known,
            (None, Claim::Enclosing(name)) => {
                return Err(format!("the closures made so far did not capture '{}'", name.escape_ascii()));
            }
            (None, Claim::TopLevel(_)) => {
                let earlier =
                    taken.iter().enumerate().filter_map(|(index, it)| Some((index, it.upgrade()?))).find(is_this);
                earlier.unwrap_or_else(|| take_index(&mut taken, claim.clone()))
            }
        };
        if index >= MAX_UPVALUES {
            return Err(format!("the closures made so far would need more than {MAX_UPVALUES} upvalues"));
        }
        claims.resize(claims.len().max(index + 1), None);
        claims[index] = Some(claim);
        indices.push(index as u16);
    }
    Ok((claims.into(), indices))
}

fn take_index(taken: &mut Vec<Weak<Claim>>, claim: Claim) -> (usize, Rc<Claim>) {
    let index = taken.iter().position(|other| other.strong_count() == 0).unwrap_or(taken.len());
    let claim = Rc::new(claim);
    taken.resize(taken.len().max(index + 1), Weak::new());
    taken[index] = Rc::downgrade(&claim);
    (index, claim)
}

/// A function with its upvalues at `indices`, its parent's at `outer`, and these children.
fn rearranged(
    prototype: &Arc<Prototype>,
    indices: &[u16],
    outer: &[u16],
    children: Box<[Arc<Prototype>]>,
) -> Arc<Prototype> {
    let is_in_place = |indices: &[u16]| indices.iter().copied().eq((0..).take(indices.len()));
    let has_same_children = children.iter().zip(&prototype.children).all(|(new, old)| Arc::ptr_eq(new, old));
    if is_in_place(indices) && is_in_place(outer) && has_same_children {
        return prototype.clone();
    }
    let moved = |upvalue: &Upvalue| match upvalue.capture {
        Capture::Upvalue(index) => {
            Upvalue { capture: Capture::Upvalue(outer[usize::from(index)]), name: upvalue.name.clone() }
        }
        Capture::Local(_) => upvalue.clone(),
    };
    let mut upvalues = Vec::new();
    for (upvalue, index) in prototype.upvalues.iter().map(moved).zip(indices.iter().map(|&index| usize::from(index))) {
        // An index that is not in use needs some cell, and any will do.
        upvalues.resize(upvalues.len().max(index + 1), Upvalue { name: None, capture: upvalue.capture });
        upvalues[index] = upvalue;
    }
    let mut code = prototype.code.clone();
    for instruction in code.iter_mut().filter(|instruction| instruction.opcode.operands()[1] == Operand::Upvalue) {
        instruction.b = indices[usize::from(instruction.b)];
    }
    Arc::new(Prototype {
        source: prototype.source.clone(),
        code,
        lines: prototype.lines.clone(),
        constants: prototype.constants.clone(),
        upvalues: upvalues.into(),
        children,
        locals: prototype.locals.clone(),
        liveness: Default::default(),
        ..**prototype
    })
}
