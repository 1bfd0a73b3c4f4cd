//! The loops of a function's bytecode, and the registers that they write.

use perilune_vm::bytecode::{Instruction, Opcode, Prototype, RegisterSet};

use crate::build::Builder;

/// A range of instructions that jumps back to its first. Loops nest, and no two start together.
#[derive(Clone, Copy)]
pub(in crate::build) struct Loop {
    pub first: usize,
    pub last: usize,
    back_edges: u32,
}

pub(in crate::build) fn is_back_edge(instruction: Instruction) -> bool {
    matches!(instruction.opcode, Opcode::JumpBack | Opcode::ForLoop)
}

/// The loops of a function, outer ones before those inside.
pub(in crate::build) fn find_loops(prototype: &Prototype) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    for (pc, instruction) in prototype.code.iter().enumerate() {
        if is_back_edge(*instruction) {
            let first = instruction.x as usize;
            let index = loops.partition_point(|other| other.first < first);
            match loops.get_mut(index).filter(|other| other.first == first) {
                Some(same) => (same.last, same.back_edges) = (pc, same.back_edges + 1),
                None => loops.insert(index, Loop { first, last: pc, back_edges: 1 }),
            }
            // `goto` can make loops overlap. The earlier one then takes in the later.
            loops[..index].iter_mut().filter(|outer| outer.last >= first).for_each(|outer| outer.last = pc);
        }
    }
    loops
}

/// The last back edge of each loop around the one that has the back edge `pc`, outermost first.
pub fn enclosing_back_edges(prototype: &Prototype, pc: usize) -> impl Iterator<Item = usize> {
    let first = prototype.code[pc].x as usize;
    find_loops(prototype)
        .into_iter()
        .filter(move |outer| outer.first < first && outer.last > pc)
        .map(|outer| outer.last)
}

impl Builder<'_> {
    pub(super) fn written_in(&self, range: Loop) -> RegisterSet {
        let prototype = &self.unit().proto.prototype;
        (range.first..=range.last).fold(RegisterSet::default(), |written, pc| {
            let instruction = prototype.code[pc];
            written
                | match instruction.opcode {
                    Opcode::ForLoop => [instruction.a, instruction.a + 3].into_iter().collect(),
                    _ => prototype.writes(pc),
                }
        })
    }

    /// The registers that the outermost loop around `pc` writes.
    pub(in crate::build) fn written_in_loops_around(&self, pc: usize) -> RegisterSet {
        let around = self.unit().loops.iter().find(|outer| (outer.first..=outer.last).contains(&pc));
        around.map_or_else(RegisterSet::default, |&outer| self.written_in(outer))
    }

    /// Whether a register has the step of a numeric loop around the current instruction, and the source spells that out.
    pub(in crate::build) fn is_constant_step(&self, register: u16) -> bool {
        let (unit, code) = (self.unit(), &self.unit().proto.prototype.code);
        let is_constant = |pc: usize| code[pc].opcode == Opcode::LoadConst && code[pc].a == register;
        unit.loops.iter().filter(|around| (around.first..=around.last).contains(&unit.pc)).any(|&around| {
            self.numeric_state(around).is_some_and(|a| a + 2 == register)
                && around.first.checked_sub(2).is_some_and(is_constant)
        })
    }

    /// The first register of a numeric loop's state, if its step is the only way round.
    pub(super) fn numeric_state(&self, range: Loop) -> Option<u16> {
        let closing = self.unit().proto.prototype.code[range.last];
        (closing.opcode == Opcode::ForLoop && closing.x as usize == range.first && range.back_edges == 1)
            .then_some(closing.a)
    }
}
