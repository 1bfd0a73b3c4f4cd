//! Exits and polls. Each first writes the number of its site in the frame's header, by which the vm finds the frame's values.

use perilune_vm::runtime::Point;

use super::Assembly;
use super::frames::Function;
use super::stubs::Stub;
use crate::ir::IntOp;
use crate::layout;
use crate::masm::{BELOW, LESS, Label, MacroAssembler, NOT_EQUAL, Source, i32_at, word_at};
use crate::target::{CONTEXT, FRAME, NATIVE_STACK, S0};

/// Writes in the frame's header that it stands at a site.
pub(super) fn stand_at(asm: &mut Assembly, site: u32) {
    let point = Source::Word(Point::Compiled(site).encode() as i64);
    asm.store_any(word_at(FRAME, layout::FRAME_POINT), point, S0);
}

/// Deoptimises the frame.
pub fn exit(asm: &mut Assembly, function: Function, site: u32) {
    stand_at(asm, site);
    asm.jump(function.deoptimise);
}

/// One comparison asks whether a poll is wanted, and whether the native stack is low.
pub(super) fn jump_if_poll_is_wanted(asm: &mut Assembly, to: Label) {
    asm.branch(BELOW, NATIVE_STACK, word_at(CONTEXT, layout::POLL_LIMIT), to);
}

pub fn poll(asm: &mut Assembly, function: Function, site: u32) {
    let done = asm.label();
    let answer = asm.out_of_line(move |asm| {
        stand_at(asm, site);
        asm.call(Stub::Poll.into());
        asm.branch_on_byte(NOT_EQUAL, S0, false.into(), done);
        asm.jump(function.leave);
    });
    jump_if_poll_is_wanted(asm, answer);
    asm.bind(done);
}

/// Counts down towards an exit that is not needed, for a stress test.
pub fn fail_at_random(asm: &mut Assembly, exit: Label) {
    let countdown = i32_at(CONTEXT, layout::GUARD_COUNTDOWN);
    asm.update_memory(IntOp::Sub, countdown, 1);
    asm.branch(LESS, countdown, 0, exit);
}
