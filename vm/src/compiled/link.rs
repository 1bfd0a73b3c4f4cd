//! The way from the vm into the JIT and its code.

use std::any::Any;

use crate::Context;
use crate::heap::Gc;
use crate::object::{Closure, Pending, Returned, Slot, Tag, Value};
use crate::runtime::Frame;

/// The JIT, as the vm sees it.
pub trait Compiler: Any {
    /// A function is hot. The compiler installs code for it, or renews its heat.
    fn compile_function(&mut self, context: &mut Context, closure: Gc<Closure>);

    /// The loop whose back edge is at `pc` is hot, and the top frame stands at its start. Gives the code to carry on in.
    fn enter_loop(&mut self, context: &mut Context, pc: usize) -> Option<usize>;

    /// All code has been given up through no fault of its own, which should not count against compiling it again.
    fn start_over(&mut self, context: &Context);
}

/// A function's first result, or the mark of a signal, in two registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawResult {
    tag: u64,
    bits: u64,
}

impl RawResult {
    /// The tag that says that the slot holds a signal.
    pub const SIGNAL: u8 = 0xFF;

    #[inline(always)]
    pub fn unpack(self) -> Result<Returned, Pending> {
        if self.tag as u8 == Self::SIGNAL {
            return Err(Pending(()));
        }
        // SAFETY: compiled code returns a value's tag and payload, or the mark.
        Ok(Returned(unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>(self.tag as u8), self.bits) }))
    }
}

impl Context {
    /// The code of the top frame, its instruction, and what its registers hold, if it is interpreted.
    pub fn interpreted_frame(
        &self,
    ) -> Option<(Gc<crate::object::Proto>, usize, impl Iterator<Item = (u16, Value)> + use<>)> {
        let (frame, crate::runtime::Point::Interpreted(op)) = (self.frame, self.frame.point()) else { return None };
        let (proto, pc) = (frame.proto(), frame.proto().pc_of(op));
        Some((
            proto,
            pc,
            proto.live_registers(pc, false).map(move |register| (register, frame.slot(register.into()).get())),
        ))
    }

    /// The proof for a signal that compiled code has seen, if the slot holds one.
    #[inline]
    pub fn signal_in_flight(&self) -> Option<Pending> {
        (self.pending.signal != crate::runtime::Signal::Empty).then_some(Pending(()))
    }
}

impl From<Value> for RawResult {
    #[inline(always)]
    fn from(value: Value) -> Self {
        Self { tag: value.tag() as u64, bits: value.bits() }
    }
}

impl From<Returned> for RawResult {
    #[inline(always)]
    fn from(returned: Returned) -> Self {
        returned.0.into()
    }
}

impl<T: Into<RawResult>> From<Result<T, Pending>> for RawResult {
    #[inline(always)]
    fn from(result: Result<T, Pending>) -> Self {
        result.map_or(Self { tag: Self::SIGNAL.into(), bits: 0 }, Into::into)
    }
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

    #[inline(always)]
    fn run_code(&mut self, frame: Frame, address: usize, first: u64, second: u64) -> Result<Returned, Pending> {
        let trampoline = self.jit.trampoline.expect("there is a trampoline wherever there is code");
        frame.clear_flags(Frame::INLINE_RETURN);
        // SAFETY: the address is an entry or a resume point of valid code, and the frame is in the form that it expects.
        unsafe { trampoline(self, frame.base(), address, first, second) }.unpack()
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
        self.run_code(self.frame, address, tag, bits)
    }
}
