//! The runtime's logic that has to be machine code, written once for every target.
//!
//! A **routine** is emitted in place, where a node needs it. A **stub** is one that all the code of a runtime shares. Each
//! restates something that the vm does in Rust, takes its offsets from [`layout`](crate::layout), and is held to its twin
//! by `tests`. Nothing here knows the graph or the register allocator.
//!
//! # How compiled code is called
//!
//! `CONTEXT` has the context and `FRAME` the frame. A function is entered with its number of arguments in `COUNT`, and returns
//! its first result in `TAG` and `PAYLOAD`, or the mark of a signal in `TAG`. It leaves `FRAME` at its own frame, wherever the
//! stack has moved to, and keeps no other register. It keeps no values on the native stack while it calls.

pub mod calls;
mod convention;
mod coroutines;
pub mod frames;
pub mod heap;
pub mod lookups;
pub mod moves;
pub mod native;
mod profiling;
pub mod safepoints;
pub mod stubs;
#[cfg(test)]
mod tests;
pub mod vectors;

use std::ops::{Deref, DerefMut};

use perilune_vm::object::{Status, Tag};
use perilune_vm::runtime::Signal;

pub use self::profiling::Stretches;
use crate::ir::OriginId;
use crate::masm::{Assembled, Label, MacroAssembler, Register, RegisterSet, Source};
use crate::target::Masm;

type Deferred = Box<dyn FnOnce(&mut Assembly)>;

/// Code that is being written: the macro assembler, and the slow paths that are to follow the rest.
pub struct Assembly {
    masm: Masm,
    deferred: Vec<(Label, Option<OriginId>, Deferred)>,
    resume_points: Vec<ResumePoint>,
    /// Only during a profile.
    pub stretches: Option<Stretches>,
}

/// Where the code carries on once a call that lost its native frame has a result.
pub struct ResumePoint {
    /// The [`Call::id`](calls::Call::id).
    pub call: usize,
    pub offset: usize,
}

/// Where a routine puts its result, and what it must keep if it calls Rust.
#[derive(Clone, Copy)]
pub struct Output {
    pub result: Option<Register>,
    pub live: RegisterSet,
}

impl Output {
    fn redirected(self, register: Register) -> Self {
        Self { result: Some(register), ..self }
    }

    fn set(self, asm: &mut Assembly, value: Register) {
        self.result.into_iter().for_each(|result| asm.load(result, value));
    }
}

impl Assembly {
    /// See [`MacroAssembler::new`].
    pub fn new(bytes: usize) -> Self {
        Self {
            masm: Masm::new(bytes),
            deferred: Vec::with_capacity(bytes / 64),
            resume_points: Vec::new(),
            stretches: None,
        }
    }

    /// Has `emit` run after all other code, at the label that this gives.
    pub fn out_of_line(&mut self, emit: impl FnOnce(&mut Self) + 'static) -> Label {
        let label = self.label();
        self.deferred.push((label, self.origin(), Box::new(emit)));
        label
    }

    /// [`out_of_line`](Self::out_of_line), for code that then goes on at `rejoin`.
    pub fn slow_path(&mut self, rejoin: Label, emit: impl FnOnce(&mut Self) + 'static) -> Label {
        self.out_of_line(move |asm| {
            emit(asm);
            asm.jump(rejoin);
        })
    }

    /// Emits what has been put out of line so far.
    pub fn flush(&mut self) {
        while !self.deferred.is_empty() {
            for (label, origin, emit) in std::mem::take(&mut self.deferred) {
                self.set_origin(origin, true);
                self.bind(label);
                emit(self);
            }
        }
    }

    pub fn finish(mut self) -> Option<(Assembled, Vec<ResumePoint>)> {
        self.flush();
        Some((self.masm.finish()?, self.resume_points))
    }
}

impl Deref for Assembly {
    type Target = Masm;

    fn deref(&self) -> &Masm {
        &self.masm
    }
}

impl DerefMut for Assembly {
    fn deref_mut(&mut self) -> &mut Masm {
        &mut self.masm
    }
}

macro_rules! constants_from {
    ($($kind:ty)*) => {$(
        impl From<$kind> for Source {
            fn from(constant: $kind) -> Self {
                Self::Word(constant as i64)
            }
        }
    )*};
}

constants_from!(Tag Signal Status);
