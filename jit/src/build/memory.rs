//! Loads and stores, and the facts that save repeating them.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Seen, Tag};

use super::Builder;
use super::facts::{Location, Scope};
use super::state::NIL;
use super::types::{COLLECTABLE, NO_PAYLOAD, tagged};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Address, Base, Cond, IntOp, Op, Reason, Rep, Var, Width, at};
use crate::layout;

/// Where the two parts of a value are.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub tag: Address,
    pub payload: Address,
}

impl From<Address> for Slot {
    fn from(slot: Address) -> Self {
        Self { tag: slot, payload: slot.plus(layout::SLOT_BITS) }
    }
}

impl Slot {
    /// The item under a constant key, given the origin of its array part. It may also be an offset from another key's.
    pub fn item(self, key: i32) -> Self {
        Self { tag: self.tag.plus(layout::ITEM_TAG - key), payload: self.payload.plus(key * layout::ITEM) }
    }
}

/// The width and the address of a location that is one word of an object.
fn word_at(location: Location) -> (Width, Address) {
    match location {
        Location::Fields(table, _) => (Width::Word, at(Regions::SHAPE, table, layout::FIELDS)),
        Location::Metatable(table) => (Width::Word, at(Regions::METATABLE, table, layout::METATABLE)),
        Location::Array(table) => (Width::Word, at(Regions::ARRAY, table, layout::ARRAY)),
        Location::Length(table) => (Width::U32, at(Regions::LENGTH, table, layout::LENGTH)),
        Location::Capacity(table) => (Width::I32, at(Regions::CAPACITY, table, layout::CAPACITY)),
        Location::Code(closure) => (Width::Word, at(Regions::CODE, closure, layout::CLOSURE_PROTO)),
        _ => unreachable!("{location:?} is no word"),
    }
}

