//! The layout of a compiled frame, and so where each operand is.
//!
//! `[header] [values on entry] [spill slots] [callee's header] [outgoing values]`
//!
//! A callee's header also lies above all that the inlined frames would take in the interpreter, so the frame can be
//! deoptimised while it has a callee.

use crate::ir::{Base, Graph, Op, Var};
use crate::layout;
use crate::masm::{Memory, Register, Source, u8_at, word_at};
use crate::regalloc::{Allocation, Operand};
use crate::target::{CONTEXT, FRAME};

#[derive(Clone, Copy)]
pub(super) struct FrameLayout<'a> {
    pub graph: &'a Graph,
    pub allocation: &'a Allocation,
    /// The address of the context, which never moves.
    pub context: usize,
}

impl FrameLayout<'_> {
    /// The bytes that are in use when the frame's interpreted form would take `extent` slots.
    pub fn used(self, extent: u32) -> i32 {
        (extent as i32 * layout::SLOT).max(self.allocation.frame_bytes)
    }

    /// Where a callee's frame starts then.
    pub fn outgoing(self, extent: u32) -> i32 {
        self.used(extent) + layout::HEADER_SIZE
    }

    /// How far the frame ever reaches.
    pub fn bytes(self) -> i32 {
        let graph = self.graph;
        let extent = graph.snapshots.iter().map(|snapshot| snapshot.extent).fold(graph.inlined_slots, u32::max);
        self.outgoing(extent) + graph.outgoing_slots as i32 * layout::SLOT
    }

    pub fn slot(self, var: Var) -> Option<Memory> {
        self.allocation.slots[var.index()].map(|offset| word_at(FRAME, offset))
    }

    /// A register and an offset for the memory at `offset` from `base`, unless that takes loading the base.
    pub fn address(self, base: Source, offset: i32) -> Option<(Register, i32)> {
        match base {
            Source::Register(base) => Some((base, offset)),
            Source::Address(base, first) => Some((base, first + offset)),
            // The objects that a program makes first often lie near its context.
            Source::Word(address) => {
                Some((CONTEXT, address.wrapping_sub(self.context as i64).wrapping_add(offset.into()).try_into().ok()?))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn source(self, operand: Operand) -> Source {
        let var = match operand {
            Operand::Register(register) => return register.into(),
            Operand::Slot(var) | Operand::Immediate(var) => var,
        };
        match self.graph[var].op {
            Op::Word(word) => Source::Word(word as i64),
            Op::Float(bits) => Source::Float(bits),
            Op::Address(Base::Context) => CONTEXT.into(),
            Op::Address(Base::Frame) => FRAME.into(),
            Op::Address(Base::Outgoing(extent)) => Source::Address(FRAME, self.outgoing(extent)),
            // A tag that the frame came with is only one byte.
            Op::Entry { offset, is_tag: true } => u8_at(FRAME, offset).into(),
            _ => self.slot(var).expect("a variable that is in no register has a slot").into(),
        }
    }
}
