//! What in the source the nodes that are being added stand for. It is recorded only during a profile.

use perilune_vm::compiled::{Body, InlinedCall, InlinedFrame, Place};
use perilune_vm::object::Builtin;

use super::Builder;
use crate::ir::OriginId;

impl Builder<'_> {
    /// Has the next nodes stand for the current instruction, or for the `builtin` that is built in place of its call.
    pub(super) fn note_origin(&mut self, builtin: Option<&'static Builtin>) {
        if !self.request.has_origins {
            return;
        }
        let unit = self.unit();
        let callers = unit.caller.as_deref().into_iter().flat_map(InlinedFrame::outwards).filter_map(call_of);
        let innermost = builtin.map(InlinedCall::Builtin).into_iter().chain([InlinedCall::Script(unit.proto, unit.pc)]);
        let origin = innermost.chain(callers).collect();
        self.graph.origin = Some(OriginId(self.graph.origins.len() as u32));
        self.graph.origins.push(origin);
    }
}

fn call_of(frame: &InlinedFrame) -> Option<InlinedCall> {
    match (&frame.body, frame.function) {
        (&Body::Script { proto, pc, .. }, _) => Some(InlinedCall::Script(proto, pc as usize)),
        (Body::Protected(_), Place::Constant(function)) => function.as_builtin().map(InlinedCall::Builtin),
        (Body::Protected(_), _) => None,
    }
}
