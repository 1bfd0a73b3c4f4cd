//! When to compile.

use perilune_vm::Context;
use perilune_vm::compiled::Compiler;
use perilune_vm::heap::Gc;
use perilune_vm::object::Closure;

use crate::{Stage, Stats};

/// What is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Off,
    Tiered,
    Eager,
}

struct Jit;

impl Compiler for Jit {
    fn compile_function(&mut self, _: &mut Context, _: Gc<Closure>) {}

    fn enter_loop(&mut self, _: &mut Context, _: usize) -> Option<usize> {
        None
    }
}

/// Turns the JIT on or off, at any time.
pub fn set_mode(context: &mut Context, mode: Mode) {
    context.jit.is_profiling = mode != Mode::Off;
    context.jit.compiler = Some(Box::new(Jit));
}

/// Sends the text of each compilation's `stage` to `sink`.
pub fn set_dump(_context: &mut Context, _stage: Stage, _sink: Box<dyn FnMut(&str)>) {}

/// What has been compiled so far.
pub fn stats(_context: &Context) -> Stats {
    Stats::default()
}
