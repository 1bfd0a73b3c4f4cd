//! Moving many values at once, as a jump, a tail call or a call of Rust must.

use smallvec::SmallVec;

use super::Assembly;
use crate::masm::{MacroAssembler, Memory, Size, Source};
use crate::target::{FLOAT_SCRATCH, S0};

/// Whether writing `destination` changes `source`, which may be the tag in the first byte of a word.
fn overwrites(destination: Source, source: Source) -> bool {
    match source {
        Source::Memory(memory) => destination == Memory { size: Size::Word, ..memory }.into(),
        _ => destination == source,
    }
}

/// Moves to a register or a word of memory. Only in the second case may it use `S0`.
pub fn move_one(asm: &mut Assembly, from: Source, to: Source) {
    match to {
        Source::Register(register) => asm.load(register, from),
        Source::Memory(memory) => asm.store_any(memory, from, S0),
        _ => unreachable!("only a register or memory is moved to"),
    }
}

/// Moves from the first of each pair to the second, as if all at once. No destination is the base of an address, and `S0` is
/// among the pairs only if no memory is a destination.
pub fn move_all(asm: &mut Assembly, moves: impl IntoIterator<Item = (Source, Source)>) {
    let mut moves: SmallVec<[_; 8]> = moves.into_iter().filter(|&(from, to)| !overwrites(to, from)).collect();
    while let Some(&(saved, _)) = moves.first() {
        if let Some(index) = moves.iter().position(|&(_, to)| !moves.iter().any(|&(from, _)| overwrites(to, from))) {
            let (from, to) = moves.swap_remove(index);
            move_one(asm, from, to);
            continue;
        }
        // Only cycles are left, and saving one value opens one of them.
        let is_narrow = matches!(saved, Source::Memory(memory) if memory.size != Size::Word);
        let value = if is_narrow { asm.in_register(saved, S0).into() } else { saved };
        asm.load(FLOAT_SCRATCH, value);
        moves.iter_mut().filter(|(from, _)| *from == saved).for_each(|(from, _)| *from = FLOAT_SCRATCH.into());
    }
}
