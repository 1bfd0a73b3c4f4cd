//! Entering and leaving a function. The twins are the vm's `place_arguments`, and its moves of a vararg frame.

use perilune_vm::object::Tag;
use perilune_vm::runtime::Frame;

use super::Assembly;
use super::moves::move_all;
use super::stubs::Stub;
use crate::ir::IntOp;
use crate::layout;
use crate::masm::{ABOVE, BELOW, Destination, EQUAL, Label, MacroAssembler, Source, u8_at, u32_at, word_at};
use crate::target::{CONTEXT, COUNT, FRAME, PAYLOAD, PRESERVED, S0, S1, S2, T0, T2, TAG};

/// The function whose code is being written.
#[derive(Clone, Copy)]
pub struct Function {
    parameters: i32,
    is_vararg: bool,
    /// Deoptimises the frame, which stands at a site, and leaves.
    pub(super) deoptimise: Label,
    /// Returns the mark of a signal.
    pub leave: Label,
}

impl Function {
    /// Starts the code. A loop, which is entered with its frame in place, needs no more of a prologue than this.
    pub fn enter(asm: &mut Assembly, parameters: i32, is_vararg: bool) -> Self {
        asm.enter_native_frame();
        Self { parameters, is_vararg, deoptimise: asm.label(), leave: asm.label() }
    }

    /// Gives the frame of a call `frame_bytes` of stack, and a value in each parameter.
    pub fn place_arguments(self, asm: &mut Assembly, proto: usize, frame_bytes: i32) {
        let signalled = asm.out_of_line(|asm| {
            asm.load(TAG, layout::SIGNAL_MARK);
            asm.leave_native_frame();
            asm.ret();
        });
        let ask_vm = move |asm: &mut Assembly| {
            asm.load(S2, Source::Word(proto as i64));
            asm.load(T2, frame_bytes / layout::SLOT);
            asm.call(Stub::PlaceArguments.into());
            asm.branch(EQUAL, S0, 0, signalled);
            asm.load(FRAME, S0);
        };
        let placed = asm.label();
        let (grow_stack, filled) = (asm.slow_path(placed, ask_vm), asm.label());
        asm.load(S0, Source::Address(FRAME, frame_bytes));
        asm.branch(ABOVE, S0, word_at(CONTEXT, layout::STACK_LIMIT), grow_stack);
        if self.parameters > 0 {
            let too_few = asm.slow_path(filled, move |asm| self.fill_with_nil(asm));
            asm.branch(BELOW, COUNT, self.parameters, too_few);
        }
        asm.bind(filled);
        if self.is_vararg {
            self.move_above_varargs(asm, frame_bytes, grow_stack);
        }
        asm.bind(placed);
    }

    /// Moves the frame above its `COUNT` arguments, their count and a new header, or goes to `no_room`.
    fn move_above_varargs(self, asm: &mut Assembly, frame_bytes: i32, no_room: Label) {
        let (distance, moved) = (S0, T0);
        asm.load(distance, Source::Address(COUNT, 1 + layout::HEADER_SIZE / layout::SLOT));
        asm.update(IntOp::Shl, distance, layout::SLOT_SHIFT);
        asm.add(moved, FRAME, distance);
        asm.load(S2, Source::Address(moved, frame_bytes));
        asm.branch(ABOVE, S2, word_at(CONTEXT, layout::STACK_LIMIT), no_room);

        asm.update(IntOp::Sub, COUNT, self.parameters);
        asm.store(u8_at(moved, layout::VARARG_COUNT - layout::SLOT_BITS), Tag::Integer);
        asm.store(word_at(moved, layout::VARARG_COUNT), COUNT);
        asm.update(IntOp::Add, distance, u32_at(FRAME, layout::FRAME_BACK));
        asm.store(u32_at(moved, layout::FRAME_BACK), distance);
        asm.load(S2, u8_at(FRAME, layout::FRAME_FLAGS));
        asm.update(IntOp::And, S2, i32::from(!Frame::COUNTED));
        asm.update(IntOp::Or, S2, i32::from(Frame::VARARG));
        asm.store(u8_at(moved, layout::FRAME_FLAGS), S2);
        for slot in [layout::FRAME_TAG].into_iter().chain((0..self.parameters).map(|index| index * layout::SLOT)) {
            asm.store_any(u8_at(moved, slot), u8_at(FRAME, slot).into(), S2);
            asm.store_any(
                word_at(moved, slot + layout::SLOT_BITS),
                word_at(FRAME, slot + layout::SLOT_BITS).into(),
                S2,
            );
        }
        asm.load(FRAME, moved);
    }

