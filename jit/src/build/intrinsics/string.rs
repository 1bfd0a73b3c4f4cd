//! `string`.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Seen, Tag};

use crate::build::Builder;
use crate::build::emit::at;
use crate::build::state::State;
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Reason, Var, Width};
use crate::layout;

/// The most bytes that `string.byte` loads one by one.
const MAX_BYTES: usize = 8;

impl Builder<'_> {
    pub(super) fn integer_argument(&mut self, value: Place) -> Var {
        let value = self.expect_tags(
            value,
            if self.failures() == 0 && !self.is(value, Tag::Float) { Seen::of(Tag::Integer) } else { Seen::NUMBER },
            Reason::Argument,
        );
        self.exact_integer(value)
    }

    pub(super) fn string_len(&mut self, string: Place) {
        let string = self.expect(string, Tag::String, Reason::Argument);
        let length = self.string_length(string);
        self.give(&[Place::Tagged(Tag::Integer, length)]);
    }

    /// The byte at a position that counts from 1. Gives the path on which that is outside the string, if it `may_fail`.
    fn byte_at(&mut self, may_fail: bool, string: Place, position: Var) -> (Var, State) {
        let (index, length) = (self.int_with(IntOp::Add, position, -1), self.string_length(string));
        let outside = self.check_index(may_fail, index, length);
        if let (Place::Constant(known), Some(index)) = (string, self.graph.constant(index))
            && let Some(&byte) = known.as_string().as_deref().and_then(|known| known.bytes().get(index as usize))
        {
            return (self.word(byte.into()), outside);
        }
        let string = self.bits(string);
        let data = self.load_fixed(Width::Word, at(string, layout::STRING_DATA));
        (self.load_fixed(Width::U8, at(data, 0).indexed(index, 1)), outside)
    }

    pub(super) fn string_byte(&mut self, string: Place, position: Place) {
        let (string, position) = (self.expect(string, Tag::String, Reason::Argument), self.integer_argument(position));
        if self.graph.constant(position).is_some_and(|position| position < 1) {
            return;
        }
        let may_fail = self.op().usual_result_count() != Some(1) || self.failures() > 0;
        let (byte, outside) = self.byte_at(may_fail, string, position);
        self.give(&[Place::Tagged(Tag::Integer, byte)]);
        self.resume(outside);
        self.guard_with(!Cond::Less, position, 0, Reason::Argument);
        self.give(&[]);
    }

    /// `string.byte` of a range that has always had the same few bytes.
    pub(super) fn string_bytes(&mut self, string: Place, first: Place, last: Place) {
        let Some(count @ 1..=MAX_BYTES) = self.op().usual_result_count().filter(|_| self.failures() == 0) else {
            return;
        };
        let string = self.expect(string, Tag::String, Reason::Argument);
        let [first, last] = [first, last].map(|position| self.integer_argument(position));
        let positions: Vec<Var> = (0..count as i64).map(|offset| self.int_with(IntOp::Add, first, offset)).collect();
        self.guard(Cond::Equal, positions[count - 1], last, Reason::Argument);
        let byte = |position| Place::Tagged(Tag::Integer, self.byte_at(false, string, position).0);
        let bytes: Vec<Place> = positions.into_iter().map(byte).collect();
        self.give(&bytes);
    }

    fn give_byte_string(&mut self, byte: Var) {
        let entry = self.in_context(layout::BYTE_STRINGS).indexed(byte, 8);
        let known = self.load(Width::Word, entry);
        self.runtime_if(Cond::Equal, known, 0, Helper::ByteString, &[byte]);
        let string = self.load(Width::Word, entry);
        self.give(&[Place::Tagged(Tag::String, string)]);
    }

    pub(super) fn string_char(&mut self, code: Place) {
        let code = self.integer_argument(code);
        self.guard_with(Cond::Below, code, 256, Reason::Argument);
        self.give_byte_string(code);
    }

    pub(super) fn string_sub(&mut self, string: Place, first: Place, last: Place) {
        let string = self.expect(string, Tag::String, Reason::Argument);
        let (first, last) = (self.integer_argument(first), self.integer_argument(last));
        if first == last {
            let (byte, outside) = self.byte_at(true, string, first);
            self.give_byte_string(byte);
            self.resume_cold(outside);
        }
        let string = self.bits(string);
        let part = self.runtime(Helper::Substring, &[string, first, last]);
        self.guard_with(!Cond::Equal, part, 0, Reason::Memory);
        self.give(&[Place::Tagged(Tag::String, part)]);
    }
}
