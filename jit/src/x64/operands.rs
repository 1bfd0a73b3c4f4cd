//! Getting operands to where an instruction needs them, and moving many at once.

use dynasmrt::DynasmApi;

use super::Emitter;
use super::encode::{self, CONTEXT, FRAME, Form, RAX, RCX, Rm, XMM0, XMM15, memory};
use crate::ir::{Access, Base, Op, Var};
use crate::layout;
use crate::regalloc::{Operand, Register};

/// Where a move takes a value from. Only a register or a word of the frame can be moved to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Register(Register),
    Frame(i32),
    /// A tag that the frame came with, which is only one byte.
    FrameByte(i32),
    Word(i64),
    Float(u64),
    Address(Register, i32),
}

impl Source {
    fn reads(self, destination: Self) -> bool {
        self == destination
            || matches!((self, destination), (Self::FrameByte(read), Self::Frame(written)) if read == written)
    }
}

impl Emitter<'_> {
    /// Where a callee's frame starts, above this one's `extent` slots and its spills.
    pub(super) fn outgoing(&self, extent: u32) -> i32 {
        (extent as i32 * layout::SLOT).max(self.allocation.frame_bytes) + layout::HEADER_SIZE
    }

    #[inline]
    pub(super) fn source(&self, operand: Operand) -> Source {
        let var = match operand {
            Operand::Register(register) => return Source::Register(register),
            Operand::Slot(var) | Operand::Immediate(var) => var,
        };
        match self.graph[var].op {
            Op::Word(word) => Source::Word(word as i64),
            Op::Float(bits) => Source::Float(bits),
            Op::Address(Base::Context) => Source::Register(CONTEXT),
            Op::Address(Base::Frame) => Source::Register(FRAME),
            Op::Address(Base::Outgoing(extent)) => Source::Address(FRAME, self.outgoing(extent)),
            Op::Entry { offset, is_tag: true } => Source::FrameByte(offset),
            _ => {
                Source::Frame(self.allocation.slots[var.index()].expect("a variable that is in no register has a slot"))
            }
        }
    }

    /// The value of an operand that an instruction can hold.
    pub(super) fn small_constant(&self, operand: Operand) -> Option<i32> {
        if let Source::Word(word) = self.source(operand) { word.try_into().ok() } else { None }
    }

    /// Stores a variable that has just been defined, if it has a slot.
    pub(super) fn spill(&mut self, var: Var, register: Register) {
        if let Some(offset) = self.allocation.slots[var.index()] {
            self.move_value(Source::Register(register), Source::Frame(offset));
        }
    }

    /// Copies the bits of a register of either kind to another.
    pub(super) fn copy(&mut self, to: Register, from: Register) {
        match (to >= XMM0, from >= XMM0) {
            _ if to == from => {}
            (false, false) => self.put(encode::LOAD, to, Rm::Register(from)),
            (true, true) => self.put(encode::MOVE_FLOAT, to, Rm::Register(from)),
            (true, false) => self.put(encode::WORD_TO_FLOAT_BITS, to, Rm::Register(from)),
            (false, true) => self.put(encode::FLOAT_BITS_TO_WORD, from, Rm::Register(to)),
        }
    }

    fn load_source(&mut self, to: Register, from: Source) {
        match (from, to >= XMM0) {
            (Source::Register(from), _) => self.copy(to, from),
            (Source::Frame(offset), false) => self.put(encode::LOAD, to, memory(FRAME, offset)),
            (Source::Frame(offset), true) => self.put(encode::LOAD_FLOAT, to, memory(FRAME, offset)),
            (Source::Word(0) | Source::Float(0), true) => self.put(encode::XORPS, to, Rm::Register(to)),
            (Source::Word(word), true) => self.with_constant(encode::LOAD_FLOAT, to, word as u64),
            (Source::Float(bits), true) => self.with_constant(encode::LOAD_FLOAT, to, bits),
            (Source::Word(word), false) => encode::load_constant(&mut self.code, to, word),
            (Source::Float(bits), false) => encode::load_constant(&mut self.code, to, bits as i64),
            (Source::FrameByte(offset), false) => self.put(encode::LOAD_U8, to, memory(FRAME, offset)),
            (Source::Address(base, offset), false) => self.put(encode::LEA, to, memory(base, offset)),
            (Source::FrameByte(_) | Source::Address(..), true) => {
                self.load_source(RAX, from);
                self.copy(to, RAX);
            }
        }
    }

    /// Loads an operand, leaving the flags alone.
    pub(super) fn load_into(&mut self, to: Register, operand: Operand) {
        self.load_source(to, self.source(operand));
    }

    fn with_constant(&mut self, form: Form, register: Register, bits: u64) {
        self.put(form, register, Rm::Relative);
        self.constants.push((self.code.offset().0 - 4, bits));
    }

    /// The register that has an operand: its own, or else `scratch`.
    pub(super) fn in_register(&mut self, operand: Operand, scratch: Register) -> Register {
        match self.source(operand) {
            Source::Register(register) => register,
            source => {
                self.load_source(scratch, source);
                scratch
            }
        }
    }

    /// An operand as a register or memory: where it is, or else in `scratch`.
    pub(super) fn rm(&mut self, operand: Operand, scratch: Register) -> Rm {
        match self.source(operand) {
            Source::Frame(offset) => memory(FRAME, offset),
            _ => Rm::Register(self.in_register(operand, scratch)),
        }
    }

    /// An instruction that takes a word from anywhere. It may use `rcx`.
    pub(super) fn with_word_operand(&mut self, form: Form, register: Register, operand: Operand) {
        if let Source::Word(word) = self.source(operand) {
            return self.with_constant(form, register, word as u64);
        }
        let rm = self.rm(operand, RCX);
        self.put(form, register, rm);
    }

    /// An instruction that takes a float operand from anywhere.
    pub(super) fn with_float_operand(&mut self, form: Form, register: Register, operand: Operand) {
        if let Source::Float(bits) = self.source(operand) {
            return self.with_constant(form, register, bits);
        }
        let rm = self.rm(operand, XMM15);
        self.put(form, register, rm);
    }

    /// The memory of an access. It may use `rax` and `rcx`.
    pub(super) fn address(&mut self, access: Access, args: &[Operand]) -> Rm {
        let (base, offset) = match self.source(args[0]) {
            Source::Address(base, offset) => (base, offset + access.offset),
            _ => (self.in_register(args[0], RAX), access.offset),
        };
        let index =
            args.last().filter(|_| access.scale != 0).map(|&index| (self.in_register(index, RCX), access.scale));
        Rm::Memory { base, index, offset }
    }

    /// Stores a word or a float. It may use `scratch`.
    pub(super) fn store_source(&mut self, to: Rm, from: Source, scratch: Register) {
        match from {
            Source::Register(register @ XMM0..) => self.put(encode::STORE_FLOAT, register, to),
            Source::Register(register) => self.put(encode::STORE, register, to),
            Source::Word(word) if i32::try_from(word).is_ok() => {
                self.put(encode::STORE_CONSTANT, 0, to);
                self.code.push_i32(word as i32);
            }
            _ => {
                self.load_source(scratch, from);
                self.put(encode::STORE, scratch, to);
            }
        }
    }

    fn move_value(&mut self, from: Source, to: Source) {
        match to {
            Source::Register(register) => self.load_source(register, from),
            Source::Frame(offset) => self.store_source(memory(FRAME, offset), from, RAX),
            _ => unreachable!("only a register or the frame is moved to"),
        }
    }

    pub(super) fn move_operands(&mut self, moves: &[(Operand, Operand)]) {
        match moves {
            &[(from, to)] => self.move_value(self.source(from), self.source(to)),
            _ => self.move_all(moves.iter().map(|&(from, to)| (self.source(from), self.source(to))).collect()),
        }
    }

    /// Makes moves as if all at once. It may use `rax` and `xmm15`.
    pub(super) fn move_all(&mut self, mut moves: Vec<(Source, Source)>) {
        moves.retain(|&(from, to)| !from.reads(to));
        while let Some(&(saved, _)) = moves.first() {
            match moves.iter().position(|&(_, to)| !moves.iter().any(|other| other.0.reads(to))) {
                Some(index) => {
                    let (from, to) = moves.swap_remove(index);
                    self.move_value(from, to);
                }
                // Only cycles are left, and saving one value opens one of them.
                None => {
                    self.load_source(XMM15, saved);
                    moves
                        .iter_mut()
                        .filter(|other| other.0 == saved)
                        .for_each(|other| other.0 = Source::Register(XMM15));
                }
            }
        }
    }
}
