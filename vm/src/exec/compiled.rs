//! Calling the JIT, and entering the code that it makes.

use std::any::Any;

use crate::Context;
use crate::compiled::RawResult;
use crate::heap::Gc;
use crate::interrupts::Activity;
use crate::object::{Closure, Pending, Returned, Slot, Table};
use crate::stack::Frame;

/// The JIT, as the vm sees it.
pub trait Compiler: Any {
    /// A function is hot. The compiler installs code for it, or renews its heat. The `receiver` is the first argument of the
    /// call that is about to start, if that is a table.
    fn compile_function(&mut self, context: &mut Context, closure: Gc<Closure>, receiver: Option<Gc<Table>>);

    /// The loop whose back edge is at `pc` is hot, and the top frame stands at its start. Gives the code to carry on in.
    fn enter_loop(&mut self, context: &mut Context, pc: usize) -> Option<usize>;

    /// Code may have been given up through no fault of its own, which should not count against compiling it again.
    fn start_over(&mut self, context: &Context);
}

/// Calls code at an address with a frame and two words: a count of arguments, or a [`RawResult`]. If the frame returns, it
/// leaves the caller as the top frame.
pub type Trampoline = unsafe extern "C" fn(*mut Context, *const Slot, usize, u64, u64) -> RawResult;

/// The way from the vm into the JIT.
#[derive(Default)]
pub struct JitLink {
    trampoline: Option<Trampoline>,
    /// Whether the interpreter gathers feedback and counts heat.
    pub is_profiling: bool,
    /// Whether compiled code counts its instructions, as it does from the first hook with an approximate count on.
    pub counts_instructions: bool,
    pub compiler: Option<Box<dyn Compiler>>,
}

impl Context {
    /// Says how compiled code is entered, and where it goes to call a function that has none.
    ///
    /// # Safety
    /// Both are machine code that does so, and that lasts as long as any compiled code does. None has been installed yet.
    pub unsafe fn set_stubs(&mut self, trampoline: Trampoline, interpreter_entry: usize) {
        self.jit.trampoline = Some(trampoline);
        self.objects.code.tiering.interpreter_entry = interpreter_entry;
        self.objects.protos.iter().for_each(|proto| proto.entry.set(interpreter_entry));
    }

    pub(crate) fn with_compiler<T>(&mut self, ask: impl FnOnce(&mut dyn Compiler, &mut Self) -> T) -> Option<T> {
        let mut compiler = self.jit.compiler.take()?;
        let before = self.interrupts().begin_interlude(Activity::Compiling);
        let answer = ask(&mut *compiler, self);
        self.interrupts().set_activity(before);
        self.jit.compiler = Some(compiler);
        Some(answer)
    }

    /// Gives up all code, through no fault of its own.
    pub(crate) fn start_compiling_over(&mut self) {
        self.objects.code.start_over();
        self.with_compiler(|compiler, context| compiler.start_over(context));
    }

    #[inline(always)]
    fn run_code(&mut self, frame: Frame, address: usize, first: u64, second: u64) -> Result<Returned, Pending> {
        let trampoline = self.jit.trampoline.expect("there is a trampoline wherever there is code");
        frame.clear_flags(Frame::INLINE_RETURN);
        self.interrupts().set_activity(Activity::Compiled);
        // SAFETY: the address is an entry or a resume point of valid code, and the frame is in the form that it expects.
        let result = unsafe { trampoline(self, frame.base(), address, first, second) };
        self.interrupts().set_activity(Activity::Native);
        result.unpack()
    }

    /// Runs a linked frame with `count` arguments from a function's entry, or an interpreted one from a loop's.
    #[inline(always)]
    pub(crate) fn enter_code(&mut self, frame: Frame, entry: usize, count: usize) -> Result<Returned, Pending> {
        self.run_code(frame, entry, count as u64, 0)
    }

    /// Hands the outcome of a call to the top frame, which waits for it at `address` in valid code.
    #[inline(always)]
    pub(crate) fn resume_code(
        &mut self,
        address: usize,
        outcome: Result<Returned, Pending>,
    ) -> Result<Returned, Pending> {
        let RawResult { tag, bits } = outcome.into();
        self.run_code(self.stack.frame(), address, tag, bits)
    }
}
