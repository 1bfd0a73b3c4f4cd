//! What is known of a value's type, how to learn more, and the variables that a value is made of.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Seen, Tag, Value};

use super::Builder;
use super::emit::Address;
use super::state::{NIL, State, constant};
use crate::helpers::Helper;
use crate::ir::{BlockId, Cond, Op, Reason, Rep, Test, Var, Width};
use crate::layout;

pub(super) const ANY: Seen = Seen((1 << Tag::ALL.len()) - 1);
pub(super) const FALSY: Seen = Seen::of(Tag::Nil).with(Tag::False);
pub(super) const TRUTHY: Seen = Seen(!FALSY.0);
pub(super) const BOOLEAN: Seen = Seen::of(Tag::False).with(Tag::True);
pub(super) const NOT_NIL: Seen = Seen(!Seen::of(Tag::Nil).0);
pub(super) const NO_PAYLOAD: Seen = BOOLEAN.with(Tag::Nil);
pub(super) const COLLECTABLE: Seen = Seen(u16::MAX << Tag::FIRST_COLLECTABLE as u8);

pub(super) fn overlap(left: Seen, right: Seen) -> bool {
    left.0 & right.0 != 0
}

/// A value of a known tag.
pub(super) fn tagged(tag: Tag, bits: Var) -> Place {
    match tag {
        Tag::Nil => NIL,
        Tag::False | Tag::True => constant(tag == Tag::True),
        _ => Place::Tagged(tag, bits),
    }
}

