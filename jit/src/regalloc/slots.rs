//! Slots in the frame for spilled variables. Two share one if their lives do not overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::liveness::Liveness;
use crate::ir::{Graph, Op};
use crate::layout;

/// Gives each spilled variable its byte offset, and where the slots end. A value that the frame came with stays where it is.
pub(super) fn assign(graph: &Graph, liveness: &Liveness, is_spilled: &[bool]) -> (Vec<Option<i32>>, i32) {
    let mut slots = vec![None; graph.nodes.len()];
    let mut end = graph.entry_slots as i32 * layout::SLOT;
    let mut spilled: Vec<_> = liveness.lives.iter().filter(|life| is_spilled[life.var.index()]).collect();
    spilled.sort_by_key(|life| life.start);
    let mut taken: BinaryHeap<Reverse<(u32, i32)>> = BinaryHeap::new();
    for life in spilled {
        if let Op::Entry { offset, .. } = graph[life.var].op {
            slots[life.var.index()] = Some(offset);
            continue;
        }
        let offset = match taken.peek() {
            Some(&Reverse((until, offset))) if until < life.start => taken.pop().map_or(offset, |_| offset),
            _ => {
                end += size_of::<u64>() as i32;
                end - size_of::<u64>() as i32
            }
        };
        taken.push(Reverse((life.end, offset)));
        slots[life.var.index()] = Some(offset);
    }
    (slots, (end as u32).next_multiple_of(layout::SLOT as u32) as i32)
}
