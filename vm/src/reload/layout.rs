//! Links the functions of a version, with their upvalues where the closures of the old version have them.
//!
//! A frame that runs old code reads its upvalues from a closure that may have moved on. So a variable keeps its index for
//! as long as any revision that uses it lives, and a new variable takes an index that none of them uses.

use std::rc::{Rc, Weak};
use std::sync::Arc;

use foldhash::HashMap;

use super::version::{Code, Version};
use crate::Context;
use crate::bytecode::{Capture, Operand, Prototype, Upvalue};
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
    /// The new functions that the closures of their old ones cannot take, and why.
    pub breaks: Vec<(FunctionId, String)>,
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

/// Links `code`, whose root has these `cells`. `olds` has the old function of each new one. It does not collect.
pub(super) fn link(context: &mut Context, code: &Code, cells: &[Gc<LuaCell>], olds: &[Option<Gc<Proto>>]) -> Linked {
    let protos = vec![None; code.scopes.upvalues.len()];
    let mut linker = Linker { context, code, cells, olds, protos, successions: Vec::new(), breaks: Vec::new() };
    let indices: Vec<u16> = (0..).take(cells.len()).collect();
    let root = linker.with_children(&code.root, &indices, &indices, None);
    let Linker { context, protos, successions, breaks, .. } = linker;
    Linked { root: context.objects.new_closure(root, |index| cells[index]), protos, successions, breaks }
}

struct Linker<'a> {
    context: &'a mut Context,
    code: &'a Code,
    cells: &'a [Gc<LuaCell>],
    olds: &'a [Option<Gc<Proto>>],
    protos: Vec<Option<Gc<Proto>>>,
    successions: Vec<(Gc<Proto>, Gc<Proto>)>,
    breaks: Vec<(FunctionId, String)>,
}

impl Linker<'_> {
    /// `outer` says where each upvalue of the parent has moved to.
    fn function(&mut self, prototype: &Arc<Prototype>, outer: &[u16]) -> Gc<Proto> {
        let (revision, indices, old) = self.revise(prototype);
        let proto = self.with_children(prototype, &indices, outer, old);
        // Old closures may have inherited such a variable from a closure that the new parent knows nothing of.
        let mut upvalues = proto.prototype.upvalues.iter().zip(&revision.claims);
        let inherits = upvalues.any(|(upvalue, claim)| {
            matches!((upvalue.capture, claim.as_deref()), (Capture::Upvalue(_), Some(Claim::Enclosing(_))))
        });
        proto.has_joined.set(inherits && old.is_some());
        self.context.objects.give_revision(proto, revision);
        self.successions.extend(old.map(|old| (old, proto)));
        proto
    }

    fn with_children(
        &mut self,
        prototype: &Arc<Prototype>,
        indices: &[u16],
        outer: &[u16],
        old: Option<Gc<Proto>>,
    ) -> Gc<Proto> {
        let children: Box<[_]> = prototype.children.iter().map(|child| self.function(child, indices)).collect();
        let proto = self.context.objects.new_proto_after(rearranged(prototype, indices, outer, &children), old);
        children.iter().for_each(|child| child.parent.set(Some(proto)));
        self.context.objects.link_with(proto, children);
        self.protos[prototype.index as usize] = Some(proto);
        proto
    }

    /// The revision of a function, the index of each of its upvalues, and the old function that it can supersede.
    #[inline(never)]
    fn revise(&mut self, prototype: &Prototype) -> (Revision, Vec<u16>, Option<Gc<Proto>>) {
        let (scopes, function) = (&self.code.scopes, FunctionId(prototype.index));
        let wanted = scopes.upvalues[function.index()].iter().zip(&prototype.upvalues).map(|(captured, upvalue)| {
            match scopes.variables[captured.variable.index()].root_upvalue {
                Some(index) => Claim::TopLevel(self.cells[usize::from(index)]),
                None => Claim::Enclosing(upvalue.name.clone().unwrap_or_default()),
            }
        });
        let wanted: Vec<Claim> = wanted.collect();
        if let Some(&Some(old)) = self.olds.get(function.index())
            && let Some(revision) = old.revision.get()
        {
            match follow(revision, &wanted) {
                Ok((revision, indices)) => return (revision, indices, Some(old)),
                Err(reason) if old.closures.get() > 0 => self.breaks.push((function, reason)),
                Err(_) => {}
            }
        }
        let indices = (0..).take(wanted.len()).collect();
        let claims: Box<[_]> = wanted.into_iter().map(|claim| Some(Rc::new(claim))).collect();
        let taken = Rc::new(claims.iter().flatten().map(Rc::downgrade).collect::<Vec<_>>().into());
        (Revision { newest: self.context.objects.new_cell(Value::NIL), claims, taken }, indices, None)
    }
}

/// The revision after `old` that has the `wanted` variables, and the index of each. Or else why there can be none.
fn follow(old: &Revision, wanted: &[Claim]) -> Result<(Revision, Vec<u16>), String> {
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
    Ok((Revision { newest: old.newest, claims: claims.into(), taken: old.taken.clone() }, indices))
}

fn take_index(taken: &mut Vec<Weak<Claim>>, claim: Claim) -> (usize, Rc<Claim>) {
    let index = taken.iter().position(|other| other.strong_count() == 0).unwrap_or(taken.len());
    let claim = Rc::new(claim);
    taken.resize(taken.len().max(index + 1), Weak::new());
    taken[index] = Rc::downgrade(&claim);
    (index, claim)
}

/// A function with its upvalues at `indices`, its parent's at `outer`, and these children.
#[inline(never)]
fn rearranged(prototype: &Arc<Prototype>, indices: &[u16], outer: &[u16], children: &[Gc<Proto>]) -> Arc<Prototype> {
    let is_in_place = |indices: &[u16]| indices.iter().copied().eq((0..).take(indices.len()));
    let has_same_children = children.iter().zip(&prototype.children).all(|(new, old)| Arc::ptr_eq(&new.prototype, old));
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
        children: children.iter().map(|child| child.prototype.clone()).collect(),
        locals: prototype.locals.clone(),
        liveness: Default::default(),
        ..**prototype
    })
}
