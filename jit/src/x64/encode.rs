//! The encoding of instructions that have a ModRM byte.
//!
//! dynasm gives a memory operand with a dynamic base its longest encoding, and needs a separate line for each kind of
//! operand. So the ModRM forms are put together here, and dynasm does the rest: labels, jumps and fixed sequences.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, VecAssembler};

use crate::masm::{Memory, Register, Size};

pub type Buffer = VecAssembler<X64Relocation>;

/// A register or memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(Register),
    Memory(Memory),
    /// `index * scale + offset`, with no base.
    Scaled(Register, u8, i32),
    /// Memory at a distance from the instruction's end, which is its last four bytes, to be filled in.
    Relative,
}

impl Rm {
    pub fn size(self) -> Size {
        if let Self::Memory(memory) = self { memory.size } else { Size::Word }
    }

    /// The numbers of its base and index registers, or 0.
    fn numbers(self) -> (u8, u8) {
        match self {
            Self::Register(register) => (register.0 & 15, 0),
            Self::Memory(memory) => (memory.base.0, memory.index.map_or(0, |(index, _)| index.0)),
            Self::Scaled(index, ..) => (0, index.0),
            Self::Relative => (0, 0),
        }
    }
}

/// What the middle field of ModRM holds: a register, or a number that extends the opcode.
#[derive(Clone, Copy)]
pub struct Extension(pub u8);

impl From<Register> for Extension {
    fn from(register: Register) -> Self {
        Self(register.0 & 15)
    }
}

/// An opcode: its mandatory prefix or 0, whether it works on 64 bits, and its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form(pub u8, pub bool, pub &'static [u8]);

