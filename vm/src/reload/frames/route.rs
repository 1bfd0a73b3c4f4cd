//! How a frame gets from a place in an old function to the same place in the newest.

use std::sync::Arc;

use super::map::{Map, Origin};
use super::{Frames, bridge};
use crate::bytecode::{LocalVariable, Opcode, Prototype, Register};
use crate::heap::Gc;
use crate::object::Proto;
use crate::reload::matching::match_loops;
use crate::reload::outline::LoopKind;
use crate::reload::pairing::{Pairs, Ties};

/// See the module.
pub(super) struct Route {
    /// The old function's revision keeps it alive.
    pub target: Gc<Proto>,
    pub entry: usize,
    /// Each local that is in scope there.
    pub locals: Vec<Transfer>,
    /// The old register and the new of each variable that may have to be closed.
    pub closing: Vec<(Register, Register)>,
    /// The old registers from this one up are out of scope where the route starts.
    pub height: Register,
    /// Runs the initialisers, if there are any.
    pub bridge: Option<Arc<Prototype>>,
    /// What keeps its old value, although its source has changed.
    pub stale: Vec<String>,
}

/// How a local of the new code gets its value.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    /// Its index among the locals of the new function.
    pub local: usize,
    pub from: Option<Register>,
    pub to: Register,
    pub is_cell: bool,
    /// Whether its initialiser runs.
    pub is_fresh: bool,
}

/// A route, or why there is none.
pub(super) type Routed = Result<Route, String>;

/// Finds the routes from one revision of a function to another.
pub(super) struct Router<'a> {
    old: (&'a Prototype, &'a Map),
    new: (&'a Prototype, &'a Map),
    target: Gc<Proto>,
    loops: Pairs,
    /// The old registers whose initialisers have not run.
    pub unset: Vec<Register>,
}

impl<'a> Router<'a> {
    pub fn new(old: &'a Proto, new: &'a Gc<Proto>) -> Option<Self> {
        let side = |proto: &'a Proto| Some((&*proto.prototype, &Frames::of_proto(proto)?.map));
        let (target, old, new) = (*new, side(old)?, side(new)?);
        Some(Self { old, new, target, loops: match_loops(&old.1.outlines, &new.1.outlines), unset: Vec::new() })
    }

    /// The route to the next iteration of an old loop.
    pub fn next_iteration(&self, index: usize) -> Routed {
        self.through_loop(index, 0)
    }

    /// The route from instruction `pc` in an old loop back to the start of the same iteration.
    pub fn same_iteration(&self, index: usize, pc: usize) -> Routed {
        let (outline, place) = (self.old.1.outlines[index], self.old.1.loops[index]);
        // The header of a generic loop would take the next values.
        self.through_loop(index, usize::from(outline.kind == LoopKind::Generic && place.header < pc && pc < place.edge))
    }

    /// Whether the code that leads to an old loop is the same in the new function.
    pub fn has_same_prelude(&self, index: usize) -> bool {
        self.loops.new_of[index].is_some_and(|partner| {
            let (old, new) = (self.old.1.outlines[index], self.new.1.outlines[partner]);
            old.before == new.before && (old.kind == LoopKind::Plain || old.head == new.head)
        })
    }

    fn through_loop(&self, index: usize, offset: usize) -> Routed {
        let start = self.old.1.loops[index].header + offset;
        if self.new.1.is_stub {
            let closing = self.closable(self.old, start).into_iter().map(|register| (register, 0)).collect();
            let (target, height, locals, stale) = (self.target, self.height(start), Vec::new(), Vec::new());
            return Ok(Route { target, entry: 0, locals, closing, height, bridge: None, stale });
        }
        let partner = self.loops.new_of[index].ok_or("the loop has gone, or cannot be told from another")?;
        let mut route = self.between(start, self.new.1.loops[partner].header + offset)?;
        if self.new.1.outlines[partner].kind == LoopKind::Numeric {
            // The body may have assigned to the variable, which starts each iteration as a copy of the index.
            let index = self.old.0.code[self.old.1.loops[index].edge].a;
            route.locals.iter_mut().filter(|it| it.from == Some(index + 3)).for_each(|it| it.from = Some(index));
        }
        Ok(route)
    }

