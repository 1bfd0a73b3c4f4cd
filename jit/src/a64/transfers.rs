//! Loads and stores. An instruction takes an offset or an index, but not both, so an address may need `ADDRESS`. Two in a row
//! that reach neighbouring memory become one.

use dynasmrt::AssemblyOffset;

use super::assembler::INSTRUCTION;
use super::constants::as_addend;
use super::{ADDRESS, Assembler, is_float};
use crate::masm::{MacroAssembler, Memory, Register, Size};

/// What follows the base in an address.
#[derive(Clone, Copy)]
enum Mode {
    /// A multiple of the size, which is not negative.
    Scaled(u32),
    /// Any that is near.
    Unscaled(i32),
    /// With a shift that is 0 or that of the size.
    Indexed(Register, u32),
}

macro_rules! transfers {
    ($($name:ident: $bytes:literal, $kind:ident, $usual:ident $unscaled:ident $($pair:ident)?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Transfer {
            $($name,)*
        }

        impl Transfer {
            fn bytes(self) -> i32 {
                match self {
                    $(Self::$name => $bytes,)*
                }
            }
        }

        impl Assembler {
            fn put_transfer(&mut self, transfer: Transfer, register: Register, base: Register, mode: Mode) {
                match (transfer, mode) {$(
                    (Transfer::$name, Mode::Scaled(offset)) => asm!(self.code; $usual $kind(register), [XSP(base), offset]),
                    (Transfer::$name, Mode::Unscaled(offset)) => asm!(self.code; $unscaled $kind(register), [XSP(base), offset]),
                    (Transfer::$name, Mode::Indexed(index, 0)) => asm!(self.code; $usual $kind(register), [XSP(base), X(index)]),
                    (Transfer::$name, Mode::Indexed(index, shift)) => asm!(self.code; $usual $kind(register), [XSP(base), X(index), lsl shift]),
                )*}
            }

            /// Writes a transfer of two registers over the last instruction, if there is one of this kind.
            fn put_pair(&mut self, transfer: Transfer, [low, high]: [Register; 2], base: Register, offset: i32) -> bool {
                let last = AssemblyOffset(self.offset() - INSTRUCTION);
                let mut code = self.code.alter();
                code.goto(last);
                match transfer {
                    $($(Transfer::$name => asm!(code; $pair $kind(low), $kind(high), [XSP(base), offset]),)?)*
                    _ => return false,
                }
                true
            }
        }
    };
}

transfers! {
    LoadU8: 1, W, ldrb ldurb;
    LoadU16: 2, W, ldrh ldurh;
    LoadI16: 2, X, ldrsh ldursh;
    LoadU32: 4, W, ldr ldur ldp;
    LoadI32: 4, X, ldrsw ldursw;
    LoadWord: 8, X, ldr ldur ldp;
    LoadFloat: 8, D, ldr ldur ldp;
    LoadVector: 16, Q, ldr ldur ldp;
    StoreU8: 1, W, strb sturb;
    StoreU16: 2, W, strh sturh;
    StoreU32: 4, W, str stur stp;
    StoreWord: 8, X, str stur stp;
    StoreFloat: 8, D, str stur stp;
    StoreVector: 16, Q, str stur stp;
}

impl Transfer {
    pub fn load(to: Register, size: Size) -> Self {
        match size {
            Size::Word if is_float(to) => Self::LoadFloat,
            _ if is_float(to) => unreachable!("{size:?} cannot be a float"),
            Size::U8 => Self::LoadU8,
            Size::U16 => Self::LoadU16,
            Size::I16 => Self::LoadI16,
            Size::U32 => Self::LoadU32,
            Size::I32 => Self::LoadI32,
            Size::Word => Self::LoadWord,
        }
    }

    pub fn store(from: Register, size: Size) -> Self {
        match size {
            _ if is_float(from) => Self::StoreFloat,
            Size::U8 => Self::StoreU8,
            Size::U16 | Size::I16 => Self::StoreU16,
            Size::U32 | Size::I32 => Self::StoreU32,
            Size::Word => Self::StoreWord,
        }
    }

    fn is_store(self) -> bool {
        use Transfer::*;
        matches!(self, StoreU8 | StoreU16 | StoreU32 | StoreWord | StoreFloat | StoreVector)
    }

    /// How the instruction holds an offset, if it can.
    fn mode(self, offset: i32) -> Option<Mode> {
        match offset / self.bytes() {
            0..4096 if offset >= 0 && offset % self.bytes() == 0 => Some(Mode::Scaled(offset as u32)),
            _ => (-256..256).contains(&offset).then_some(Mode::Unscaled(offset)),
        }
    }
}

/// A transfer at an offset, which the next may join if nothing comes between them.
#[derive(Clone, Copy)]
pub(super) struct Unpaired {
    transfer: Transfer,
    register: Register,
    base: Register,
    offset: i32,
    /// Where its instruction starts.
    position: usize,
}

impl Unpaired {
    /// The registers and the offset of the one instruction that does this and then `next`.
    fn join(self, next: Self) -> Option<([Register; 2], i32)> {
        let bytes = self.transfer.bytes();
        let follows = next.position == self.position + INSTRUCTION;
        let is_independent = self.transfer.is_store() || self.register != self.base && self.register != next.register;
        let [low, high] = if self.offset < next.offset { [self, next] } else { [next, self] };
        let fits =
            high.offset - low.offset == bytes && low.offset % bytes == 0 && (-64..64).contains(&(low.offset / bytes));
        (follows && (self.transfer, self.base) == (next.transfer, next.base) && is_independent && fits)
            .then_some(([low.register, high.register], low.offset))
    }
}

impl Assembler {
    /// Moves between a register and memory. It changes no other register but `ADDRESS`.
    pub(super) fn transfer(&mut self, transfer: Transfer, register: Register, memory: Memory) {
        let Memory { base, index, offset, .. } = memory;
        let low = offset & 0xFFF;
        let (base, mode) = match (index, transfer.mode(offset)) {
            (None, Some(mode)) => return self.transfer_at_offset(transfer, register, base, offset, mode),
            (None, None)
                if as_addend((offset - low).unsigned_abs().into()).is_some() && transfer.mode(low).is_some() =>
            {
                self.add_constant(ADDRESS, base, (offset - low).into());
                return self.transfer(transfer, register, Memory { base: ADDRESS, offset: low, ..memory });
            }
            (None, None) => (base, Mode::Indexed(self.in_register(offset.into(), ADDRESS), 0)),
            (Some((index, scale)), _) if offset == 0 && [1, transfer.bytes()].contains(&scale.into()) => {
                (base, Mode::Indexed(index, scale.ilog2()))
            }
            (Some(_), _) => {
                let memory = self.simplify(memory);
                return self.transfer(transfer, register, memory);
            }
        };
        self.put_transfer(transfer, register, base, mode);
    }

    /// The same memory with no index, and at an offset that any transfer of it or of the vector after it can hold.
    pub(super) fn simplify(&mut self, memory: Memory) -> Memory {
        let Memory { mut base, index, mut offset, .. } = memory;
        if !(-256..240).contains(&offset) {
            self.add_constant(ADDRESS, base, offset.into());
            (base, offset) = (ADDRESS, 0);
        }
        if let Some((index, scale)) = index {
            asm!(self.code; add X(ADDRESS), X(base), X(index), lsl scale.ilog2());
            base = ADDRESS;
        }
        Memory { base, index: None, offset, ..memory }
    }

    fn transfer_at_offset(&mut self, transfer: Transfer, register: Register, base: Register, offset: i32, mode: Mode) {
        let this = Unpaired { transfer, register, base, offset, position: self.offset() };
        let pair = self.unpaired.take().and_then(|last| last.join(this));
        if !pair.is_some_and(|(registers, offset)| self.put_pair(transfer, registers, base, offset)) {
            self.put_transfer(transfer, register, base, mode);
            self.unpaired = Some(this);
        }
    }
}