/// The opcodes of an instruction that comes in every size: the one for bytes, and the one for the rest.
#[derive(Clone, Copy)]
pub struct AnySize(&'static [u8; 2]);

impl AnySize {
    pub const STORE: Self = Self(&[0x88, 0x89]);
    pub const STORE_CONSTANT: Self = Self(&[0xC6, 0xC7]);
    pub const COMPARE_MEMORY: Self = Self(&[0x38, 0x39]);
    pub const TEST: Self = Self(&[0x84, 0x85]);
    pub const TEST_CONSTANT: Self = Self(&[0xF6, 0xF7]);
    const ALU_CONSTANT: Self = Self(&[0x80, 0x81]);
    const ALU_SHORT_CONSTANT: Self = Self(&[0x80, 0x83]);

    pub fn of(self, size: Size) -> Form {
        let (byte, other) = self.0.split_at(1);
        match size {
            Size::U8 => Form(0, false, byte),
            Size::U16 | Size::I16 => Form(0x66, false, other),
            Size::U32 | Size::I32 => Form(0, false, other),
            Size::Word => Form(0, true, other),
        }
    }
}

macro_rules! forms {
    ($($name:ident = $prefix:literal $is_wide:literal [$($byte:literal)*];)*) => {
        $(pub const $name: Form = Form($prefix, $is_wide, &[$($byte),*]);)*
    };
}

forms! {
    LOAD = 0 true [0x8B];
    LOAD_U32 = 0 false [0x8B];
    LOAD_I32 = 0 true [0x63];
    LOAD_U16 = 0 false [0x0F 0xB7];
    LOAD_I16 = 0 true [0x0F 0xBF];
    LOAD_U8 = 0 false [0x0F 0xB6];
    LEA = 0 true [0x8D];
    IMUL = 0 true [0x0F 0xAF];
    IMUL_CONSTANT = 0 true [0x69];
    SHIFT_CONSTANT = 0 true [0xC1];
    SHIFT_BY_CL = 0 true [0xD3];
    UNARY = 0 true [0xF7];
    INDIRECT = 0 false [0xFF];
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
    MINSD = 0xF2 false [0x0F 0x5D];
    MAXSD = 0xF2 false [0x0F 0x5F];
    CVTSS2SD = 0xF3 false [0x0F 0x5A];
    CVTSD2SS = 0xF2 false [0x0F 0x5A];
    SQRTSD = 0xF2 false [0x0F 0x51];
    ANDPS = 0 false [0x0F 0x54];
    XORPS = 0 false [0x0F 0x57];
    UCOMISD = 0x66 false [0x0F 0x2E];
    ROUNDSD = 0x66 false [0x0F 0x3A 0x0B];
    CVTSI2SD = 0xF2 true [0x0F 0x2A];
    CVTTSD2SI = 0xF2 true [0x0F 0x2C];
    LOAD_VECTOR = 0 false [0x0F 0x10];
    STORE_VECTOR = 0 false [0x0F 0x11];
    ADDPD = 0x66 false [0x0F 0x58];
    MULPD = 0x66 false [0x0F 0x59];
    SUBPD = 0x66 false [0x0F 0x5C];
    DIVPD = 0x66 false [0x0F 0x5E];
    SQRTPD = 0x66 false [0x0F 0x51];
    ORPS = 0 false [0x0F 0x56];
    PADDQ = 0x66 false [0x0F 0xD4];
    PSUBQ = 0x66 false [0x0F 0xFB];
    SHIFT_LANES = 0x66 false [0x0F 0x73];
    MINPD = 0x66 false [0x0F 0x5D];
    MAXPD = 0x66 false [0x0F 0x5F];
    PCMPGTQ = 0x66 false [0x0F 0x38 0x37];
    UNPCKLPD = 0x66 false [0x0F 0x14];
    MOVHLPS = 0 false [0x0F 0x12];
    VBROADCASTSD = 0x66 false [0x0F 0x38 0x19];
    VEXTRACTI128 = 0x66 false [0x0F 0x3A 0x39];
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
    pub fn form(self, size: Size) -> Form {
        const OPCODES: [[u8; 2]; 8] =
            [[2, 3], [0x0A, 0x0B], [0x12, 0x13], [0x1A, 0x1B], [0x22, 0x23], [0x2A, 0x2B], [0x32, 0x33], [0x3A, 0x3B]];
        AnySize(&OPCODES[self as usize]).of(size)
    }
}

pub fn encode(code: &mut Buffer, Form(prefix, is_wide, opcode): Form, Extension(middle): Extension, rm: Rm) {
    let (base, index) = rm.numbers();
    if prefix != 0 {
        code.push(prefix);
    }
    let rex = u8::from(is_wide) << 3 | middle >> 3 << 2 | index >> 3 << 1 | base >> 3;
    // Without the prefix, the byte registers 4 to 7 are `ah` to `bh`.
    let needs_byte_prefix = match opcode {
        [0x38 | 0x3A | 0x84 | 0x88] => middle >= 4,
        [0x80 | 0xF6] => matches!(rm, Rm::Register(_)) && base >= 4,
        _ => false,
    };
    if rex != 0 || needs_byte_prefix {
        code.push(0x40 | rex);
    }
    code.extend(opcode);
    encode_operands(code, middle, rm);
}

/// The VEX encoding of a form, on 256 bits. An instruction that has no `extra` operand is given `xmm0`.
pub fn encode_wide(
    code: &mut Buffer,
    Form(prefix, _, opcode): Form,
    Extension(middle): Extension,
    extra: Register,
    rm: Rm,
) {
    let (base, index) = rm.numbers();
    let (map, opcode) = match *opcode {
        [0x0F, 0x38, opcode] => (2, opcode),
        [0x0F, 0x3A, opcode] => (3, opcode),
        [0x0F, opcode] => (1, opcode),
        _ => unreachable!("this form has no VEX encoding"),
    };
    let high_bits = middle >> 3 << 2 | index >> 3 << 1 | base >> 3;
    code.extend([0xC4, !high_bits << 5 | map, (!extra.0 & 15) << 3 | 4 | u8::from(prefix == 0x66), opcode]);
    encode_operands(code, middle, rm);
}

/// ModRM, and what follows it.
fn encode_operands(code: &mut Buffer, middle: u8, rm: Rm) {
    let (base, index) = rm.numbers();
    let (middle, base) = ((middle & 7) << 3, base & 7);
    let scaled = |scale: u8| (scale.ilog2() as u8) << 6 | (index & 7) << 3;
    match rm {
        Rm::Register(_) => code.push(0xC0 | middle | base),
        Rm::Relative => code.extend([middle | 5, 0, 0, 0, 0]),
        Rm::Scaled(_, scale, offset) => {
            code.extend([middle | 4, scaled(scale) | 5]);
            code.push_i32(offset);
        }
        Rm::Memory(Memory { index, offset, .. }) => {
            let (mode, offset_bytes) = match i8::try_from(offset) {
                Ok(0) if base != 5 => (0, 0),
                Ok(_) => (0x40, 1),
                Err(_) => (0x80, 4),
            };
            match index {
                Some((_, scale)) => code.extend([mode | middle | 4, scaled(scale) | base]),
                None if base == 4 => code.extend([mode | middle | 4, 0x24]),
                None => code.push(mode | middle | base),
            }
            code.extend(&offset.to_le_bytes()[..offset_bytes]);
        }
    }
}

/// An instruction that ends in a constant as large as its operand, or of four bytes for a word.
pub fn with_constant(code: &mut Buffer, opcodes: AnySize, extension: Extension, size: Size, rm: Rm, constant: i32) {
    encode(code, opcodes.of(size), extension, rm);
    let bytes = match size {
        Size::U8 => 1,
        Size::U16 | Size::I16 => 2,
        Size::U32 | Size::I32 | Size::Word => 4,
    };
    code.extend(&constant.to_le_bytes()[..bytes]);
}

/// `rm = rm op constant`
pub fn alu_constant(code: &mut Buffer, op: Alu, size: Size, rm: Rm, constant: i32) {
    let Ok(short) = i8::try_from(constant) else {
        return with_constant(code, AnySize::ALU_CONSTANT, Extension(op as u8), size, rm, constant);
    };
    encode(code, AnySize::ALU_SHORT_CONSTANT.of(size), Extension(op as u8), rm);
    code.push_i8(short);
}

/// Loads a constant, leaving the flags alone.
pub fn load_constant(code: &mut Buffer, register: Register, constant: i64) {
    let (high, low) = (register.0 >> 3, register.0 & 7);
    if let Ok(constant) = u32::try_from(constant) {
        code.extend((high != 0).then_some(0x41));
        code.push(0xB8 | low);
        code.push_u32(constant);
    } else if let Ok(constant) = i32::try_from(constant) {
        with_constant(code, AnySize::STORE_CONSTANT, Extension(0), Size::Word, Rm::Register(register), constant);
    } else {
        code.extend([0x48 | high, 0xB8 | low]);
        code.push_i64(constant);
    }
}

/// Pads to a multiple of 16 with the fewest instructions.
pub fn align(code: &mut Buffer) {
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
