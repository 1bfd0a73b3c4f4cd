//! Matches the gotos of one function with its labels.
//!
//! Time is counted in jumps seen. A waiting goto belongs to a block if it is no older than the block, and it would
//! skip a variable's declaration if it is older than the variable.

use foldhash::HashMap;

use super::Destination;
use crate::compiler::{Checked, Fault};
use crate::syntax::{Offset, StatementId, StatementKind, Symbol, Tree};

pub(super) type Time = u32;

#[derive(Default)]
pub(super) struct Labels {
    pub now: Time,
    visible: HashMap<Symbol, Destination>,
    /// The keys of `visible`, innermost last.
    order: Vec<Symbol>,
    /// Forward gotos, oldest first.
    waiting: HashMap<Symbol, Vec<(Time, StatementId)>>,
    first_stray_break: Option<(Time, StatementId)>,
}

/// The state of [`Labels`] at the start of a block.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    time: Time,
    visible: usize,
}

pub(super) fn is_label(tree: &Tree, id: StatementId) -> bool {
    matches!(tree[id].kind, StatementKind::Label(_))
}

pub(super) fn spelling(tree: &Tree, name: Symbol) -> String {
    String::from_utf8_lossy(&tree.symbols[name]).into_owned()
}

impl Labels {
    pub fn enter_block(&self) -> Mark {
        Mark { time: self.now, visible: self.order.len() }
    }

    pub fn leave_block(&mut self, mark: Mark) {
        while self.order.len() > mark.visible
            && let Some(name) = self.order.pop()
        {
            self.visible.remove(&name);
        }
    }

    /// Gives the destination of a backward goto. A forward one waits for its label.
    pub fn goto(&mut self, name: Symbol, goto: StatementId) -> Option<Destination> {
        let destination = self.visible.get(&name).copied();
        if destination.is_none() {
            self.waiting.entry(name).or_default().push((self.now, goto));
            self.now += 1;
        }
        destination
    }

    pub fn stray_break(&mut self, statement: StatementId) {
        self.first_stray_break.get_or_insert((self.now, statement));
        self.now += 1;
    }

    /// Makes a label visible, or gives the one that already has its name.
    pub fn define(&mut self, name: Symbol, destination: Destination) -> Result<(), StatementId> {
        self.order.push(name);
        self.visible.insert(name, destination).map_or(Ok(()), |earlier| Err(earlier.label))
    }

    /// Removes the gotos of the current block that wait for `name`.
    pub fn take_waiting(&mut self, name: Symbol, block: Mark) -> Vec<(Time, StatementId)> {
        let Some(gotos) = self.waiting.get_mut(&name) else { return Vec::new() };
        gotos.split_off(gotos.partition_point(|&(time, _)| time < block.time))
    }

    /// Reports the first jump that found nowhere to go.
    pub fn finish(self, tree: &Tree, end: Offset) -> Checked {
        if self.now == 0 {
            return Ok(());
        }
        let stray = self.waiting.into_values().flatten().chain(self.first_stray_break).min_by_key(|&(time, _)| time);
        let Some((_, jump)) = stray else { return Ok(()) };
        let line = tree[jump].line;
        let message = match tree[jump].kind {
            StatementKind::Goto(name) => {
                format!("no visible label '{}' for <goto> at line {line}", spelling(tree, name))
            }
            _ => format!("break outside loop at line {line}"),
        };
        Err(Fault::rule(message, end))
    }
}
