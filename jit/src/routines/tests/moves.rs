use super::{Bench, allocated_registers, word};
use crate::masm::{Memory, Register, Size, Source};
use crate::routines::moves::move_all;

#[test]
fn parallel_moves_read_every_source_before_any_is_overwritten() {
    let mut bench = Bench::new();
    let registers = allocated_registers().map(|register| (register.index(), register.into()));
    let slots = (Register::COUNT..Register::COUNT + 16).map(|index| (index, word(index).into()));
    let mut places: Vec<(usize, Source)> = registers.chain(slots).collect();
    for _ in 0..1000 {
        bench.random.shuffle(&mut places);
        // So few places that cycles are common.
        let places = &places[..bench.random.usize(1..8)];
        let before = bench.random_words();
        let (mut expected, mut moves) = (before, Vec::new());
        for &(to_index, to) in places {
            let (from_index, from) = places[bench.random.usize(..places.len())];
            let is_tag = matches!(to, Source::Memory(_)) && to != from && bench.random.bool();
            let (from, value) = match from {
                Source::Memory(slot) if is_tag => (Memory { size: Size::U8, ..slot }.into(), before[from_index] & 0xFF),
                _ if bench.random.u8(..8) == 0 => (Source::Word(before[from_index] as i64), before[from_index]),
                _ => (from, before[from_index]),
            };
            expected[to_index] = value;
            moves.push((from, to));
        }
        assert_eq!(bench.execute(before, |asm| move_all(asm, moves.iter().copied())), expected, "{moves:?}");
    }
}
