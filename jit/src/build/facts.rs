//! What is known of the heap on one path: shapes that were checked, and values that were loaded or stored.
//!
//! A store ends the facts of its [`Alias`], and a call ends them all.

use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::{LuaStr, ShapeId, Tag};

use super::Builder;
use super::emit::at;
use super::state::NIL;
use crate::ir::{Var, Width};

const MAX_FACTS: usize = 64;

/// A part of the heap that one kind of store can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alias {
    /// That a table has this shape, and where its fields then are.
    Layout(ShapeId),
    Metatable,
    Field(Gc<LuaStr>),
    /// Where a table's array part is, and how long.
    Array,
    Item,
    /// Where a key's entry is.
    Hash,
    Cell,
    /// A closure's prototype, which its first call after a reload replaces.
    Code,
    /// That an object was allocated since the collector last ran.
    Young,
    /// That no code takes a part of an object for a constant.
    Unobserved,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fact {
    pub object: Var,
    pub alias: Alias,
    /// Tells facts of one object and alias apart: an offset, or the variable of a key.
    pub detail: u32,
    pub value: Place,
}

impl Builder<'_> {
    pub(super) fn recall(&self, alias: Alias, object: Var, detail: u32) -> Option<Place> {
        let is_it = |fact: &&Fact| fact.object == object && fact.detail == detail && fact.alias == alias;
        self.state.facts.iter().find(is_it).map(|fact| self.resolve(fact.value))
    }

    pub(super) fn learn(&mut self, alias: Alias, object: Var, detail: u32, value: Place) {
        if self.state.is_dead {
            return;
        }
        let value = self.resolve(value);
        let facts = &mut self.state.facts;
        facts.retain(|fact| !(fact.object == object && fact.detail == detail && fact.alias == alias));
        if facts.len() == MAX_FACTS {
            facts.remove(0);
        }
        facts.push(Fact { alias, object, detail, value });
    }

    pub(super) fn forget(&mut self, alias: Alias) {
        self.state.facts.retain(|fact| fact.alias != alias);
    }

    /// Ends the facts of `alias`, after a store to `object`, except for objects that cannot be that one.
    pub(super) fn forget_aliases_of(&mut self, alias: Alias, object: Var) {
        let graph = &self.graph;
        let is_other = |other: Var| {
            let is_fresh = |var: Var| matches!(graph[var].op, crate::ir::Op::Allocate(_));
            let is_constant = |var: Var| graph[var].op.is_immediate();
            other != object && (is_fresh(other) || is_constant(other)) && (is_fresh(object) || is_constant(object))
        };
        self.state.facts.retain(|fact| fact.alias != alias || is_other(fact.object));
    }

    /// Ends the facts that a store under any key can change.
    pub(super) fn forget_tables(&mut self) {
        self.state.facts.retain(|fact| {
            matches!(fact.alias, Alias::Metatable | Alias::Cell | Alias::Code | Alias::Young | Alias::Unobserved)
        });
    }

    /// Loads a word of an object, unless it is known.
    pub(super) fn load_word(&mut self, alias: Alias, width: Width, object: Var, offset: i32) -> Var {
        if let Some(known) = self.recall(alias, object, offset as u32) {
            return self.bits(known);
        }
        let word = self.load(width, at(object, offset));
        self.learn_word(alias, object, offset, word);
        word
    }

    pub(super) fn learn_word(&mut self, alias: Alias, object: Var, offset: i32, word: Var) {
        self.learn(alias, object, offset as u32, Place::Tagged(Tag::LightUserdata, word));
    }

    pub(super) fn known_shape(&self, table: Var) -> Option<ShapeId> {
        self.state.facts.iter().find_map(|fact| match fact.alias {
            Alias::Layout(shape) if fact.object == table && fact.detail == 0 => Some(shape),
            _ => None,
        })
    }

    pub(super) fn learn_shape(&mut self, table: Var, shape: ShapeId) {
        self.learn(Alias::Layout(shape), table, 0, NIL);
    }

    pub(super) fn is_young(&self, object: Var) -> bool {
        self.recall(Alias::Young, object, 0).is_some()
    }
}
