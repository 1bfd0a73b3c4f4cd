//! The loops and the locals of a function, by which a running frame finds its place in another revision.

use super::digest::Walker;
use super::labels::Crumb;
use super::mix;
use crate::syntax::{Block, Declarations, ExpressionId, ForLoop, List, Literal, StatementId, Symbol};

/// A frame can move only between loops of one kind, since each keeps its state in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::reload) enum LoopKind {
    /// A `while`, a `repeat`, or a `goto` that jumps back.
    Plain,
    Numeric,
    Generic,
}

/// What a loop is recognised by.
#[derive(Clone, Copy, Debug)]
pub(in crate::reload) struct LoopOutline {
    pub statement: StatementId,
    pub kind: LoopKind,
    /// Whether only a jump ends it.
    pub is_endless: bool,
    /// How many loops of its function lie around it.
    pub depth: u32,
    /// The code of the function before it.
    pub before: u64,
    /// Its condition, the values of a `for`, or the name of a label.
    pub head: u64,
    pub first_statement: u64,
    pub last_statement: u64,
    pub whole: u64,
}

/// A statement that declares locals.
#[derive(Clone, Debug)]
pub(in crate::reload) struct LocalOutline {
    pub statement: StatementId,
    /// For each local, the hash of its value, and whether it is a constant: nothing assigns to it, and the value is not opaque.
    pub variables: Vec<(u64, bool)>,
}

impl Walker<'_> {
    pub(super) fn local(&mut self, statement: StatementId, declared: Declarations, values: List<ExpressionId>) {
        let (values, mut crumbs) = (&self.tree[values], declared.iter().map(Crumb::Variable));
        self.declarations(declared);
        self.add(values.len());
        let parts: Vec<_> = values.iter().map(|&value| self.part(|it| it.value(value, crumbs.next()))).collect();
        let is_open = values.last().is_some_and(|&last| self.tree[last].kind.is_multiple());
        let further = |position: usize| parts.last().filter(|_| is_open).map(|last| (mix(last.0, position), true));
        let variables = declared.iter().enumerate().map(|(position, variable)| {
            let (hash, is_opaque) = parts.get(position).copied().or_else(|| further(position)).unwrap_or_default();
            (hash, !is_opaque && !self.scopes.variables[variable.index()].is_assigned)
        });
        let local = LocalOutline { statement, variables: variables.collect() };
        self.functions[self.function.index()].locals.push(local);
    }

    /// Its closure follows each edit, so its value never counts as edited.
    pub(super) fn local_function(&mut self, statement: StatementId) {
        self.functions[self.function.index()].locals.push(LocalOutline { statement, variables: vec![(1, false)] });
    }

    /// Visits a `while` or a `repeat`, which goes on as long as the truth of `condition` is `goes_on`.
    pub(super) fn conditional_loop(
        &mut self,
        id: StatementId,
        (condition, goes_on): (ExpressionId, bool),
        body: Block,
    ) {
        let truth = self.scopes.constant(self.tree, condition).map(Literal::is_truthy);
        if truth == Some(!goes_on) {
            self.expression(condition);
            self.block(body);
        } else {
            self.any_loop(id, LoopKind::Plain, truth.is_some(), |walker| _ = walker.expression(condition), body);
        }
    }

    pub(super) fn for_loop(&mut self, id: StatementId, kind: LoopKind, parts: &ForLoop) {
        self.declarations(parts.variables);
        self.any_loop(id, kind, false, |walker| walker.values(parts.values, std::iter::empty()), parts.body);
    }

    pub(super) fn note_backward_goto(&mut self, id: StatementId, label: Symbol) {
        if self.scopes.gotos.get(&id).is_some_and(|it| self.tree[it.label].next < self.tree[id].next) {
            self.open_loop(id, LoopKind::Plain, true, self.spelling(label));
        }
    }

    fn any_loop(
        &mut self,
        id: StatementId,
        kind: LoopKind,
        is_endless: bool,
        head: impl FnOnce(&mut Self),
        body: Block,
    ) {
        let (before, (head, _)) = (self.prefix, self.part(head));
        let index = self.open_loop(id, kind, is_endless, head);
        self.loop_depth += 1;
        let mut ends = [0; 2];
        let (body, _) = self.part(|walker| ends = walker.block(body));
        self.loop_depth -= 1;
        let outline = &mut self.functions[self.function.index()].loops[index];
        [outline.first_statement, outline.last_statement] = ends;
        (outline.before, outline.whole) = (before, mix(head, body));
    }

    fn open_loop(&mut self, statement: StatementId, kind: LoopKind, is_endless: bool, head: u64) -> usize {
        let (depth, before, loops) = (self.loop_depth, self.prefix, &mut self.functions[self.function.index()].loops);
        let (first_statement, last_statement, whole) = (0, 0, head);
        loops.push(LoopOutline {
            statement,
            kind,
            is_endless,
            depth,
            before,
            head,
            first_statement,
            last_statement,
            whole,
        });
        loops.len() - 1
    }
}
