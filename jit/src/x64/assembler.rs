//! The macro assembler. Most operations are one instruction, and `load` leaves the flags alone.

use dynasmrt::DynasmApi;

use super::conditions::Flags;
use super::encode::{self, Alu, AnySize, Buffer, Extension, Form, Rm};
use super::{RAX, is_float};
use crate::ir::IntOp;
use crate::masm::{
    Assembled, Condition, Destination, Label, MacroAssembler, Memory, Outcome, Register, Relocation, Size, Source,
    word_at,
};

/// The size of a distance from the end of an instruction, in its last bytes.
const DISTANCE_BYTES: usize = size_of::<i32>();

pub struct Assembler {
    pub(super) code: Buffer,
    /// The end of each instruction that reads a constant from the pool after the code, and that constant.
    constants: Vec<(usize, u64)>,
    relocations: Vec<Relocation>,
}

/// Fills in the instruction that ends `code`.
fn write_distance(code: &mut [u8], from_its_end: isize) {
    let distance = i32::try_from(from_its_end).expect("the destination is within reach");
    *code.last_chunk_mut().expect("there is an instruction") = distance.to_le_bytes();
}

pub(super) fn relocate(code: &mut [u8], distance: isize) {
    const LENGTH: usize = 1 + DISTANCE_BYTES;
    write_distance(&mut code[..LENGTH], distance - LENGTH as isize);
}

/// The family that an operation is encoded in, if it is the common one.
pub(super) fn alu(op: IntOp) -> Option<Alu> {
    match op {
        IntOp::Add => Some(Alu::Add),
        IntOp::Sub => Some(Alu::Sub),
        IntOp::And => Some(Alu::And),
        IntOp::Or => Some(Alu::Or),
        IntOp::Xor => Some(Alu::Xor),
        _ => None,
    }
}

pub(super) fn shift_extension(op: IntOp) -> Extension {
    match op {
        IntOp::Shl => Extension(4),
        IntOp::Shr => Extension(5),
        IntOp::Sar => Extension(7),
        _ => unreachable!("{op:?} is not a shift"),
    }
}

/// An operand that an instruction can take as it is.
pub(super) fn in_place(source: Source) -> Rm {
    match source {
        Source::Register(register) => Rm::Register(register),
        Source::Memory(memory) => Rm::Memory(memory),
        _ => unreachable!("{source:?} would need a register"),
    }
}

impl Assembler {
    pub(super) fn put(&mut self, form: Form, middle: impl Into<Extension>, rm: Rm) {
        encode::encode(&mut self.code, form, middle.into(), rm);
    }

    /// An instruction whose operand is a constant in the pool.
    pub(super) fn put_pooled(&mut self, form: Form, register: Register, bits: u64) {
        self.put(form, register, Rm::Relative);
        self.constants.push((self.offset(), bits));
    }

    /// Copies the bits of a register of either kind to another.
    fn copy(&mut self, to: Register, from: Register) {
        match (is_float(to), is_float(from)) {
            _ if to == from => {}
            (false, false) => self.put(encode::LOAD, to, Rm::Register(from)),
            (true, true) => self.put(encode::MOVE_FLOAT, to, Rm::Register(from)),
            (true, false) => self.put(encode::WORD_TO_FLOAT_BITS, to, Rm::Register(from)),
            (false, true) => self.put(encode::FLOAT_BITS_TO_WORD, from, Rm::Register(to)),
        }
    }

    fn load_word(&mut self, to: Register, from: Source) {
        match from {
            Source::Register(from) => self.copy(to, from),
            Source::Memory(memory) => {
                let form = match memory.size {
                    Size::U8 => encode::LOAD_U8,
                    Size::U16 => encode::LOAD_U16,
                    Size::I16 => encode::LOAD_I16,
                    Size::U32 => encode::LOAD_U32,
                    Size::I32 => encode::LOAD_I32,
                    Size::Word => encode::LOAD,
                };
                self.put(form, to, Rm::Memory(memory));
            }
            Source::Address(base, offset) => self.put(encode::LEA, to, Rm::Memory(word_at(base, offset))),
            Source::Word(word) => encode::load_constant(&mut self.code, to, word),
            Source::Float(bits) => encode::load_constant(&mut self.code, to, bits as i64),
        }
    }

    fn load_float(&mut self, to: Register, from: Source) {
        match from {
            Source::Register(from) => self.copy(to, from),
            Source::Memory(memory @ Memory { size: Size::Word, .. }) => {
                self.put(encode::LOAD_FLOAT, to, Rm::Memory(memory))
            }
            Source::Word(0) | Source::Float(0) => self.put(encode::XORPS, to, Rm::Register(to)),
            Source::Word(word) => self.put_pooled(encode::LOAD_FLOAT, to, word as u64),
            Source::Float(bits) => self.put_pooled(encode::LOAD_FLOAT, to, bits),
            Source::Memory(_) | Source::Address(..) => unreachable!("{from:?} cannot be a float"),
        }
    }

    /// A call or a jump, by the opcode of its direct form and the extension of its indirect one.
    fn transfer(&mut self, direct: u8, indirect: Extension, destination: Destination) {
        match destination {
            Destination::Symbol(symbol) => {
                self.relocations.push(Relocation { offset: self.offset(), symbol });
                self.code.extend([direct, 0, 0, 0, 0]);
            }
            Destination::Absolute(address) => {
                encode::load_constant(&mut self.code, RAX, address as i64);
                self.put(encode::INDIRECT, indirect, Rm::Register(RAX));
            }
            Destination::Indirect(source) => self.put(encode::INDIRECT, indirect, in_place(source)),
        }
    }

