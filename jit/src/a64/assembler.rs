//! The macro assembler. It works in registers of its own, and only a comparison changes the flags.

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynasmApi, DynasmError, VecAssembler};

use super::constants::Constants;
use super::transfers::{Transfer, Unpaired};
use super::{ADDRESS, DESCRIPTION, SP, VALUE, ZERO, is_float};
use crate::ir::IntOp;
use crate::masm::{
    Assembled, Comparison, Condition, Destination, EQUAL, LESS, Label, MacroAssembler, Memory, NOT_EQUAL, Outcome,
    Register, Relocation, Selector, Size, Source,
};

/// The size of every instruction.
pub(super) const INSTRUCTION: usize = 4;
/// How far `b` and `bl` go, each way.
pub(super) const CALL_REACH: usize = 128 << 20;

/// Which instructions can be expected to reach from one end of the code to the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Only `b`.
    Jumps,
    /// Conditional branches too, and loads from the pool.
    Branches,
    /// Even `tbz`.
    BitTests,
}

impl Reach {
    fn across(bytes: usize) -> Self {
        match bytes {
            ..0x8000 => Self::BitTests,
            0x8000..0x10_0000 => Self::Branches,
            _ => Self::Jumps,
        }
    }
}

pub struct Assembler {
    pub(super) code: VecAssembler<Aarch64Relocation>,
    pub(super) reach: Reach,
    pub(super) constants: Constants,
    pub(super) unpaired: Option<Unpaired>,
    relocations: Vec<Relocation>,
}

pub(super) fn relocate(code: &mut [u8], distance: isize) {
    const FIELD: u32 = (1 << 26) - 1;
    assert!(distance.unsigned_abs() < CALL_REACH, "the destination is within reach");
    let instruction = code.first_chunk_mut().expect("there is an instruction");
    let distance = (distance / INSTRUCTION as isize) as u32;
    *instruction = (u32::from_le_bytes(*instruction) & !FIELD | distance & FIELD).to_le_bytes();
}

impl Assembler {
    /// Copies the bits of a register of either kind to another.
    pub(super) fn copy(&mut self, to: Register, from: Register) {
        match (is_float(to), is_float(from)) {
            _ if to == from => {}
            (false, false) if to == SP || from == SP => asm!(self.code; add XSP(to), XSP(from), 0),
            (false, false) => asm!(self.code; mov X(to), X(from)),
            // Processors rename a whole vector, but execute `fmov`.
            (true, true) => asm!(self.code; mov V(to).B16, V(from).B16),
            (true, false) => asm!(self.code; fmov D(to), X(from)),
            (false, true) => asm!(self.code; fmov X(to), D(from)),
        }
    }

    /// The next instruction may be reached from elsewhere, so what the earlier ones did says nothing there.
    fn forget(&mut self) {
        self.constants.forget();
        self.unpaired = None;
    }

    /// A call, or without `returns` a jump.
    fn go_to(&mut self, destination: Destination, returns: bool) {
        let address = match destination {
            Destination::Symbol(symbol) => {
                self.relocations.push(Relocation { offset: self.offset(), symbol });
                None
            }
            Destination::Absolute(address) => Some(self.in_register(Source::Word(address as i64), ADDRESS)),
            Destination::Indirect(source) => Some(self.in_register(source, ADDRESS)),
        };
        match (address, returns) {
            (None, true) => asm!(self.code; bl 0),
            (None, false) => asm!(self.code; b 0),
            (Some(address), true) => asm!(self.code; blr X(address)),
            (Some(address), false) => asm!(self.code; br X(address)),
        }
        self.forget();
    }
}

impl MacroAssembler for Assembler {
    fn new(bytes: usize) -> Self {
        Self {
            code: VecAssembler::new_with_capacity(0, bytes, 0, 0, bytes / 32, 0, bytes / 16),
            reach: Reach::across(bytes),
            constants: Constants::default(),
            unpaired: None,
            relocations: Vec::new(),
        }
    }

    fn finish(mut self) -> Option<Assembled> {
        let instructions = self.offset();
        self.write_pool();
        match self.code.finalize() {
            Err(DynasmError::ImpossibleRelocation(_)) if self.reach > Reach::Jumps => None,
            bytes => {
                let bytes = bytes.expect("every label is bound, and a near one is near");
                Some(Assembled { bytes, instructions, relocations: self.relocations })
            }
        }
    }

    fn offset(&self) -> usize {
        self.code.offset().0
    }

