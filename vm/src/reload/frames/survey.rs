//! Finds the frames of old code in every coroutine, gives their functions routes, and says which cannot move.

use std::rc::Rc;

use foldhash::HashMap;

use super::route::{Route, Routed, Router};
use super::{Frames, restart};
use crate::Context;
use crate::bytecode::Register;
use crate::heap::Gc;
use crate::object::{Proto, Status, Thread};
use crate::reload::instance::Owned;
use crate::reload::supersede;
use crate::stack::{Activation, Frame};

/// A call in progress of a reloadable function. One that is in a bridge counts as being where that leads.
pub(super) struct Running {
    pub frame: Frame,
    pub proto: Gc<Proto>,
    pub pc: usize,
    /// The registers that a bridge has yet to set.
    pub unset: Vec<Register>,
}

impl Running {
    pub fn of(activation: Activation) -> Option<Self> {
        let (frame, (proto, pc)) = (activation.frame, activation.script?);
        Some(match &Frames::of_proto(&proto)?.bridged {
            Some(route) => {
                let unset = route.locals.iter().filter(|local| local.is_fresh).map(|local| local.to).collect();
                Self { frame, proto: route.target, pc: route.entry, unset }
            }
            None => Self { frame, proto, pc, unset: Vec::new() },
        })
    }

    pub fn frames(&self) -> &Frames {
        Frames::of_proto(&self.proto).expect("the function is reloadable")
    }
}

/// The newest revision of a function or of a main chunk.
pub(super) fn newest(proto: Gc<Proto>) -> Gc<Proto> {
    let root = proto.revision.get().and_then(|revision| revision.newest.get().as_closure());
    root.map_or_else(|| supersede::newest(proto), |root| root.proto())
}

/// Refuses a route into a main chunk that would pass over a statement which has never run.
pub(super) fn check_order(context: &mut Context, routed: Routed) -> Routed {
    let route = routed?;
    let checkpoint = Frames::of_proto(&route.target).and_then(|frames| frames.map.checkpoint_at(route.entry));
    let first_ahead = checkpoint.and_then(|_| Owned::with_root(context, route.target)?.first_ahead());
    match checkpoint.zip(first_ahead) {
        Some((checkpoint, first_ahead)) if first_ahead < checkpoint => Err("a statement before it has not run".into()),
        _ => Ok(route),
    }
}

/// Calls that keep something old.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::reload) enum Stuck {
    /// They are in no loop.
    Straight,
    /// Their loop has no route, for this reason.
    InLoop(String),
    /// They move, and keep the old value of this.
    Value(String),
}

/// What becomes of the frames of old code.
#[derive(Default)]
pub(in crate::reload) struct Survey {
    /// How many calls keep something old, by the newest revision of their function.
    pub stuck: HashMap<(Gc<Proto>, Stuck), usize>,
    /// How many calls go on, by the newest revision of their function.
    pub running: HashMap<Gc<Proto>, usize>,
    /// For each main chunk that a frame is going to move to, the checkpoint at which it will come in.
    pub entries: HashMap<Gc<Proto>, usize>,
    /// By old function, the route from each loop.
    routes: HashMap<Gc<Proto>, Vec<Result<Rc<Route>, String>>>,
}

impl Survey {
    /// Takes one, as a reload has succeeded. It does not collect.
    pub fn take(context: &mut Context) -> Self {
        let mut survey = Self::default();
        let threads: Vec<_> = context.coroutines().collect();
        threads.into_iter().for_each(|thread| survey.visit(context, thread));
        survey
    }

    fn visit(&mut self, context: &mut Context, thread: Gc<Thread>) {
        if matches!(thread.status(), Status::Fresh | Status::Finished) {
            return;
        }
        let calls: Vec<_> = context.activations_of(thread).filter_map(Running::of).collect();
        // The calls that are about to be restarted keep nothing.
        let rewind = restart::rewind_of(context, thread);
        let kept = rewind.as_ref().map_or(calls.len(), |rewind| rewind.calls_below);
        if let Some(route) = rewind.as_ref().and_then(|rewind| rewind.route.as_ref()) {
            self.note_route(route);
        }
        let is_dead = thread.status() == Status::Failed && rewind.is_none();
        for (below, call) in calls.iter().rev().enumerate() {
            let target = newest(call.proto);
            let goes_on = below < kept && !is_dead;
            *self.running.entry(target).or_default() += usize::from(goes_on);
            if target == call.proto {
                continue;
            }
            self.routes.entry(call.proto).or_insert_with(|| give_routes(context, call.proto, target));
            if goes_on {
                self.note_call(call, target);
            }
        }
    }

    fn note_call(&mut self, call: &Running, target: Gc<Proto>) {
        let (map, routes) = (&call.frames().map, &self.routes[&call.proto]);
        let mut around = map.loops_around(call.pc).into_iter().map(|index| routes[index].clone());
        let stuck = match around.next() {
            Some(Ok(route)) => return self.note_route(&route),
            Some(Err(reason)) => Stuck::InLoop(reason),
            None => Stuck::Straight,
        };
        let is_root = !map.statements.is_empty();
        let is_edited = Frames::of_proto(&target).is_some_and(|new| new.map.body != map.body && !new.map.is_stub);
        if is_edited || is_root && stuck != Stuck::Straight {
            *self.stuck.entry((target, stuck)).or_default() += 1;
        }
    }

    fn note_route(&mut self, route: &Route) {
        for what in &route.stale {
            *self.stuck.entry((route.target, Stuck::Value(what.clone()))).or_default() += 1;
        }
        let checkpoint = Frames::of_proto(&route.target).and_then(|frames| frames.map.checkpoint_at(route.entry));
        self.entries.extend(checkpoint.map(|checkpoint| (route.target, checkpoint)));
    }
}

/// Has the frames of `old` move to `target` at each loop from which they can.
fn give_routes(context: &mut Context, old: Gc<Proto>, target: Gc<Proto>) -> Vec<Result<Rc<Route>, String>> {
    let (Some(frames), Some(router)) = (Frames::of_proto(&old), Router::new(&old, &target)) else { return Vec::new() };
    let loops = &frames.map.loops;
    let routes: Vec<_> =
        (0..loops.len()).map(|index| check_order(context, router.next_iteration(index)).map(Rc::new)).collect();
    let usable: Vec<_> =
        loops.iter().zip(&routes).filter_map(|(it, route)| Some((it.edge, route.clone().ok()?))).collect();
    usable.iter().for_each(|&(edge, _)| old.run_in_full(edge));
    old.has_routes.set(!usable.is_empty());
    frames.routes.replace(usable);
    routes
}
