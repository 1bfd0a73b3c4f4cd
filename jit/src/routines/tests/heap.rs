use perilune_vm::Context;
use perilune_vm::heap::{Run, SIZE_CLASSES, cell_size};
use perilune_vm::object::Value;

use super::Bench;
use crate::layout;
use crate::routines::heap::{allocate, border};

/// The cursor and the limit of a size class, which the heap keeps private.
fn free_run(context: &Context, class: usize) -> (usize, usize) {
    let runs = std::ptr::from_ref(context).wrapping_byte_add(layout::RUNS as usize).cast::<Run>();
    // SAFETY: the heap has a run for each class at this offset.
    let run = unsafe { &*runs.add(class) };
    (run.cursor, run.limit)
}

#[test]
fn allocation_bumps_the_run_of_its_class_and_refills_it_as_the_heap_does() {
    let (mut bench, mut bumps, mut cells) = (Bench::new(), 0, Vec::new());
    for _ in 0..4000 {
        let class = bench.random.usize(..SIZE_CLASSES);
        let (cursor, limit) = free_run(&bench.context, class);
        let cell = bench.run([], |asm, [], output| allocate(asm, class as u8, output)) as usize;
        if cursor != limit {
            assert_eq!((cell, free_run(&bench.context, class)), (cursor, (cursor + cell_size(class), limit)));
            bumps += 1;
        }
        cells.push((cell, cell + cell_size(class)));
    }
    cells.sort_unstable();
    assert!(cells.windows(2).all(|pair| pair[0].0 != 0 && pair[0].1 <= pair[1].0), "cells overlap");
    assert!((1000..cells.len()).contains(&bumps), "both paths are taken: {bumps}");
}

#[test]
fn the_border_is_the_vms_and_trims_the_same_nils() {
    let mut bench = Bench::new();
    for _ in 0..1000 {
        let is_hole: Vec<bool> = (0..bench.random.usize(..12)).map(|_| bench.random.bool()).collect();
        let [table, twin] = [(); 2].map(|()| {
            let table = bench.context.objects.new_table(0, 0);
            let mut set = |key: i64, value: Value| bench.context.objects.try_set_integer(table, key, value).unwrap();
            (1..=is_hole.len() as i64).for_each(|key| set(key, key.into()));
            (1..).zip(&is_hole).filter(|(_, is_hole)| **is_hole).for_each(|(key, _)| set(key, Value::NIL));
            table
        });
        let length = bench.run([table.address() as u64], |asm, [table], output| border(asm, table, output));
        assert_eq!((length as i64, table.array().len()), (twin.border(), twin.array().len()), "{is_hole:?}");
    }
}
