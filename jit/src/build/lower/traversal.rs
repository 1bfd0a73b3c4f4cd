//! The step of a generic `for` loop that has a [`Cursor`]. The usual cases restate `Objects::advance`, and the rest call it.

use perilune_vm::compiled::Place;
use perilune_vm::object::{LoopPath, Seen, Table, Tag};
use perilune_vm::runtime::Cursor;

use super::generic_for::{enter_body, expected_item, leave_loop};
use super::items;
use crate::build::memory::Slot;
use crate::build::state::{State, Values};
use crate::build::types::NOT_NIL;
use crate::build::{Builder, Effort};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Base, Cond, IntOp, Var, Width, at, fixed};
use crate::layout;

const WORD: i32 = size_of::<u64>() as i32;

pub(super) fn step(builder: &mut Builder) {
    let (feedback, a) = (builder.op().generic_loop(), builder.instruction().a);
    if builder.state.is_dead {
        return;
    }
    let (table, cursor) = (builder.bits(builder.get(a + 1)), builder.bits(builder.get(a + 3)));
    if feedback.took(LoopPath::ARRAY) {
        let (entry, others) = items::next_item(builder, table, cursor, expected_item(builder));
        let cursor = builder.bits(entry[0]);
        enter(builder, cursor, entry);
        builder.join(others);
    }
    if !feedback.key_tags().is_empty() && builder.request.effort == Effort::Thorough {
        step_past_array(builder, table, cursor);
    }
    let slots = builder.graph.base(Base::Outgoing(0));
    builder.graph.outgoing_slots = builder.graph.outgoing_slots.max(2);
    let cursor = builder.runtime(Helper::Advance, &[table, cursor, slots]);
    let done = builder.branch_with(!Cond::Equal, cursor, -1);
    leave_loop(builder, done);
    let key = load_key(builder, at(Regions::RUNTIME, slots, 0).into());
    let value = builder.load_value(at(Regions::RUNTIME, slots, layout::SLOT), Seen::default());
    count_passed_holes(builder, table);
    enter(builder, cursor, [key, value]);
}

/// It comes after the step's guards, since the interpreter takes the step again if one fails.
fn count_passed_holes(builder: &mut Builder, table: Var) {
    let passed = builder.in_context(layout::PASSED_HOLES);
    let passed = builder.load(Width::Word, passed);
    let none = builder.branch_with(!Cond::Equal, passed, 0);
    builder.mark_cold();
    builder.runtime(Helper::CountHoles, &[table]);
    builder.join(vec![none]);
}

fn enter(builder: &mut Builder, cursor: Var, entry: [Place; 2]) {
    builder.set(builder.instruction().a + 3, Place::Tagged(Tag::Integer, cursor));
    enter_body(builder, Values::of(&entry));
}

fn load_key(builder: &mut Builder, slot: Slot) -> Place {
    let key = builder.load_value(slot, builder.trusted(builder.op().generic_loop().key_tags()));
    if let Place::Dynamic(tag, _) = key {
        builder.ranges.declare(tag, NOT_NIL);
    }
    key
}

/// Ends the outcomes in which the cursor is at its end, or at a field or an entry that has a value. The others are left on the
/// current path.
fn step_past_array(builder: &mut Builder, table: Var, cursor: Var) {
    const MASK: i64 = (1 << Cursor::INDEX_BITS) - 1;
    let place = builder.ir().int_with(IntOp::Sub, cursor, Cursor::FIELDS as i64);
    let rest = builder.ir().int_with(IntOp::Shr, place, Cursor::INDEX_BITS.into());
    let mut others = vec![builder.branch_with(Cond::BelowEqual, rest, 2 * MASK + 1)];
    let [index, end] = [cursor, rest].map(|bits| builder.ir().int_with(IntOp::And, bits, MASK));
    let done = builder.branch(Cond::Below, index, end);
    leave_loop(builder, done);
    let in_fields = builder.branch(!Cond::Equal, rest, end);
    others.extend(take_entry(builder, table, cursor, index));
    builder.resume(in_fields);
    if builder.op().generic_loop().key_tags().contains(Tag::String) {
        others.extend(take_field(builder, table, cursor, index));
    }
    builder.join(others);
}

fn take_entry(builder: &mut Builder, table: Var, cursor: Var, index: Var) -> [State; 4] {
    let mut hidden = State::default();
    let key_tags = builder.trusted(builder.op().generic_loop().key_tags());
    if !matches!(key_tags.only(), Some(Tag::String | Tag::Integer)) {
        // Only the vm knows which weak keys are dead.
        let flag = builder.in_context(layout::HIDES_KEYS);
        let flag = builder.load(Width::U8, flag);
        hidden = builder.branch_with(Cond::Equal, flag, 0);
    }
    let hash = builder.load(Width::Word, at(Regions::HASH, table, layout::HASH));
    let no_part = builder.branch_with(!Cond::Equal, hash, 0);
    let [first, used] =
        [layout::HASH_ITEMS, layout::HASH_USED].map(|offset| builder.load(Width::U32, at(Regions::HASH, hash, offset)));
    let index = builder.ir().int(IntOp::Add, index, first);
    let outside = builder.branch(Cond::Below, index, used);
    let words = builder.ir().int_with(IntOp::Mul, index, (layout::ENTRY / WORD).into());
    let entry = at(Regions::TABLE, hash, layout::HASH_ENTRIES).indexed(words, WORD as u8);
    let value = builder.load_value(entry, Seen::default());
    let removed = builder.branch_on_tags(value, NOT_NIL);
    let key =
        load_key(builder, Slot { tag: entry.plus(layout::ENTRY_KEY_TAG), payload: entry.plus(layout::ENTRY_KEY) });
    let cursor = builder.ir().int_with(IntOp::Add, cursor, 1);
    enter(builder, cursor, [key, value]);
    [hidden, no_part, outside, removed]
}

fn take_field(builder: &mut Builder, table: Var, cursor: Var, index: Var) -> [State; 3] {
    let [shape, count, keys] =
        [layout::RECENT_SHAPE, layout::RECENT_KEY_COUNT, layout::RECENT_KEYS].map(|offset| builder.in_context(offset));
    let word = builder.load(Width::U32, at(Regions::SHAPE, table, layout::SHAPE));
    let shapes =
        [builder.ir().int_with(IntOp::And, word, (Table::OWNS_FIELDS - 1).into()), builder.load(Width::U32, shape)];
    let unlisted = builder.branch(Cond::Equal, shapes[0], shapes[1]);
    let count = builder.load(Width::U32, count);
    let outside = builder.branch(Cond::Below, index, count);
    let (fields, words) = (
        builder.load(Width::Word, at(Regions::SHAPE, table, layout::FIELDS)),
        builder.ir().int_with(IntOp::Mul, index, (layout::SLOT / WORD).into()),
    );
    let value = builder.load_value(at(Regions::FIELD, fields, 0).indexed(words, WORD as u8), Seen::default());
    let removed = builder.branch_on_tags(value, NOT_NIL);
    let keys = builder.load(Width::Word, keys);
    let key = builder.load(Width::Word, fixed(keys, 0).indexed(index, WORD as u8));
    let cursor = builder.ir().int_with(IntOp::Add, cursor, 1);
    enter(builder, cursor, [Place::Tagged(Tag::String, key), value]);
    [unlisted, outside, removed]
}