    /// Clears the parameters from `COUNT` on, of which there is at least one.
    fn fill_with_nil(self, asm: &mut Assembly) {
        let next = asm.near_label();
        asm.bind(next);
        // No address scales by as much as a slot.
        asm.scale(S0, COUNT, 2, 0);
        asm.store(u8_at(FRAME, 0).indexed(S0, layout::SLOT as u8 / 2), Tag::Nil);
        asm.update(IntOp::Add, COUNT, 1);
        asm.branch(BELOW, COUNT, self.parameters, next);
    }

    /// Returns what `TAG` and `PAYLOAD` hold.
    pub(super) fn epilogue(self, asm: &mut Assembly) {
        if self.is_vararg {
            self.move_below_varargs(asm);
        }
        asm.leave_native_frame();
        asm.ret();
    }

    /// Puts the frame back where the caller put it, below its parameters, its varargs, their count and its own header.
    fn move_below_varargs(self, asm: &mut Assembly) {
        let (distance, back) = (S1, T0);
        asm.load(distance, word_at(FRAME, layout::VARARG_COUNT));
        asm.update(IntOp::Add, distance, self.parameters + 1 + layout::HEADER_SIZE / layout::SLOT);
        asm.update(IntOp::Shl, distance, layout::SLOT_SHIFT);
        asm.load(back, u32_at(FRAME, layout::FRAME_BACK));
        asm.update(IntOp::Sub, FRAME, distance);
        asm.update(IntOp::Sub, back, distance);
        asm.store(u32_at(FRAME, layout::FRAME_BACK), back);
    }

    pub fn return_first(self, asm: &mut Assembly, [tag, payload]: [Source; 2]) {
        asm.load(TAG, tag);
        asm.load(PAYLOAD, payload);
        asm.sample_at_return();
        self.epilogue(asm);
    }

    /// Gives the frame to a closure. `args` are its prototype, itself, and then a tag and a payload for each argument.
    pub fn tail_call(self, asm: &mut Assembly, args: &[Source]) {
        let (proto, count) = (S2, args.len() as i32 / 2 - 1);
        let offsets = [layout::FRAME_FUNCTION].into_iter().chain((0..).step_by(layout::SLOT_BITS as usize));
        let places = [proto.into()].into_iter().chain(offsets.map(|offset| word_at(FRAME, offset).into()));
        move_all(asm, args.iter().copied().zip(places));
        asm.update_memory(IntOp::Or, u8_at(FRAME, layout::FRAME_FLAGS), Frame::TAIL.into());
        asm.load(COUNT, count);
        asm.leave_native_frame();
        asm.tail_call(Destination::Indirect(word_at(proto, layout::PROTO_ENTRY).into()));
    }

    /// Gives the frame to the call that has been written at `offset`, with `count` arguments.
    pub fn tail_call_outgoing(self, asm: &mut Assembly, offset: i32, count: Source) {
        asm.load(PRESERVED, count);
        asm.load(S2, Source::Address(FRAME, offset));
        asm.load(T0, self.parameters);
        asm.tail_call(Stub::TailCall.into());
    }

    /// Ends the code with the ways out that its safepoints share.
    pub fn finish(self, asm: &mut Assembly) {
        asm.bind(self.deoptimise);
        asm.call(Stub::Deoptimise.into());
        asm.bind(self.leave);
        asm.load(TAG, layout::SIGNAL_MARK);
        self.epilogue(asm);
    }
}
