//! Constants: those that an instruction can hold, those that a few can build, and the pool after the code for the rest.

use dynasmrt::aarch64::{encode_floating_point_immediate, encode_logical_immediate_64bit};
use dynasmrt::{DynamicLabel, DynasmApi};
use indexmap::IndexMap;

use super::assembler::Reach;
use super::{ADDRESS, Assembler, CONSTANT, is_float};
use crate::masm::Register;

/// With more pieces than this, a word is loaded from the pool.
const MOST_PIECES: usize = 2;

#[derive(Default)]
pub(super) struct Constants {
    pool: IndexMap<u64, DynamicLabel, foldhash::fast::RandomState>,
    /// What `CONSTANT` is known to hold.
    held: Option<i64>,
}

impl Constants {
    pub fn forget(&mut self) {
        self.held = None;
    }
}

/// The operand of a sum, a difference or a comparison: twelve bits, and a shift of 0 or 12.
pub(super) fn as_addend(magnitude: u64) -> Option<(u32, u32)> {
    let shift = [0, 12].into_iter().find(|shift| magnitude & !(0xFFF << shift) == 0)?;
    Some(((magnitude >> shift) as u32, shift))
}

/// Whether a bitwise instruction can hold it.
pub(super) fn is_mask(bits: u64) -> bool {
    encode_logical_immediate_64bit(bits).is_some()
}

/// The operand of `fmov`.
fn as_short_float(bits: u64) -> Option<f32> {
    let single = f64::from_bits(bits) as f32;
    (f64::from(single).to_bits() == bits && encode_floating_point_immediate(single).is_some()).then_some(single)
}

/// The 16-bit pieces of a word that differ from `filler`, each with its shift.
fn pieces(bits: u64, filler: u16) -> impl Iterator<Item = (u32, u32)> {
    let all = (0..u64::BITS).step_by(16).map(move |shift| ((bits >> shift) as u16, shift));
    all.filter(move |&(piece, _)| piece != filler).map(|(piece, shift)| (piece.into(), shift))
}

impl Assembler {
    /// A register that has `word`, until the next call of this.
    pub(super) fn constant(&mut self, word: i64) -> Register {
        if self.constants.held.replace(word) != Some(word) {
            self.load_word(CONSTANT, word as u64);
        }
        CONSTANT
    }

    pub(super) fn load_constant(&mut self, to: Register, bits: u64) {
        if is_float(to) { self.load_float(to, bits) } else { self.load_word(to, bits) }
    }

    fn load_word(&mut self, to: Register, bits: u64) {
        let (count, filler) =
            [0, u16::MAX].map(|filler| (pieces(bits, filler).count(), filler)).into_iter().min().unwrap_or_default();
        if count > 1 && is_mask(bits) {
            return asm!(self.code; orr XSP(to), xzr, bits);
        }
        if count > MOST_PIECES && self.reach >= Reach::Branches {
            let label = self.pooled(bits);
            return asm!(self.code; ldr X(to), =>label);
        }
        let mut pieces = pieces(bits, filler);
        match pieces.next().unwrap_or((filler.into(), 0)) {
            (piece, shift) if filler == 0 => asm!(self.code; movz X(to), piece, lsl shift),
            (piece, shift) => asm!(self.code; movn X(to), piece ^ 0xFFFF, lsl shift),
        }
        for (piece, shift) in pieces {
            asm!(self.code; movk X(to), piece, lsl shift);
        }
    }

    fn load_float(&mut self, to: Register, bits: u64) {
        match as_short_float(bits) {
            Some(single) => asm!(self.code; fmov D(to), single),
            None if bits == 0 => asm!(self.code; movi V(to).D2, 0),
            None if self.reach >= Reach::Branches => {
                let label = self.pooled(bits);
                asm!(self.code; ldr D(to), =>label);
            }
            None => {
                self.load_word(ADDRESS, bits);
                self.copy(to, ADDRESS);
            }
        }
    }

    fn pooled(&mut self, bits: u64) -> DynamicLabel {
        *self.constants.pool.entry(bits).or_insert_with(|| self.code.new_dynamic_label())
    }

    pub(super) fn write_pool(&mut self) {
        self.code.align(size_of::<u64>(), 0);
        for (&bits, &label) in &self.constants.pool {
            asm!(self.code; =>label);
            self.code.push_u64(bits);
        }
    }
}