    /// The route between two instructions at which only locals are live.
    pub fn between(&self, start: usize, entry: usize) -> Routed {
        let (old, new) = (self.old.0, self.new.0);
        if old.is_vararg != new.is_vararg || old.is_vararg && old.parameters != new.parameters {
            return Err("the parameters before '...' have changed".into());
        } else if old.makes_vararg_table != new.makes_vararg_table {
            return Err("the use of the table of '...' has changed".into());
        }
        let (locals, stale) = (Vec::new(), Vec::new());
        let (target, height) = (self.target, self.height(start));
        let mut route = Route { target, entry, locals, closing: Vec::new(), height, bridge: None, stale };
        let partners = self.match_locals(start, entry);
        for (index, local) in in_scope(new, entry) {
            // The cell of a loop's variable is made by the first instruction of its scope.
            let is_cell = local.is_captured && (local.start as usize) < entry;
            let (from, is_fresh) = match self.new.1.origins[index] {
                Origin::Loop { index, position } => {
                    (Some(self.loop_register(index, position, start, &mut route)?), false)
                }
                _ => self.source(index, partners.old_of[index], &mut route)?,
            };
            route.locals.push(Transfer { local: index, from, to: local.register, is_cell, is_fresh });
        }
        route.closing = self.closable(self.old, start).into_iter().zip(self.closable(self.new, entry)).collect();
        let is_kept =
            |&(from, to)| route.locals.iter().any(|it| (it.from, it.to, it.is_fresh) == (Some(from), to, false));
        let count = self.closable(self.old, start).len().max(self.closable(self.new, entry).len());
        if route.closing.len() != count || !route.closing.iter().all(is_kept) {
            return Err("the generic loops or the variables to close around it have changed".into());
        }
        if route.locals.iter().any(|local| local.is_fresh) {
            route.bridge = Some(bridge::to(self.new, &route).ok_or("the new locals need too many registers")?);
        }
        Ok(route)
    }

    fn height(&self, start: usize) -> Register {
        in_scope(self.old.0, start).map(|(_, local)| local.register + 1).max().unwrap_or(0)
    }

    /// Pairs the locals that are no part of a loop: by name, and parameters also by position.
    fn match_locals(&self, start: usize, entry: usize) -> Pairs {
        let named = |(prototype, map): (&'a Prototype, &'a Map), pc| {
            let locals = in_scope(prototype, pc).map(move |(index, local)| (index, local, &map.origins[index]));
            locals.filter(|(.., origin)| !matches!(origin, Origin::Loop { .. }))
        };
        let olds: Vec<_> =
            named(self.old, start).filter(|(_, local, _)| !self.unset.contains(&local.register)).collect();
        let news: Vec<_> = named(self.new, entry).collect();
        let mut pairs = Pairs::new(self.old.0.locals.len(), self.new.0.locals.len());
        let sides = [&olds, &news];
        let [old, new] =
            sides.map(|all| all.iter().map(|&(index, local, origin)| (index, (&local.name, hash_of(origin)))));
        pairs.pass(Ties::InOrder, old, new);
        let [old, new] = sides.map(|all| all.iter().map(|&(index, local, _)| (index, &local.name)));
        pairs.pass(Ties::InOrder, old, new);
        let [old, new] =
            sides.map(|all| all.iter().filter(|it| matches!(it.2, Origin::Parameter)).map(|it| (it.0, it.0)));
        pairs.pass(Ties::Refuse, old, new);
        pairs
    }