impl Builder<'_> {
    fn tags_of_variable(&self, tag: Var, block: BlockId) -> Seen {
        if !self.graph[tag].is_refined {
            return self.graph[tag].tags;
        }
        let proofs = self.refinements.get(&tag).into_iter().flatten();
        let holding = proofs.filter(|proof| self.graph.dominates(proof.0, block));
        Seen(holding.fold(self.graph[tag].tags.0, |tags, proof| tags & proof.1.0))
    }

    /// A place as precisely as is known on a path.
    pub(super) fn resolve_in(&self, state: &State, place: Place) -> Place {
        match place {
            Place::Dynamic(tag, bits) => match self.tags_of_variable(tag, state.block).only() {
                Some(tag) => self.resolve_in(state, tagged(tag, bits)),
                None => place,
            },
            Place::Tagged(tag @ (Tag::Integer | Tag::Float), bits) => match self.graph[bits].op {
                Op::Word(bits) | Op::Float(bits) if tag == Tag::Float => constant(f64::from_bits(bits)),
                Op::Word(bits) => constant(bits as i64),
                _ => place,
            },
            Place::Object(number) => match state.object(number) {
                Some(&VirtualObject::Real(real)) => real,
                _ => place,
            },
            _ => place,
        }
    }

    pub(super) fn resolve(&self, place: Place) -> Place {
        self.resolve_in(&self.state, place)
    }

    /// The tags that a value may have on a path.
    pub(super) fn tags_in(&self, state: &State, place: Place) -> Seen {
        match place {
            Place::Constant(value) => Seen::of(value.tag()),
            Place::Tagged(tag, _) => Seen::of(tag),
            Place::Dynamic(tag, _) => self.tags_of_variable(tag, state.block),
            Place::Object(number) => Seen::of(self.objects[number as usize].tag),
        }
    }

    pub(super) fn tags(&self, place: Place) -> Seen {
        self.tags_in(&self.state, place)
    }

    pub(super) fn is(&self, place: Place, tag: Tag) -> bool {
        self.tags(place) == Seen::of(tag)
    }

    /// The tags that a value is expected to have: those of the feedback that it can have, or all that it can.
    pub(super) fn likely_tags(&self, place: Place, seen: Seen) -> Seen {
        let tags = self.tags(place);
        if overlap(tags, seen) { Seen(tags.0 & seen.0) } else { tags }
    }

    /// The cheapest test that tells `wanted` from the other tags that the variable can have.
    fn tag_test(&mut self, tag: Var, wanted: Seen) -> (Test, [Var; 2]) {
        let possible = self.tags_of_variable(tag, self.state.block);
        let (yes, no) = (Seen(possible.0 & wanted.0), Seen(possible.0 & !wanted.0));
        if possible.is_within(BOOLEAN)
            && let Op::Select(test) = self.graph[tag].op
        {
            // A comparison that was made into a boolean.
            let args = &self.graph[tag].args;
            let first = self.graph.constant(args[2]).and_then(|first| Tag::ALL.get(first as usize));
            if let Some(&first) = first.filter(|_| self.graph.constant(args[3]).is_some()) {
                return (if yes.contains(first) { test } else { !test }, [args[0], args[1]]);
            }
        }
        let (test, operand) = match (yes.only(), no.only()) {
            (Some(only), _) => (Cond::Equal.into(), only as i64),
            (_, Some(only)) => (!Cond::Equal, only as i64),
            _ if yes.0.ilog2() < no.0.trailing_zeros() => (Cond::BelowEqual.into(), yes.0.ilog2().into()),
            _ if no.0.ilog2() < yes.0.trailing_zeros() => (!Cond::BelowEqual, no.0.ilog2().into()),
            _ => (Cond::Among.into(), yes.0.into()),
        };
        (test, [tag, self.word(operand)])
    }

    fn refine(&mut self, tag: Var, block: BlockId, tags: Seen) {
        self.graph[tag].is_refined = true;
        self.refinements.entry(tag).or_default().push((block, tags));
    }

    /// Carries on where a value has one of `wanted`. The other path is given if `may_fail`, and is an exit otherwise.
    pub(super) fn check_tags(&mut self, may_fail: bool, place: Place, wanted: Seen, reason: Reason) -> State {
        let tags = self.tags(place);
        match place {
            _ if tags.is_within(wanted) || self.state.is_dead => State::default(),
            Place::Dynamic(tag, _) if overlap(tags, wanted) => {
                let (test, operands) = self.tag_test(tag, wanted);
                let other = self.check(may_fail, test, operands, reason);
                for (state, tags) in
                    [((self.state.is_dead, self.state.block), wanted), ((other.is_dead, other.block), Seen(!wanted.0))]
                {
                    if let (false, block) = state {
                        self.refine(tag, block, tags);
                    }
                }
                other
            }
            _ if may_fail => self.suspend(),
            _ => {
                self.exit(reason);
                State::default()
            }
        }
    }

    pub(super) fn branch_on_tags(&mut self, place: Place, wanted: Seen) -> State {
        self.check_tags(true, place, wanted, Reason::Type)
    }

    pub(super) fn branch_on_tag(&mut self, place: Place, tag: Tag) -> State {
        self.branch_on_tags(place, Seen::of(tag))
    }

    pub(super) fn expect_tags(&mut self, place: Place, wanted: Seen, reason: Reason) -> Place {
        self.check_tags(false, place, wanted, reason);
        self.resolve(place)
    }

    pub(super) fn expect(&mut self, place: Place, tag: Tag, reason: Reason) -> Place {
        self.expect_tags(place, Seen::of(tag), reason)
    }

    /// Guards that a value is this very one.
    pub(super) fn expect_constant(&mut self, place: Place, value: Value, reason: Reason) -> Place {
        let place = self.expect(place, value.tag(), reason);
        if value.tag() > Tag::True {
            let (bits, expected) = (self.bits(place), self.bits(constant(value)));
            self.guard(Cond::Equal, bits, expected, reason);
        }
        constant(value)
    }

    /// `true` or `false`, by a test.
    pub(super) fn boolean(&mut self, test: impl Into<Test>, operands: [Var; 2]) -> Place {
        let (yes, no) = (self.word(Tag::True as i64), self.word(Tag::False as i64));
        let tag = self.select(test, operands, yes, no);
        if tag == yes || tag == no {
            return constant(tag == yes);
        }
        self.limit_tags(tag, BOOLEAN);
        Place::Dynamic(tag, self.word(0))
    }

    /// Whether a value has one of `wanted`, as a boolean.
    pub(super) fn has_tags(&mut self, place: Place, wanted: Seen) -> Place {
        match place {
            Place::Dynamic(tag, _) if overlap(self.tags(place), wanted) && !self.tags(place).is_within(wanted) => {
                let (test, operands) = self.tag_test(tag, wanted);
                self.boolean(test, operands)
            }
            _ => constant(self.tags(place).is_within(wanted)),
        }
    }

    pub(super) fn tag(&mut self, place: Place) -> Var {
        match self.resolve(place) {
            Place::Dynamic(tag, _) => tag,
            place => self.word(self.tags(place).only().unwrap_or(Tag::Nil) as i64),
        }
    }

    /// The payload in whichever kind of register it is. A virtual object is allocated.
    pub(super) fn payload(&mut self, place: Place) -> Var {
        match self.escape(place) {
            Place::Tagged(_, bits) | Place::Dynamic(_, bits) => bits,
            Place::Constant(value) => {
                if value.is_collectable() && self.held.insert(value.bits()) {
                    self.built.objects.push(value);
                }
                self.word(if value.tag() > Tag::True { value.bits() as i64 } else { 0 })
            }
            Place::Object(_) => self.word(0),
        }
    }

    /// The payload as a word.
    pub(super) fn bits(&mut self, place: Place) -> Var {
        let payload = self.payload(place);
        match self.graph[payload].op {
            Op::BitsFloat => self.graph[payload].args[0],
            Op::Float(bits) => self.word(bits as i64),
            _ if self.graph[payload].rep == Rep::Float => self.pure(Op::FloatBits, &[payload], Rep::Word),
            _ => payload,
        }
    }

    /// The tag and the payload, as a helper takes them.
    pub(super) fn words(&mut self, place: Place) -> [Var; 2] {
        [self.tag(place), self.bits(place)]
    }

    /// The payload of a value that must have this tag.
    pub(super) fn unbox(&mut self, place: Place, tag: Tag, reason: Reason) -> Var {
        let place = self.expect(place, tag, reason);
        self.bits(place)
    }

    /// A value that is known to be a number, as a float.
    pub(super) fn float(&mut self, place: Place) -> Var {
        match self.resolve(place) {
            Place::Constant(value) => self.real(value.as_number().map_or(0.0, |number| number.to_float())),
            Place::Tagged(Tag::Integer, bits) => self.pure(Op::IntToFloat, &[bits], Rep::Float),
            Place::Tagged(_, bits) if self.graph[bits].rep == Rep::Float => bits,
            Place::Tagged(_, bits) => self.pure(Op::BitsFloat, &[bits], Rep::Float),
            Place::Dynamic(tag, bits) => self.pure(Op::NumberToFloat, &[tag, bits], Rep::Float),
            Place::Object(_) => self.real(0.0),
        }
    }

    /// The value that a call or a helper has just given, from its tag.
    pub(super) fn returned(&mut self, tag: Var) -> Place {
        Place::Dynamic(tag, self.add(Op::Payload, &[], Rep::Word))
    }

    /// Loads a value. If `expected` is one tag, it is guarded to have that.
    pub(super) fn load_value(&mut self, slot: Address, expected: Seen) -> Place {
        let tag = self.load(Width::U8, slot);
        let Some(expected) = expected.only() else {
            return Place::Dynamic(tag, self.load(Width::Word, slot.plus(layout::SLOT_BITS)));
        };
        self.guard_with(Cond::Equal, tag, expected as i64, Reason::Type);
        let width = if expected == Tag::Float { Width::Float } else { Width::Word };
        tagged(expected, self.load(width, slot.plus(layout::SLOT_BITS)))
    }

    /// Stores a value, with no write barrier, in a slot that may hold any of the `old` tags.
    pub(super) fn store_value(&mut self, slot: Address, value: Place, old: Seen) {
        let tags = self.tags(value);
        if !tags.is_within(NO_PAYLOAD) {
            let payload = self.payload(value);
            let width = if self.graph[payload].rep == Rep::Float { Width::Float } else { Width::Word };
            self.store(width, slot.plus(layout::SLOT_BITS), payload);
        }
        if tags.only().is_none() || tags != old {
            let tag = self.tag(value);
            self.store(Width::U8, slot, tag);
        }
    }

    /// The write barrier, after `value` was stored in an object.
    pub(super) fn barrier(&mut self, owner: Var, owner_tag: Tag, value: Place) {
        if overlap(self.tags(value), COLLECTABLE) && !self.is_young(owner) {
            let [tag, bits] = self.words(value);
            let owner_tag = self.word(owner_tag as i64);
            let guard = self.load(Width::U8, super::emit::at(owner, layout::GUARD));
            self.runtime_if(!Cond::Equal, guard, 0, Helper::Barrier, &[owner_tag, owner, tag, bits]);
        }
    }
}