    fn align(&mut self) {
        while !self.offset().is_multiple_of(4 * INSTRUCTION) {
            asm!(self.code; nop);
        }
    }

    fn label(&mut self) -> Label {
        Label { id: self.code.new_dynamic_label(), is_near: false }
    }

    fn bind(&mut self, label: Label) {
        asm!(self.code; =>label.id);
        self.forget();
    }

    fn load(&mut self, to: Register, from: impl Into<Source>) {
        match from.into() {
            Source::Register(from) => self.copy(to, from),
            Source::Memory(memory) => self.transfer(Transfer::load(to, memory.size), to, memory),
            Source::Address(..) if is_float(to) => unreachable!("an address cannot be a float"),
            Source::Address(base, offset) => self.add_constant(to, base, offset.into()),
            Source::Word(word) => self.load_constant(to, word as u64),
            Source::Float(bits) => self.load_constant(to, bits),
        }
    }

    fn store(&mut self, to: Memory, from: impl Into<Source>) {
        let from = match from.into() {
            Source::Register(register) => register,
            Source::Word(0) => ZERO,
            Source::Word(word) => self.constant(word),
            from => unreachable!("{from:?} is not stored"),
        };
        self.transfer(Transfer::store(from, to.size), from, to);
    }

    fn update(&mut self, op: IntOp, register: Register, operand: impl Into<Source>) {
        match operand.into() {
            Source::Memory(memory @ Memory { size: Size::U32, .. }) => {
                self.load(VALUE, memory);
                self.compute_in_32_bits(op, register, register, VALUE);
            }
            operand => self.compute(op, register, register, operand),
        }
    }

    fn update_and_branch(&mut self, op: IntOp, register: Register, constant: i32, outcome: Outcome, to: Label) {
        let condition = match outcome {
            Outcome::Zero => EQUAL,
            Outcome::NotZero => NOT_EQUAL,
            Outcome::Negative => LESS,
        };
        self.update(op, register, constant);
        self.branch(condition, register, 0, to);
    }

    fn update_memory(&mut self, op: IntOp, memory: Memory, constant: i32) {
        self.load(VALUE, memory);
        self.update(op, VALUE, constant);
        self.store(memory, VALUE);
    }

    fn add(&mut self, to: Register, left: Register, right: Register) {
        self.compute(IntOp::Add, to, left, right.into());
    }

    fn scale(&mut self, to: Register, from: Register, scale: u8, offset: i32) {
        asm!(self.code; lsl X(to), X(from), scale.ilog2());
        self.add_constant(to, to, offset.into());
    }

    fn multiply_wide(&mut self) {
        let [low, _, high] = DESCRIPTION.registers.scratch;
        asm!(self.code; umulh X(VALUE), X(low), X(high); mul X(low), X(low), X(high));
        self.copy(high, VALUE);
    }

    fn jump(&mut self, to: Label) {
        asm!(self.code; b =>to.id);
        self.forget();
    }

    fn branch(&mut self, condition: Condition, left: impl Into<Source>, right: impl Into<Source>, to: Label) {
        self.jump_if(Comparison(condition, left.into(), right.into()), to);
    }

    fn branch_on_byte(&mut self, condition: Condition, left: Register, right: u8, to: Label) {
        self.branch(condition, left, i32::from(right), to);
    }

    fn call(&mut self, destination: Destination) {
        self.go_to(destination, true);
    }

    fn tail_call(&mut self, destination: Destination) {
        self.go_to(destination, false);
    }

    fn enter_native_frame(&mut self) {
        asm!(self.code; str x30, [sp, -16]!);
    }

    fn leave_native_frame(&mut self) {
        asm!(self.code; ldr x30, [sp], 16);
    }

    fn ret(&mut self) {
        asm!(self.code; ret);
        self.forget();
    }

    fn push(&mut self, registers: &[Register]) {
        for pair in registers.chunks(2) {
            match *pair {
                [first, second] => asm!(self.code; stp X(first), X(second), [sp, -16]!),
                _ => asm!(self.code; str X(pair[0]), [sp, -16]!),
            }
        }
    }

    fn pop(&mut self, registers: &[Register]) {
        for pair in registers.chunks(2).rev() {
            match *pair {
                [first, second] => asm!(self.code; ldp X(first), X(second), [sp], 16),
                _ => asm!(self.code; ldr X(pair[0]), [sp], 16),
            }
        }
    }
}
