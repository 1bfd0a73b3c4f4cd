//! Where the loops and the locals of a function's outline lie in its bytecode.

use std::ops::Range;

use crate::bytecode::{Opcode, Prototype};
use crate::reload::outline::{LoopKind, LoopOutline, mix};
use crate::reload::version::{Code, Version};

/// See the module. It holds nothing of the version, which may be freed long before the last frame ends.
#[derive(Default)]
pub(in crate::reload) struct Map {
    /// The hash of the function's own code.
    pub body: u64,
    /// Whether the function only returns.
    pub is_stub: bool,
    pub(super) outlines: Vec<LoopOutline>,
    /// By outline.
    pub(super) loops: Vec<Loop>,
    /// By local of the prototype. It is empty unless a frame can move: in a loop, or in a main chunk.
    pub(super) origins: Vec<Origin>,
    /// For a main chunk, the start and the hash of each statement of the top level, by its checkpoint.
    pub(super) statements: Vec<(usize, u64)>,
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    /// Where its statement starts, or its label stands.
    pub start: usize,
    /// Where an iteration starts.
    pub header: usize,
    /// The jump back to there.
    pub edge: usize,
}

/// Where a local gets its first value.
#[derive(Clone)]
pub(super) enum Origin {
    Parameter,
    /// From the loop with this index: its state comes first, and then its variables.
    Loop {
        index: usize,
        position: u16,
    },
    /// From the statement that has these instructions.
    Statement {
        code: Range<usize>,
        hash: u64,
        is_constant: bool,
    },
    /// It is a variable to close at the top level.
    Other,
}

impl Map {
    pub(super) fn new(version: &Version, code: &Code, prototype: &Prototype) -> Self {
        let outline = &version.outline.functions[prototype.index as usize];
        let span = |statement| code.spans.get(&statement).map_or(0..0, |span| span.start as usize..span.end as usize);
        let mut map = Self { body: outline.body, ..Self::default() };
        for item in version.outline.items.iter().filter(|_| outline.parent.is_none()) {
            map.statements.resize(item.checkpoint as usize + 1, (span(item.statement).start, 0));
            let place = item.definition.as_ref().map(|definition| definition.place.keys);
            let hash = &mut map.statements[item.checkpoint as usize].1;
            *hash = mix(*hash, (item.digest.hash, place));
        }
        if outline.loops.is_empty() && map.statements.is_empty() {
            return map;
        }
        map.origins = vec![Origin::Other; prototype.locals.len()];
        let has_table = version.tree.functions[prototype.index as usize].vararg_table.is_some();
        map.origins[..usize::from(prototype.parameters) + usize::from(has_table)].fill(Origin::Parameter);
        for local in &outline.locals {
            let code = span(local.statement);
            for (index, &(hash, is_constant)) in
                locals_from(prototype, code.start + 1..code.end + 1).zip(&local.variables)
            {
                map.origins[index] = Origin::Statement { code: code.clone(), hash, is_constant };
            }
        }
        outline.loops.iter().for_each(|outline| map.add_loop(prototype, *outline, span(outline.statement)));
        map
    }

    fn add_loop(&mut self, prototype: &Prototype, outline: LoopOutline, span: Range<usize>) {
        let is_edge = |&pc: &usize| matches!(prototype.code[pc].opcode, Opcode::JumpBack | Opcode::ForLoop);
        let edge = span.clone().rev().find(is_edge).expect("a loop jumps back");
        let (header, index) = (prototype.code[edge].x as usize, self.loops.len());
        self.outlines.push(outline);
        self.loops.push(Loop { start: span.start.min(header), header, edge });
        let (step, body) = match outline.kind {
            LoopKind::Plain => return,
            LoopKind::Numeric => (edge, header),
            LoopKind::Generic => (header, header + 1),
        };
        for local in locals_from(prototype, header - 1..body + 1) {
            if let Some(position) = prototype.locals[local].register.checked_sub(prototype.code[step].a) {
                self.origins[local] = Origin::Loop { index, position };
            }
        }
    }

    /// The loops that instruction `pc` lies in, innermost first.
    pub(super) fn loops_around(&self, pc: usize) -> Vec<usize> {
        let lies_in = |&index: &usize| (self.loops[index].header..=self.loops[index].edge).contains(&pc);
        let mut around: Vec<_> = (0..self.loops.len()).filter(lies_in).collect();
        around.sort_by_key(|&index| self.loops[index].edge - self.loops[index].header);
        around
    }

    /// For a main chunk, the checkpoint of the statement that instruction `pc` lies in.
    pub(super) fn checkpoint_at(&self, pc: usize) -> Option<usize> {
        self.statements.partition_point(|statement| statement.0 <= pc).checked_sub(1)
    }
}

/// The indices of the locals whose scopes start at these instructions.
fn locals_from(prototype: &Prototype, starts: Range<usize>) -> Range<usize> {
    let first_from = |pc| prototype.locals.partition_point(|local| (local.start as usize) < pc);
    first_from(starts.start)..first_from(starts.end)
}
