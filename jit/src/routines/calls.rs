//! Calls of functions, which keep no register, and catching what they throw.

use perilune_vm::compiled::RawResult;
use perilune_vm::object::Tag;
use perilune_vm::runtime::Signal;

use super::frames::Function;
use super::stubs::Stub;
use super::{Assembly, ResumePoint, coroutines, native, safepoints};
use crate::ir::{Callee, IntOp};
use crate::layout;
use crate::masm::{ABOVE, BELOW, Destination, EQUAL, Label, MacroAssembler, Source, u8_at, u16_at, u32_at, word_at};
use crate::target::{CONTEXT, COUNT, FRAME, S0, S1, S2, T0, TAG};

/// A call whose function and arguments have been stored. It leaves its first result in `TAG` and `PAYLOAD`.
pub struct Call {
    /// What its [`ResumePoint`] is known by.
    pub id: usize,
    pub site: u32,
    pub callee: Callee,
    /// The prototype, the code or the instruction that `callee` takes.
    pub target: Source,
    pub count: Source,
    /// Where the callee's frame starts, and its flags.
    pub offset: i32,
    pub flags: u8,
    pub catcher: Option<Catcher>,
}

/// An inlined protected call.
#[derive(Clone, Copy)]
pub struct Catcher {
    /// Where its frame would start in the interpreter.
    pub slot: u32,
    /// The tag and the payload of its message handler, neither of them in a register.
    pub handler: Option<[Source; 2]>,
}

pub fn call(asm: &mut Assembly, function: Function, call: Call) {
    let Call { id, callee, offset, .. } = call;
    let (known_count, returned, checked) = (call.count.small_constant(), asm.label(), asm.label());
    safepoints::stand_at(asm, call.site);
    write_header(asm, callee, call.flags, offset);
    match callee {
        Callee::Closure | Callee::Resume | Callee::Yield | Callee::Wrapped => {}
        Callee::Value => asm.note_call_of_value(u8_at(FRAME, offset + layout::FRAME_TAG)),
        Callee::Native | Callee::Direct | Callee::Perform => asm.note_call_out(),
    }
    asm.load(COUNT, call.count);
    if !matches!(callee, Callee::Value | Callee::Wrapped) {
        asm.load(S0, call.target);
    }
    if callee == Callee::Yield {
        let refused = asm.slow_path(returned, move |asm| enter(asm, Callee::Native, offset, known_count));
        coroutines::yield_values(asm, function, offset, known_count, refused);
        resume_point(asm, id);
    } else {
        enter(asm, callee, offset, known_count);
        asm.slow_path(returned, move |asm| resume_point(asm, id));
    }
    let signalled = match call.catcher {
        Some(catcher) => asm.out_of_line(move |asm| catch(asm, catcher, checked, function.leave)),
        None => function.leave,
    };
    asm.bind(returned);
    asm.branch_on_byte(EQUAL, TAG, RawResult::SIGNAL, signalled);
    asm.bind(checked);
    asm.note_return_from_call();
}

/// An entry to the function, by which the callee's outcome is delivered after the native frame has gone.
fn resume_point(asm: &mut Assembly, call: usize) {
    let offset = asm.offset();
    asm.resume_points.push(ResumePoint { call, offset });
    asm.enter_native_frame();
}

/// Writes the part of the callee's header that the builder has not.
fn write_header(asm: &mut Assembly, callee: Callee, flags: u8, offset: i32) {
    let tag = match callee {
        Callee::Perform => return,
        Callee::Closure => Tag::Closure,
        Callee::Direct => Tag::Native,
        Callee::Native | Callee::Resume | Callee::Yield => Tag::Builtin,
        Callee::Value | Callee::Wrapped => {
            asm.store(u8_at(FRAME, offset + layout::FRAME_FLAGS), i32::from(flags));
            return asm.store(u32_at(FRAME, offset + layout::FRAME_BACK), offset);
        }
    };
    let at = |field: i32, value: i64| value << (8 * (field - layout::FRAME_TAG));
    let word = tag as i64 | at(layout::FRAME_FLAGS, flags.into()) | at(layout::FRAME_BACK, offset.into());
    asm.store_any(word_at(FRAME, offset + layout::FRAME_TAG), Source::Word(word), S0);
}

/// Runs the callee whose frame is at `offset`, and whose target is in `S0`.
fn enter(asm: &mut Assembly, callee: Callee, offset: i32, known_count: Option<i32>) {
    if callee == Callee::Perform {
        asm.load(S2, Source::Address(FRAME, offset));
        return asm.call(Stub::Perform.into());
    }
    asm.update(IntOp::Add, FRAME, offset);
    match callee {
        Callee::Closure => asm.call(Destination::Indirect(word_at(S0, layout::PROTO_ENTRY).into())),
        Callee::Native => asm.call(Stub::CallNative.into()),
        Callee::Direct => {
            let done = asm.label();
            let slowly = asm.slow_path(done, |asm| asm.call(Stub::CallValue.into()));
            native::refuse_entry(asm, slowly);
            native::call_entry(asm);
            asm.bind(done);
        }
        Callee::Resume => coroutines::resume(asm, known_count),
        Callee::Wrapped => coroutines::call_wrapped(asm, known_count),
        _ => asm.call(Stub::CallValue.into()),
    }
    asm.update(IntOp::Sub, FRAME, offset);
}

/// Goes to `caught`, with the mark of a signal in `TAG`, if the slot holds an error that the catcher can simply take.
pub(super) fn catch(asm: &mut Assembly, Catcher { slot, handler }: Catcher, caught: Label, leave: Label) {
    // The byte after the signal has the reasons to go back to the dispatcher, any of which makes the pair larger than any error.
    let leave_unless_error =
        |asm: &mut Assembly| asm.branch(ABOVE, u16_at(CONTEXT, layout::SIGNAL), Signal::OutOfMemory, leave);
    leave_unless_error(asm);
    if let Some([tag, payload]) = handler {
        asm.load(T0, tag);
        asm.load(S2, payload);
        asm.call(Stub::RunHandler.into());
        leave_unless_error(asm);
    }
    let (last_to_close, catcher) = (S1, S2);
    asm.load(last_to_close, word_at(CONTEXT, layout::THREAD));
    asm.load(last_to_close, u32_at(last_to_close, layout::CLOSE_TOP));
    asm.update(IntOp::Add, last_to_close, word_at(CONTEXT, layout::STACK_BASE));
    asm.load(catcher, Source::Address(FRAME, slot as i32 * layout::SLOT));
    asm.load(TAG, layout::SIGNAL_MARK);
    asm.branch(BELOW, last_to_close, catcher, caught);
    // Only the dispatcher closes variables, so no compiled code on the way to it may catch this error.
    asm.store(u8_at(CONTEXT, layout::RESYNC), layout::RESYNC_TO_CATCH);
    asm.jump(leave);
}
