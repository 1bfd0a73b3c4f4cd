//! The way from the vm into the JIT.

use std::any::Any;

use super::Context;
use crate::compiled::RawResult;
use crate::heap::Gc;
use crate::object::{Closure, Slot};

/// The JIT, as the vm sees it.
pub trait Compiler: Any {
    /// A function is hot. The compiler installs code for it, or renews its heat.
    fn compile_function(&mut self, context: &mut Context, closure: Gc<Closure>);

    /// The loop whose back edge is at `pc` is hot, and the top frame stands at its start. Gives the code to carry on in.
    fn enter_loop(&mut self, context: &mut Context, pc: usize) -> Option<usize>;

    /// All code has been given up through no fault of its own, which should not count against compiling it again.
    fn start_over(&mut self, context: &Context);
}

/// Calls code at an address with a frame and two words: a count of arguments, or a [`RawResult`]. If the frame returns, it
/// leaves the caller in `Context::frame`.
pub type Trampoline = unsafe extern "C" fn(*mut Context, *const Slot, usize, u64, u64) -> RawResult;

/// The JIT's part of the context.
#[repr(C)]
pub struct JitLink {
    /// The machine's registers where code last left through an exit or a poll.
    pub registers: [u64; 32],
    /// The entry of a function that has no compiled code.
    pub interpreter_entry: usize,
    pub trampoline: Option<Trampoline>,
    /// The heat that a new prototype, and a new loop, starts with.
    pub call_heat: i32,
    pub loop_heat: u16,
    /// Whether the interpreter gathers feedback and counts heat.
    pub is_profiling: bool,
    pub compiler: Option<Box<dyn Compiler>>,
}

impl Default for JitLink {
    fn default() -> Self {
        Self {
            registers: [0; 32],
            interpreter_entry: 0,
            trampoline: None,
            call_heat: i32::MAX,
            loop_heat: u16::MAX,
            is_profiling: false,
            compiler: None,
        }
    }
}

impl Context {
    pub(crate) fn with_compiler<T>(&mut self, ask: impl FnOnce(&mut dyn Compiler, &mut Self) -> T) -> Option<T> {
        let mut compiler = self.jit.compiler.take()?;
        let answer = ask(&mut *compiler, self);
        self.jit.compiler = Some(compiler);
        Some(answer)
    }
}
