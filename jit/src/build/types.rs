//! What is known of a value's type, how to learn more, and the variables that a value is made of.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Seen, Tag, Value};

use super::Builder;
use super::state::{NIL, State, constant};
use crate::ir::{Cond, Op, Reason, Rep, Test, Var};

pub(super) const ANY: Seen = Seen((1 << Tag::ALL.len()) - 1);
pub(super) const FALSY: Seen = Seen::of(Tag::Nil).with(Tag::False);
pub(super) const TRUTHY: Seen = Seen(!FALSY.0);
pub(super) const BOOLEAN: Seen = Seen::of(Tag::False).with(Tag::True);
pub(super) const NOT_NIL: Seen = Seen(!Seen::of(Tag::Nil).0);
pub(super) const NO_PAYLOAD: Seen = BOOLEAN.with(Tag::Nil);
pub(super) const COLLECTABLE: Seen = Seen(u16::MAX << Tag::FIRST_COLLECTABLE as u8);

/// A value of a known tag.
pub(super) fn tagged(tag: Tag, bits: Var) -> Place {
    match tag {
        Tag::Nil => NIL,
        Tag::False | Tag::True => constant(tag == Tag::True),
        _ => Place::Tagged(tag, bits),
    }
}

impl Builder<'_> {
    /// A place as precisely as is known on a path.
    pub(super) fn resolve_in(&self, state: &State, place: Place) -> Place {
        match place {
            Place::Dynamic(tag, bits) => match self.ranges.at(tag, state.block, &self.graph).only() {
                Some(tag) => self.resolve_in(state, tagged(tag, bits)),
                None => place,
            },
            Place::Tagged(tag @ (Tag::Integer | Tag::Float), bits) => match self.graph[bits].op {
                Op::Word(bits) | Op::Float(bits) if tag == Tag::Float => constant(f64::from_bits(bits)),
                Op::Word(bits) => constant(bits as i64),
                _ => place,
            },
            Place::Object(number) => match state.objects.get(number) {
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
            Place::Dynamic(tag, _) => self.ranges.at(tag, state.block, &self.graph),
            Place::Object(number) => Seen::of(self.origins[number as usize].tag),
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
        if tags.overlaps(seen) { tags & seen } else { tags }
    }

    /// The cheapest test that tells `wanted` from the other tags that the variable can have.
    fn tag_test(&mut self, tag: Var, wanted: Seen) -> (Test, [Var; 2]) {
        let possible = self.ranges.at(tag, self.state.block, &self.graph);
        let (yes, no) = (possible & wanted, possible & !wanted);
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
        (test, [tag, self.graph.word(operand)])
    }

    /// Carries on where a value has one of `wanted`. The other path is given if `may_fail`, and is an exit otherwise.
    pub(super) fn check_tags(&mut self, may_fail: bool, place: Place, wanted: Seen, reason: Reason) -> State {
        let tags = self.tags(place);
        match place {
            _ if tags.is_within(wanted) || self.state.is_dead => State::default(),
            Place::Dynamic(tag, _) if tags.overlaps(wanted) => {
                let (test, operands) = self.tag_test(tag, wanted);
                let other = self.check(may_fail, test, operands, reason);
                for (state, tags) in
                    [((self.state.is_dead, self.state.block), wanted), ((other.is_dead, other.block), !wanted)]
                {
                    if let (false, block) = state {
                        self.ranges.prove(tag, block, tags);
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
        let (yes, no) = (self.graph.word(Tag::True as i64), self.graph.word(Tag::False as i64));
        let tag = self.ir().select(test, operands, yes, no);
        if tag == yes || tag == no {
            return constant(tag == yes);
        }
        self.ranges.declare(tag, BOOLEAN);
        Place::Dynamic(tag, self.graph.word(0))
    }

    /// Whether a value has one of `wanted`, as a boolean.
    pub(super) fn has_tags(&mut self, place: Place, wanted: Seen) -> Place {
        match place {
            Place::Dynamic(tag, _) if self.tags(place).overlaps(wanted) && !self.tags(place).is_within(wanted) => {
                let (test, operands) = self.tag_test(tag, wanted);
                self.boolean(test, operands)
            }
            _ => constant(self.tags(place).is_within(wanted)),
        }
    }

    pub(super) fn tag(&mut self, place: Place) -> Var {
        match self.resolve(place) {
            Place::Dynamic(tag, _) => tag,
            place => self.graph.word(self.tags(place).only().unwrap_or(Tag::Nil) as i64),
        }
    }

    /// The payload in whichever kind of register it is. A virtual object is allocated.
    pub(super) fn payload(&mut self, place: Place) -> Var {
        match self.escape(place) {
            Place::Tagged(_, bits) | Place::Dynamic(_, bits) => bits,
            Place::Constant(value) => {
                self.heap.hold(value);
                self.graph.word(if value.tag() > Tag::True { value.bits() as i64 } else { 0 })
            }
            Place::Object(_) => self.graph.word(0),
        }
    }

    /// The payload as a word.
    pub(super) fn bits(&mut self, place: Place) -> Var {
        let payload = self.payload(place);
        match self.graph[payload].op {
            Op::BitsFloat => self.graph[payload].args[0],
            Op::Float(bits) => self.graph.word(bits as i64),
            _ if self.graph[payload].rep == Rep::Float => self.ir().pure(Op::FloatBits, &[payload], Rep::Word),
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
            Place::Constant(value) => self.graph.real(value.as_number().map_or(0.0, |number| number.to_float())),
            Place::Tagged(Tag::Integer, bits) => self.ir().pure(Op::IntToFloat, &[bits], Rep::Float),
            Place::Tagged(_, bits) if self.graph[bits].rep == Rep::Float => bits,
            Place::Tagged(_, bits) => self.ir().pure(Op::BitsFloat, &[bits], Rep::Float),
            Place::Dynamic(tag, bits) => self.ir().pure(Op::NumberToFloat, &[tag, bits], Rep::Float),
            Place::Object(_) => self.graph.real(0.0),
        }
    }

    /// The value that a call or a helper has just given, from its tag.
    pub(super) fn returned(&mut self, tag: Var) -> Place {
        Place::Dynamic(tag, self.add(Op::Payload, &[], Rep::Word))
    }
}
