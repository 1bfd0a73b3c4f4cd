//! Instructions whose operands the register allocator chooses.
//!
//! dynasm gives a memory operand with a dynamic base its longest encoding, and needs a separate line for each kind of
//! operand. So the ModRM forms are put together here, and dynasm does the rest: labels, jumps and fixed sequences.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, VecAssembler};

use crate::regalloc::Register;

pub type Assembler = VecAssembler<X64Relocation>;

pub const RAX: Register = 0;
pub const RCX: Register = 1;
pub const RDX: Register = 2;
pub const RBX: Register = 3;
pub const RSI: Register = 6;
pub const RDI: Register = 7;
pub const FRAME: Register = 14;
pub const CONTEXT: Register = 15;
pub const XMM0: Register = 16;
pub const XMM14: Register = 30;
pub const XMM15: Register = 31;

/// A register or memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(Register),
    Memory {
        base: Register,
        index: Option<(Register, u8)>,
        offset: i32,
    },
    /// Memory at a distance from the instruction's end, which is its last four bytes, to be filled in.
    Relative,
}

pub fn memory(base: Register, offset: i32) -> Rm {
    Rm::Memory { base, index: None, offset }
}

/// An opcode: its mandatory prefix or 0, whether it works on 64 bits, and its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form(pub u8, pub bool, pub &'static [u8]);

macro_rules! forms {
    ($($name:ident = $prefix:literal $is_wide:literal [$($byte:literal)*];)*) => {
        $(pub const $name: Form = Form($prefix, $is_wide, &[$($byte),*]);)*
    };
}

forms! {
    LOAD = 0 true [0x8B];
    LOAD_U32 = 0 false [0x8B];
    LOAD_I32 = 0 true [0x63];
    LOAD_U8 = 0 false [0x0F 0xB6];
    STORE = 0 true [0x89];
    STORE_32 = 0 false [0x89];
    STORE_8 = 0 false [0x88];
    STORE_CONSTANT = 0 true [0xC7];
    STORE_CONSTANT_32 = 0 false [0xC7];
    STORE_CONSTANT_8 = 0 false [0xC6];
    LEA = 0 true [0x8D];
    TEST = 0 true [0x85];
    IMUL = 0 true [0x0F 0xAF];
    IMUL_CONSTANT = 0 true [0x69];
    SHIFT_CONSTANT = 0 true [0xC1];
    SHIFT_BY_CL = 0 true [0xD3];
    UNARY = 0 true [0xF7];
    BIT_TEST = 0 false [0x0F 0xA3];
    LOAD_FLOAT = 0xF2 false [0x0F 0x10];
    STORE_FLOAT = 0xF2 false [0x0F 0x11];
    MOVE_FLOAT = 0 false [0x0F 0x28];
    WORD_TO_FLOAT_BITS = 0x66 true [0x0F 0x6E];
    FLOAT_BITS_TO_WORD = 0x66 true [0x0F 0x7E];
    ADDSD = 0xF2 false [0x0F 0x58];
    MULSD = 0xF2 false [0x0F 0x59];
    SUBSD = 0xF2 false [0x0F 0x5C];
    DIVSD = 0xF2 false [0x0F 0x5E];
    SQRTSD = 0xF2 false [0x0F 0x51];
    ANDPS = 0 false [0x0F 0x54];
    XORPS = 0 false [0x0F 0x57];
    UCOMISD = 0x66 false [0x0F 0x2E];
    ROUNDSD = 0x66 false [0x0F 0x3A 0x0B];
    CVTSI2SD = 0xF2 true [0x0F 0x2A];
    CVTTSD2SI = 0xF2 true [0x0F 0x2C];
}

/// The operations that share one family of encodings, by their numbers in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl Alu {
    /// The form of `register = register op rm`.
    pub fn form(self) -> Form {
        const OPCODES: [[u8; 1]; 8] = [[0x03], [0x0B], [0x13], [0x1B], [0x23], [0x2B], [0x33], [0x3B]];
        Form(0, true, &OPCODES[self as usize])
    }
}

/// Emits an instruction. `register` is a register, or the number that extends the opcode.
pub fn encode(code: &mut Assembler, Form(prefix, is_wide, opcode): Form, register: Register, rm: Rm) {
    let register = register & 15;
    let (base, index) = match rm {
        Rm::Register(other) => (other & 15, 0),
        Rm::Memory { base, index, .. } => (base, index.map_or(0, |index| index.0)),
        Rm::Relative => (0, 0),
    };
    if prefix != 0 {
        code.push(prefix);
    }
    let rex = u8::from(is_wide) << 3 | register >> 3 << 2 | index >> 3 << 1 | base >> 3;
    // Without the prefix, the byte registers 4 to 7 are `ah` to `bh`.
    if rex != 0 || opcode == STORE_8.2 && register >= 4 {
        code.push(0x40 | rex);
    }
    code.extend(opcode);
    let middle = (register & 7) << 3;
    let Rm::Memory { index, offset, .. } = rm else {
        return if rm == Rm::Relative {
            code.extend([middle | 5, 0, 0, 0, 0])
        } else {
            code.push(0xC0 | middle | base & 7)
        };
    };
    let mode = match i8::try_from(offset) {
        Ok(0) if base & 7 != 5 => 0,
        Ok(_) => 0x40,
        Err(_) => 0x80,
    };
    match index {
        Some((index, scale)) => {
            code.extend([mode | middle | 4, (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7])
        }
        None if base & 7 == 4 => code.extend([mode | middle | 4, 0x24]),
        None => code.push(mode | middle | base & 7),
    }
    code.extend(&offset.to_le_bytes()[..[0, 1, 4][usize::from(mode >> 6)]]);
}

/// `register = register op rm`
pub fn alu(code: &mut Assembler, op: Alu, register: Register, rm: Rm) {
    encode(code, op.form(), register, rm);
}

/// `rm = rm op constant`, on 64 bits or 32.
pub fn alu_constant(code: &mut Assembler, op: Alu, is_wide: bool, rm: Rm, constant: i32) {
    let is_short = i8::try_from(constant).is_ok();
    encode(code, Form(0, is_wide, if is_short { &[0x83] } else { &[0x81] }), op as u8, rm);
    code.extend(&constant.to_le_bytes()[..if is_short { 1 } else { 4 }]);
}

/// Loads a constant, leaving the flags alone.
pub fn load_constant(code: &mut Assembler, register: Register, constant: i64) {
    if let Ok(constant) = u32::try_from(constant) {
        code.extend((register >= 8).then_some(0x41));
        code.push(0xB8 | register & 7);
        code.push_u32(constant);
    } else if let Ok(constant) = i32::try_from(constant) {
        encode(code, STORE_CONSTANT, 0, Rm::Register(register));
        code.push_i32(constant);
    } else {
        code.extend([0x48 | register >> 3, 0xB8 | register & 7]);
        code.push_i64(constant);
    }
}

/// Pads to a multiple of 16 with as few instructions as may be.
pub fn align(code: &mut Assembler) {
    let mut missing = code.offset().0.wrapping_neg() % 16;
    while missing > 0 {
        let size = missing.min(8);
        code.extend(match size {
            1 => &[0x90][..],
            2 => &[0x66, 0x90],
            3 => &[0x0F, 0x1F, 0],
            4 => &[0x0F, 0x1F, 0x40, 0],
            5 => &[0x0F, 0x1F, 0x44, 0, 0],
            6 => &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
            7 => &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
            _ => &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
        });
        missing -= size;
    }
}