    /// An instruction that has its register in its one byte.
    fn put_short(&mut self, opcode: u8, Register(number): Register) {
        self.code.extend((number >= 8).then_some(0x41));
        self.code.push(opcode | number & 7);
    }
}

impl MacroAssembler for Assembler {
    fn new(bytes: usize) -> Self {
        let code = Buffer::new_with_capacity(0, bytes, 0, 0, bytes / 32, 0, bytes / 16);
        Self { code, constants: Vec::new(), relocations: Vec::new() }
    }

    fn finish(mut self) -> Option<Assembled> {
        let mut bytes = self.code.finalize().expect("every label is bound, and a near one is near");
        let instructions = bytes.len();
        bytes.resize(instructions.next_multiple_of(size_of::<u64>()), 0xCC);
        self.constants.sort_unstable_by_key(|&(_, bits)| bits);
        for uses in self.constants.chunk_by(|left, right| left.1 == right.1) {
            for &(end, _) in uses {
                let distance = (bytes.len() - end).cast_signed();
                write_distance(&mut bytes[..end], distance);
            }
            bytes.extend(uses[0].1.to_le_bytes());
        }
        Some(Assembled { bytes, instructions, relocations: self.relocations })
    }

    fn offset(&self) -> usize {
        self.code.offset().0
    }

    fn align(&mut self) {
        encode::align(&mut self.code);
    }

    fn label(&mut self) -> Label {
        Label { id: self.code.new_dynamic_label(), is_near: false }
    }

    fn bind(&mut self, label: Label) {
        asm!(self.code; =>label.id);
    }

    fn load(&mut self, to: Register, from: impl Into<Source>) {
        if is_float(to) { self.load_float(to, from.into()) } else { self.load_word(to, from.into()) }
    }

    fn store(&mut self, to: Memory, from: impl Into<Source>) {
        let (from, rm) = (from.into(), Rm::Memory(to));
        match from {
            Source::Register(register) if is_float(register) => self.put(encode::STORE_FLOAT, register, rm),
            Source::Register(register) => self.put(AnySize::STORE.of(to.size), register, rm),
            _ => {
                let constant = from.small_constant().expect("a register or a small constant is stored");
                encode::with_constant(&mut self.code, AnySize::STORE_CONSTANT, Extension(0), to.size, rm, constant);
            }
        }
    }

    fn update(&mut self, op: IntOp, register: Register, operand: impl Into<Source>) {
        let (operand, rm) = (operand.into(), Rm::Register(register));
        match (alu(op), operand.small_constant()) {
            (Some(op), Some(constant)) => encode::alu_constant(&mut self.code, op, Size::Word, rm, constant),
            (Some(op), None) => {
                let operand = in_place(operand);
                self.put(op.form(operand.size()), register, operand);
            }
            (None, count) => {
                self.put(encode::SHIFT_CONSTANT, shift_extension(op), rm);
                self.code.push(count.expect("a shift's count is a constant") as u8 & 63);
            }
        }
    }

    fn update_and_branch(&mut self, op: IntOp, register: Register, constant: i32, outcome: Outcome, to: Label) {
        self.update(op, register, constant);
        self.jump_on(Flags::from(outcome), to);
    }

    fn update_memory(&mut self, op: IntOp, memory: Memory, constant: i32) {
        let op = alu(op).expect("memory is not shifted or multiplied");
        encode::alu_constant(&mut self.code, op, memory.size, Rm::Memory(memory), constant);
    }

    fn add(&mut self, to: Register, left: Register, right: Register) {
        self.put(encode::LEA, to, Rm::Memory(word_at(left, 0).indexed(right, 1)));
    }

    fn scale(&mut self, to: Register, from: Register, scale: u8, offset: i32) {
        // An address without a base always has four bytes of offset.
        let doubled = Rm::Memory(word_at(from, offset).indexed(from, 1));
        self.put(encode::LEA, to, if scale == 2 { doubled } else { Rm::Scaled(from, scale, offset) });
    }

    fn multiply_wide(&mut self) {
        asm!(self.code; mul rdx);
    }

    fn jump(&mut self, to: Label) {
        if to.is_near { asm!(self.code; jmp BYTE =>to.id) } else { asm!(self.code; jmp =>to.id) }
    }

    fn branch(&mut self, condition: Condition, left: impl Into<Source>, right: impl Into<Source>, to: Label) {
        self.compare(condition.cond, in_place(left.into()), right.into());
        self.jump_on(condition.into(), to);
    }

    fn branch_on_byte(&mut self, condition: Condition, left: Register, right: u8, to: Label) {
        self.compare_constant(condition.cond, Size::U8, Rm::Register(left), right.into());
        self.jump_on(condition.into(), to);
    }

    fn call(&mut self, destination: Destination) {
        self.transfer(0xE8, Extension(2), destination);
    }

    fn tail_call(&mut self, destination: Destination) {
        self.transfer(0xE9, Extension(4), destination);
    }

    fn enter_native_frame(&mut self) {
        asm!(self.code; sub rsp, 8);
    }

    fn leave_native_frame(&mut self) {
        asm!(self.code; add rsp, 8);
    }

    fn ret(&mut self) {
        asm!(self.code; ret);
    }

    fn push(&mut self, registers: &[Register]) {
        registers.iter().for_each(|&register| self.put_short(0x50, register));
    }

    fn pop(&mut self, registers: &[Register]) {
        registers.iter().rev().for_each(|&register| self.put_short(0x58, register));
    }
}