impl Builder<'_> {
    pub(super) fn recall(&self, location: Location) -> Option<Place> {
        self.state.facts.get(location).map(|value| self.resolve(value))
    }

    pub(super) fn recall_word(&self, location: Location) -> Option<Var> {
        if let Place::Tagged(_, word) = self.state.facts.get(location)? { Some(word) } else { None }
    }

    pub(super) fn knows(&self, location: Location) -> bool {
        self.state.facts.get(location).is_some()
    }

    pub(super) fn learn(&mut self, location: Location, value: Place) {
        if !self.state.is_dead {
            self.state.facts.learn(location, self.resolve(value));
        }
    }

    pub(super) fn learn_word(&mut self, location: Location, word: Var) {
        self.learn(location, Place::Tagged(Tag::LightUserdata, word));
    }

    /// Notes a fact that has no value.
    pub(super) fn establish(&mut self, location: Location) {
        self.learn(location, NIL);
    }

    /// `0 - word`, which is computed again after a call.
    pub(super) fn negation(&mut self, word: Var) -> Var {
        self.recall_word(Location::Negation(word)).unwrap_or_else(|| {
            let zero = self.graph.word(0);
            let negation = self.add(Op::Int(IntOp::Sub), &[zero, word], Rep::Word);
            self.learn_word(Location::Negation(word), negation);
            negation
        })
    }

    pub(super) fn in_context(&mut self, offset: i32) -> Address {
        at(Regions::RUNTIME, self.graph.base(Base::Context), offset)
    }

    pub(super) fn load(&mut self, width: Width, address: Address) -> Var {
        let (access, args) = address.parts(width, None);
        self.add(Op::Load(access), &args, if width == Width::Float { Rep::Float } else { Rep::Word })
    }

    pub(super) fn store(&mut self, width: Width, address: Address, value: Var) {
        self.store_in(Scope::Any, width, address, value);
    }

    pub(super) fn store_in(&mut self, scope: Scope, width: Width, address: Address, value: Var) {
        let (access, args) = address.parts(width, Some(value));
        self.add_in(scope, Op::Store(access), &args, Rep::Nothing);
    }

    pub(super) fn store_constant(&mut self, width: Width, address: Address, value: i64) {
        let value = self.graph.word(value);
        self.store(width, address, value);
    }

    /// Adds to a word of memory, and gives the sum.
    pub(super) fn add_in_place(&mut self, address: Address, amount: i64) -> Var {
        let old = self.load(Width::Word, address);
        let new = self.ir().int_with(IntOp::Add, old, amount);
        self.store(Width::Word, address, new);
        new
    }

    /// Loads a word of an object, unless it is known.
    pub(super) fn load_word(&mut self, location: Location) -> Var {
        self.recall_word(location).unwrap_or_else(|| {
            let (width, address) = word_at(location);
            let word = self.load(width, address);
            self.learn_word(location, word);
            word
        })
    }

    pub(super) fn store_word(&mut self, location: Location, word: Var) {
        let (width, address) = word_at(location);
        self.store_in(Scope::Table(location.subject(), Regions::empty()), width, address, word);
        self.learn_word(location, word);
    }

    /// Loads a value. If `expected` is one tag, it is guarded to have that.
    pub(super) fn load_value(&mut self, slot: impl Into<Slot>, expected: Seen) -> Place {
        let slot = slot.into();
        let tag = self.load(Width::U8, slot.tag);
        let (only, reason) = match expected {
            Seen::NUMBER if self.expects_floats() => (Some(Tag::Float), Reason::Integers),
            _ => (expected.only(), Reason::Type),
        };
        let Some(expected) = only else {
            return Place::Dynamic(tag, self.load(Width::Word, slot.payload));
        };
        self.guard_with(Cond::Equal, tag, expected as i64, reason);
        self.load_payload(slot, expected)
    }

    /// Loads a value whose tag is known.
    pub(super) fn load_payload(&mut self, slot: Slot, tag: Tag) -> Place {
        tagged(tag, self.load(if tag == Tag::Float { Width::Float } else { Width::Word }, slot.payload))
    }

    /// Stores a value, with no write barrier, in a slot that may hold any of the `old` tags.
    pub(super) fn store_value(&mut self, scope: Scope, slot: impl Into<Slot>, value: Place, old: Seen) {
        let (slot, tags) = (slot.into(), self.tags(value));
        self.store_payload(scope, slot, value);
        if tags.only().is_none() || tags != old {
            let tag = self.tag(value);
            self.store_in(scope, Width::U8, slot.tag, tag);
        }
    }

    /// Stores the first value of a field, which has no marks yet.
    pub(super) fn store_new_field(&mut self, scope: Scope, slot: Address, value: Place) {
        self.store_payload(scope, slot.into(), value);
        // One store clears the marks too. Only the first byte of a tag that is no constant means anything.
        let tag = self.tag(value);
        let tag = self.ir().int_with(IntOp::And, tag, u8::MAX.into());
        self.store_in(scope, Width::U32, slot, tag);
    }

    fn store_payload(&mut self, scope: Scope, slot: Slot, value: Place) {
        if !self.tags(value).is_within(NO_PAYLOAD) {
            let payload = self.payload(value);
            let width = if self.graph[payload].rep == Rep::Float { Width::Float } else { Width::Word };
            self.store_in(scope, width, slot.payload, payload);
        }
    }

    /// The byte that is not 0 if a store in an object needs the write barrier.
    pub(super) fn load_guard(&mut self, object: Var) -> Var {
        self.load(Width::U8, at(Regions::AGE | Regions::RUNTIME, object, layout::GUARD))
    }

    /// The write barrier, after `value` was stored in an object.
    pub(super) fn barrier(&mut self, owner: Var, owner_tag: Tag, value: Place) {
        if self.tags(value).overlaps(COLLECTABLE) && !self.knows(Location::Young(owner)) {
            let [tag, bits] = self.words(value);
            let owner_tag = self.graph.word(owner_tag as i64);
            let guard = self.load_guard(owner);
            self.runtime_if(!Cond::Equal, guard, 0, Helper::Barrier, &[owner_tag, owner, tag, bits]);
        }
    }
}