    /// The old register of the value at `position` of a new `for`.
    fn loop_register(&self, index: usize, position: u16, start: usize, route: &mut Route) -> Result<Register, String> {
        let changed = || "a 'for' around it has changed".to_owned();
        let partner = self.loops.old_of[index].ok_or_else(changed)?;
        let (old, new) = (self.old.1.outlines[partner], self.new.1.outlines[index]);
        if old.head != new.head && position == 0 {
            (new.kind == LoopKind::Numeric).then_some(()).ok_or_else(changed)?;
            route.stale.push("the range of a 'for'".into());
        }
        let (prototype, map) = self.old;
        // The variable of an empty body has no scope, and so is found from the state.
        let (wanted, offset) =
            if new.kind == LoopKind::Numeric { ((partner, 0), position) } else { ((partner, position), 0) };
        let is_wanted = |local: usize| matches!(map.origins[local], Origin::Loop { index, position } if (index, position) == wanted);
        in_scope(prototype, start)
            .find(|it| is_wanted(it.0))
            .map(|(_, local)| local.register + offset)
            .ok_or_else(changed)
    }

    /// The old register of a new local that is no part of a loop, and whether its initialiser runs.
    fn source(
        &self,
        index: usize,
        partner: Option<usize>,
        route: &mut Route,
    ) -> Result<(Option<Register>, bool), String> {
        let ((prototype, map), local) = (self.new, &self.new.0.locals[index]);
        let name = || format!("'{}'", local.name.as_deref().unwrap_or_default().escape_ascii());
        let from = partner.map(|partner| self.old.0.locals[partner].register);
        let Origin::Statement { ref code, hash, is_constant } = map.origins[index] else {
            return if from.is_some() { Ok((from, false)) } else { Err(format!("nothing gives {} a value", name())) };
        };
        let Some(partner) = partner else {
            let is_usable = !self.is_set_up_later(local.register, code.end, route.entry);
            return if is_usable {
                Ok((None, true))
            } else {
                Err(format!("the code that sets {} up lies before it", name()))
            };
        };
        let reads = |fresh: &Transfer| code.clone().any(|pc| prototype.reads(pc).contains(fresh.to));
        let is_edited = hash_of(&self.old.1.origins[partner]) != Some(hash)
            || !self.is_function(index) && route.locals.iter().filter(|it| it.is_fresh).any(reads);
        route.stale.extend((is_edited && !is_constant).then(name));
        Ok((from, is_edited && is_constant))
    }

    fn is_function(&self, index: usize) -> bool {
        matches!(&self.new.1.origins[index], Origin::Statement { code, .. } if bridge::sole_closure(self.new.0, code).is_some())
    }

    /// Whether a statement between `first` and `entry` uses a register, other than to declare a local or to start the loop.
    fn is_set_up_later(&self, register: Register, first: usize, entry: usize) -> bool {
        let (prototype, map) = self.new;
        let declares =
            |pc| map.origins.iter().any(|it| matches!(it, Origin::Statement { code, .. } if code.contains(&pc)));
        let uses = |&pc: &usize| prototype.reads(pc).contains(register) || prototype.writes(pc).contains(register);
        let start = map.loops.iter().filter(|it| it.header == entry).map(|it| it.start).min().unwrap_or(entry);
        !(first..start).filter(uses).all(declares)
    }

    /// The registers that may hold a variable to close at instruction `pc`, lowest first.
    fn closable(&self, (prototype, map): (&Prototype, &Map), pc: usize) -> Vec<Register> {
        let is_closable = |&(index, local): &(usize, &LocalVariable)| match map.origins[index] {
            Origin::Loop { index, position } => map.outlines[index].kind == LoopKind::Generic && position == 3,
            _ => {
                let before = prototype.code.get(local.start as usize..pc).unwrap_or_default();
                before.iter().any(|it| it.opcode == Opcode::MarkClose && it.a == local.register)
            }
        };
        in_scope(prototype, pc).filter(is_closable).map(|(_, local)| local.register).collect()
    }
}

fn hash_of(origin: &Origin) -> Option<u64> {
    if let Origin::Statement { hash, .. } = *origin { Some(hash) } else { None }
}

/// The locals in scope at instruction `pc`, with their indices, outermost first.
fn in_scope(prototype: &Prototype, pc: usize) -> impl Iterator<Item = (usize, &LocalVariable)> {
    prototype.locals.iter().enumerate().filter(move |(_, local)| (local.start..local.end).contains(&(pc as u32)))
}
