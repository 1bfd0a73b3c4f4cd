//! Moves a frame along a route.

use std::rc::Rc;

use super::Frames;
use super::route::Route;
use crate::Context;
use crate::heap::Gc;
use crate::object::{Pending, Proto, Revision, Value};
use crate::reload::outline::PROGRESS;
use crate::signal::Signal;
use crate::stack::Point;

impl Context {
    /// Moves the top frame to new code, if it stands at the start of an iteration and there is a route from there. `edge` is
    /// the jump that it has come by, if that is known. A frame that has moved carries on by way of the dispatcher.
    #[inline]
    pub(crate) fn move_frame(&mut self, edge: Option<usize>) -> Result<(), Pending> {
        let frame = self.stack.frame();
        let has_routes = matches!(frame.point(), Point::Interpreted(_)) && frame.proto().has_routes.get();
        if has_routes { self.move_old_frame(edge) } else { Ok(()) }
    }

    #[cold]
    fn move_old_frame(&mut self, edge: Option<usize>) -> Result<(), Pending> {
        let (frame, proto) = (self.stack.frame(), self.stack.frame().proto());
        let (Some(frames), pc) = (Frames::of_proto(&proto), proto.pc_of(frame.op())) else { return Ok(()) };
        if let Some(route) = &frames.bridged {
            if pc + 1 < proto.prototype.code.len() {
                return Ok(());
            }
            frame.interpret_at(route.target, &route.target.ops()[route.entry]);
        } else {
            let starts_here =
                |from: usize| proto.prototype.code[from].target() == Some(pc) && edge.is_none_or(|it| it == from);
            let route = frames.routes.borrow().iter().rfind(|(from, _)| starts_here(*from)).map(|it| it.1.clone());
            // A reload that is under way may yet fail, and could not move the frame back.
            let Some(route) = route.filter(|_| !self.has_journal()) else { return Ok(()) };
            self.take_route(self.stack.position(frame.base()), &route)?;
        }
        Err(self.pending.raise(Signal::Resync, Value::NIL))
    }

    /// Makes the interpreted frame at `position` the top one, at the end of a route from where it is. It has nothing to close
    /// above the route's height.
    pub(super) fn take_route(&mut self, position: u32, route: &Rc<Route>) -> Result<(), Pending> {
        let size = route.bridge.as_ref().unwrap_or(&route.target.prototype).frame_size;
        self.ensure_stack(self.stack.slot_at(position), size.into())?;
        let frame = self.stack.frame_at(position);
        let old: Vec<Value> =
            route.locals.iter().map(|it| it.from.map_or(Value::NIL, |from| frame.slot(from.into()).get())).collect();
        for (local, value) in route.locals.iter().zip(old) {
            frame.slot(local.to.into()).set(match (value.as_cell(), local.is_cell) {
                (Some(cell), false) => cell.get(),
                (None, true) => self.objects.new_cell(value).into(),
                _ => value,
            });
        }
        match route.target.revision.get().and_then(|revision| revision.newest.get().as_closure()) {
            Some(root) => {
                frame.function_slot().set(root.into());
                self.enter_main_chunk(route);
            }
            None => _ = frame.function().as_closure().map(|closure| self.current_proto(closure)),
        }
        let (proto, pc) = self.link_bridge(route).map_or((route.target, route.entry), |bridge| (bridge, 0));
        frame.interpret_at(proto, &proto.ops()[pc]);
        self.stack.set_frame(frame);
        let position_of = |register| self.stack.position(frame.slot(usize::from(register)));
        let moves: Vec<_> = route.closing.iter().map(|&(from, to)| (position_of(from), position_of(to))).collect();
        self.move_closing(route.target, &moves)
    }

    /// Has the progress of a module count by the statements of the version that a route leads to.
    fn enter_main_chunk(&mut self, route: &Route) {
        let (Some(revision), Some(frames)) = (route.target.revision.get(), Frames::of_proto(&route.target)) else {
            return;
        };
        let is_at_end = route.entry + 1 == route.target.prototype.code.len();
        let checkpoint =
            frames.map.checkpoint_at(route.entry).filter(|_| !is_at_end).unwrap_or(frames.map.statements.len());
        frames.entered_at.set(Some(checkpoint as u32));
        if let Some(root) = revision.newest.get().as_closure() {
            self.objects.set_cell(root.cells()[usize::from(PROGRESS)].get(), (checkpoint as i64).into());
        }
    }

    fn link_bridge(&mut self, route: &Rc<Route>) -> Option<Gc<Proto>> {
        let bridge = self.objects.new_proto(route.bridge.clone()?);
        self.objects.link_with(bridge, route.target.linked.get()?.children.clone());
        let frames = Box::new(Frames { bridged: Some(route.clone()), ..Frames::default() });
        let newest = self.objects.new_cell(route.target.into());
        self.objects.give_revision(bridge, Revision { newest, claims: [].into(), taken: Rc::default(), frames });
        bridge.has_routes.set(true);
        bridge.run_in_full(bridge.prototype.code.len() - 1);
        Some(bridge)
    }
}
