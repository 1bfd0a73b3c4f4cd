//! The code that all compiled functions of a runtime share, most of which leads to and from Rust.

use perilune_vm::compiled::RawResult;
use perilune_vm::object::Tag;

use super::{Assembly, lookups, native};
use crate::foreign::Foreign;
use crate::ir::IntOp;
use crate::masm::{
    Destination, EQUAL, MacroAssembler, Memory, NOT_EQUAL, Register, Source, Symbol, u8_at, u32_at, word_at,
};
use crate::target::{CONTEXT, COUNT, FRAME, PAYLOAD, PRESERVED, S0, S1, S2, T0, T2, TAG, TARGET};
use crate::{gates, layout};

macro_rules! stubs {
    ($($(#[$doc:meta])* $name:ident = $emit:expr;)*) => {
        #[derive(Clone, Copy)]
        pub enum Stub {
            $($(#[$doc])* $name,)*
        }

        const EMITTERS: &[fn(&mut Assembly)] = &[$($emit),*];
    };
}

stubs! {
    /// The vm's `Trampoline`.
    Trampoline = trampoline;
    /// A function's entry, for one that has no compiled code.
    Interpret = interpret;
    /// A function's entry, for any value.
    CallValue = call_value;
    /// A function's entry, for the native function whose code is in `S0`.
    CallNative = call_native;
    /// Gives in `S0` the slot that the table in `S0` has for the payload in `S1` and the tag in `S2`, or null if it needs the vm.
    Find = lookups::find_stub;
    /// The same for a short string, through any `__index` tables.
    FindInherited = lookups::find_inherited_stub;
    /// Performs the instruction in `S0` on the `COUNT` operands at `S2`.
    Perform = perform;
    /// Runs the message handler whose tag is in `T0`, and whose payload is in `S2`.
    RunHandler = run_handler;
    /// Is jumped to, with the native frame still in place. Gives the frame, which has `T0` parameters, to the call at `S2` with
    /// `PRESERVED` arguments.
    TailCall = tail_call;
    /// Gives a new frame of the prototype in `S2` `T2` slots and its `COUNT` arguments. `S0` is then the frame, or null on a signal.
    PlaceArguments = place_arguments;
    /// Hands the frame to the interpreter, from the site in its header.
    Deoptimise = deoptimise;
    /// Keeps the allocator's registers. `S0` says whether the code can carry on.
    Poll = poll;
}

impl From<Stub> for Destination {
    fn from(stub: Stub) -> Self {
        Self::Symbol(Symbol(stub as u8))
    }
}

/// The offset of each stub in their code.
pub struct Stubs([usize; EMITTERS.len()]);

impl Stubs {
    /// Gives the code too, which runs at any address.
    pub fn emit() -> (Vec<u8>, Self) {
        let mut asm = Assembly::new(EMITTERS.len() * 256);
        let stubs = Self(std::array::from_fn(|index| {
            asm.align();
            let offset = asm.offset();
            EMITTERS[index](&mut asm);
            asm.flush();
            offset
        }));
        let (mut code, _) = asm.finish().expect("the stubs are short");
        code.link(&TARGET.code, 0, |symbol| stubs.resolve(symbol));
        (code.bytes, stubs)
    }

    pub fn offset(&self, stub: Stub) -> usize {
        self.0[stub as usize]
    }

    /// The offset of the stub that a relocation names.
    pub fn resolve(&self, symbol: Symbol) -> usize {
        self.0[usize::from(symbol.0)]
    }
}

fn trampoline(asm: &mut Assembly) {
    let code = PRESERVED;
    native::function(asm, [CONTEXT, FRAME, code, COUNT, PAYLOAD], |asm| {
        let signalled = asm.near_label();
        // That word is a count for a function's entry, and a tag for a resume point.
        asm.load(TAG, COUNT);
        asm.call(Destination::Indirect(code.into()));
        asm.branch_on_byte(EQUAL, TAG, RawResult::SIGNAL, signalled);
        asm.load(S1, u32_at(FRAME, layout::FRAME_BACK));
        asm.update(IntOp::Sub, FRAME, S1);
        publish_frame(asm);
        asm.bind(signalled);
    });
}

/// Tells the vm that `FRAME` is the top frame.
fn publish_frame(asm: &mut Assembly) {
    asm.store(word_at(CONTEXT, layout::TOP_FRAME), FRAME);
}

/// Calls a gate with the context and `args`, from a stub that has just been called.
fn call_gate(asm: &mut Assembly, gate: Foreign, args: &[Register]) {
    let args: Vec<Source> = [CONTEXT].iter().chain(args).map(|&register| register.into()).collect();
    asm.enter_native_frame();
    native::call_moving(asm, gate, &args);
    asm.leave_native_frame();
}

fn interpret(asm: &mut Assembly) {
    call_gate(asm, gates::ENTER, &[FRAME, COUNT]);
    asm.ret();
}

fn call_native(asm: &mut Assembly) {
    call_gate(asm, gates::ENTER_NATIVE, &[FRAME, COUNT, S0]);
    asm.ret();
}

fn call_value(asm: &mut Assembly) {
    let (tag, function) = (u8_at(FRAME, layout::FRAME_TAG), word_at(FRAME, layout::FRAME_FUNCTION));
    let (not_closure, not_native, other) = (asm.near_label(), asm.label(), asm.out_of_line(interpret));
    asm.branch(NOT_EQUAL, tag, Tag::Closure, not_closure);
    asm.load(S0, function);
    asm.load(S0, word_at(S0, layout::CLOSURE_PROTO));
    asm.tail_call(Destination::Indirect(word_at(S0, layout::PROTO_ENTRY).into()));
    asm.bind(not_closure);
    asm.load(S0, function);
    asm.branch(NOT_EQUAL, tag, Tag::Native, not_native);
    let indirectly = asm.near_label();
    asm.load(S2, word_at(S0, layout::NATIVE_FUNCTION));
    asm.load(S0, word_at(S0, layout::NATIVE_ENTRY));
    native::refuse_entry(asm, indirectly);
    asm.enter_native_frame();
    native::call_entry(asm);
    asm.leave_native_frame();
    asm.ret();
    asm.bind(indirectly);
    asm.load(S0, S2);
    call_native(asm);
    asm.bind(not_native);
    asm.branch(NOT_EQUAL, tag, Tag::Builtin, other);
    asm.load(S0, word_at(S0, layout::BUILTIN_FUNCTION));
    call_native(asm);
}

fn perform(asm: &mut Assembly) {
    publish_frame(asm);
    call_gate(asm, gates::PERFORM, &[S0, S2, COUNT]);
    asm.ret();
}

fn run_handler(asm: &mut Assembly) {
    call_gate(asm, gates::RUN_HANDLER, &[T0, S2]);
    asm.ret();
}

fn tail_call(asm: &mut Assembly) {
    native::call(asm, gates::REPLACE_FRAME, &[FRAME, T0, S2, PRESERVED].map(Source::from));
    asm.load(FRAME, S0);
    asm.load(COUNT, PRESERVED);
    asm.leave_native_frame();
    asm.tail_call(Stub::CallValue.into());
}

fn place_arguments(asm: &mut Assembly) {
    asm.enter_native_frame();
    native::call(asm, gates::PLACE_ARGUMENTS, &[CONTEXT, FRAME, S2, COUNT, T2].map(Source::from));
    asm.leave_native_frame();
    asm.ret();
}

/// The allocator's registers, each with the place in the context where the vm reads it at a safepoint.
fn saved_registers() -> impl Iterator<Item = (Register, Memory)> {
    let place = |register: Register| layout::SAVED_REGISTERS + (register.index() * size_of::<u64>()) as i32;
    let registers = TARGET.registers.words.iter().chain(TARGET.registers.floats);
    registers.map(move |&register| (register, word_at(CONTEXT, place(register))))
}

/// Calls a gate that reads the frame by its site.
fn call_at_safepoint(asm: &mut Assembly, gate: Foreign) {
    saved_registers().for_each(|(register, place)| asm.store(place, register));
    publish_frame(asm);
    call_gate(asm, gate, &[]);
}

fn deoptimise(asm: &mut Assembly) {
    call_at_safepoint(asm, gates::DEOPTIMISE);
    asm.ret();
}

fn poll(asm: &mut Assembly) {
    call_at_safepoint(asm, gates::POLL);
    saved_registers().for_each(|(register, place)| asm.load(register, place));
    asm.ret();
}
