//! `#`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag, path};

use super::Builder;
use super::emit::at;
use super::facts::Alias;
use super::state::constant;
use crate::ir::{Op, Reason, Rep, Var, Width};
use crate::layout;

/// The detail of the fact that a table's array part does not end in nil.
pub(super) const BORDER: u32 = u32::MAX;

impl Builder<'_> {
    pub(super) fn length(&mut self, object: Place) {
        let op = self.op();
        if let Some(items) = self.virtual_items(object, Event::Len) {
            let (count, last) = (items.len() as i64, items.last().copied());
            if last.is_none_or(|last| !self.tags(last).contains(Tag::Nil)) {
                return self.finish(constant(count));
            }
        }
        let tags = self.likely_tags(object, op.seen.get());
        let is_simple = tags.is_within(Seen::of(Tag::String).with(Tag::Table)) && !op.took(path::META);
        if self.lacks_feedback(!op.seen.get().is_empty() || self.is(object, Tag::String)) || !is_simple {
            return self.finish_generically(&[object]);
        }
        let object = self.expect_tags(object, tags, Reason::Type);
        let tables = self.branch_on_tag(object, Tag::String);
        let length = self.string_length(object);
        self.finish(Place::Tagged(Tag::Integer, length));
        self.resume(tables);
        self.expect_lacking(self.resolve(object), Event::Len);
        let table = self.bits(object);
        let border = self.border(table);
        self.finish(Place::Tagged(Tag::Integer, border));
    }

    pub(super) fn string_length(&mut self, string: Place) -> Var {
        if let Place::Constant(value) = string {
            return self.word(value.as_string().map_or(0, |string| string.length.into()));
        }
        let string = self.bits(string);
        self.load_fixed(Width::U32, at(string, layout::STRING_LENGTH))
    }

    /// `#table` without metamethods, which is then the length of its array part.
    pub(super) fn border(&mut self, table: Var) -> Var {
        let is_trimmed = |builder: &Self, length: Var| {
            let (index, more) = builder.split_sum(length);
            let last = builder.recall(Alias::Item, table, index.0).filter(|_| more == 1);
            last.is_some_and(|last| !builder.tags(last).contains(Tag::Nil))
        };
        if let Some(known) = self.recall(Alias::Item, table, BORDER) {
            let known = self.bits(known);
            if self.recall(Alias::Array, table, layout::LENGTH as u32) == Some(Place::Tagged(Tag::LightUserdata, known))
            {
                return known;
            }
        }
        if let Some(length) = self.recall(Alias::Array, table, layout::LENGTH as u32).map(|length| self.bits(length))
            && is_trimmed(self, length)
        {
            return length;
        }
        let border = self.add(Op::Border, &[table], Rep::Word);
        self.forget_lengths();
        self.state.facts.retain(|fact| !(fact.alias == Alias::Array && fact.detail == layout::CAPACITY as u32));
        self.learn_word(Alias::Array, table, layout::LENGTH, border);
        self.learn(Alias::Item, table, BORDER, Place::Tagged(Tag::LightUserdata, border));
        border
    }
}
