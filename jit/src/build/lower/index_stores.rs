//! Stores with computed keys.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Entry, Event, IndexFeedback, IndexPath, Seen, Tag};

use super::{field_stores, fields, generic, items, keys, metamethods, shapes, variables};
use crate::build::Builder;
use crate::build::allocate::MAX_VIRTUAL_SLOTS;
use crate::build::facts::{Location, Scope};
use crate::build::state::{NIL, State};
use crate::build::types::{ANY, NOT_NIL};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Address, Base, Cond, IntOp, Reason, Var, Width, at};
use crate::layout;

pub(super) fn set(builder: &mut Builder, object: Place, key: Place, value: Place) {
    let (feedback, tags) = (builder.op().index(), builder.tags(value));
    if let Place::Constant(known) = key
        && let Some(index) = known.as_integer().map(|key| key.wrapping_sub(1) as usize)
        && let Some(items) = items::virtual_items(builder, object, Event::NewIndex)
        && (index < items.len() || index == items.len() && index < MAX_VIRTUAL_SLOTS && !tags.contains(Tag::Nil))
    {
        items.resize(items.len().max(index + 1), NIL);
        items[index] = value;
        return builder.next();
    }
    if builder.lacks_feedback(feedback.has_run()) || feedback.took(IndexPath::NO_TABLE) {
        if metamethods::receiver_tag(builder) == Tag::Userdata {
            metamethods::call(builder, object, Event::NewIndex, &[object, key, value], |builder, _| builder.next());
        }
        return leave_to_vm(builder, [object, key, value]);
    }
    let place = builder.expect(object, Tag::Table, Reason::Type);
    if feedback.took(IndexPath::METAMETHOD) {
        let (table, value) = (builder.bits(place), builder.escape(value));
        replace_value(builder, table, key, value);
        call_new_index(builder, place, key, value);
        return leave_to_vm(builder, [object, key, value]);
    }
    if replace_field(builder, place, key, value) {
        return leave_to_vm(builder, [object, key, value]);
    }
    let (original, key) = (key, keys::expect_key(builder, key));
    let (table, value) = (builder.bits(place), builder.escape(value));
    if feedback.took(IndexPath::ARRAY | IndexPath::PAST_END) && builder.tags(key).contains(Tag::Integer) {
        let mut others = vec![builder.branch_on_tag(key, Tag::Integer)];
        let integer = builder.bits(key);
        others.extend(set_item(builder, place, integer, value));
        builder.join(others);
        if !feedback.took(IndexPath::HASH) || feedback.took(IndexPath::ARRAY) && !feedback.took(IndexPath::INSERTED) {
            items::mark_cold_unless_full(builder);
        }
    } else if builder.is(key, Tag::Integer)
        && feedback.took(IndexPath::REPLACED)
        && builder.may_speculate(Reason::Bounds)
    {
        let (integer, length) = (builder.bits(key), builder.load_word(Location::Length(table)));
        builder.guard(!Cond::BelowEqual, integer, length, Reason::Bounds);
    }
    if feedback.took(IndexPath::REPLACED | IndexPath::REVIVED) && !builder.state.is_dead {
        replace_value(builder, table, key, value);
        // The helper would end what is known of every list.
        let only_replaces = !feedback.took(IndexPath::INSERTED | IndexPath::PAST_END) && builder.is(key, Tag::Integer);
        if only_replaces && builder.may_speculate(Reason::Absent) {
            return builder.exit(Reason::Absent);
        }
    }
    let may_fail = !builder.may_speculate(Reason::Memory);
    let refused = [try_copy_field(builder, may_fail, table, key, value), try_set(builder, may_fail, table, key, value)];
    builder.next();
    builder.join(refused.into());
    builder.mark_cold();
    leave_to_vm(builder, [object, original, value]);
}

/// The state of the loop whose key the current store has, if it is an [`IndexPath::COPY`].
fn source(builder: &Builder) -> Option<Place> {
    let is_copy = builder.op().index().took(IndexPath::COPY);
    is_copy.then(|| builder.get(builder.instruction().c - IndexFeedback::SOURCE_DISTANCE))
}

fn leave_to_vm(builder: &mut Builder, operands: [Place; 3]) {
    let operands: Vec<Place> = operands.into_iter().chain(source(builder)).collect();
    generic::store(builder, &operands);
}

/// Ends the current store where it copies a field of a record. Gives the path on which that was refused, if it `may_fail`.
fn try_copy_field(builder: &mut Builder, may_fail: bool, table: Var, key: Place, value: Place) -> State {
    let Some(source) = source(builder) else { return State::default() };
    // The paths meet again, so it is allocated before they part.
    let source = builder.escape(source);
    let mut others = vec![builder.branch_on_tag(key, Tag::String), builder.branch_on_tag(source, Tag::Table)];
    let source = builder.bits(source);
    let hash = builder.load(Width::Word, at(Regions::HASH, source, layout::HASH));
    others.push(builder.branch_with(Cond::Equal, hash, 0));
    let args = [[table, builder.bits(key)], builder.words(value)].concat();
    let operands =
        [builder.runtime_in(Scope::Table(table, Regions::empty()), Helper::TrySetField, &args), builder.graph.word(0)];
    let refused = builder.check(may_fail, !Cond::Equal, operands, Reason::Memory);
    builder.next();
    builder.join(others);
    refused
}

/// Builds the current store if its key is a constant that names a field, and says whether it is. The current path goes on
/// where the vm has to store.
fn replace_field(builder: &mut Builder, table: Place, key: Place, value: Place) -> bool {
    let is_likely = !builder.op().index().took(IndexPath::INSERTED) && builder.may_speculate(Reason::Absent);
    let is_metatable = matches!(table, Place::Object(number) if builder.origins[number as usize].is_metatable);
    let field = (is_likely && !is_metatable).then(|| keys::as_field(builder, table, key)).flatten();
    let Some((name, shape)) = field.filter(|(name, _)| name.event().is_none()) else { return false };
    let Ok(index) = usize::try_from(builder.heap.field_index(shape, name)) else { return false };
    if !shapes::known_to_lack(builder, table, Event::NewIndex) {
        let old = fields::own_field(builder, table, shape, name, Seen::default());
        builder.expect_tags(old, NOT_NIL, Reason::Absent);
    }
    field_stores::try_write_field(builder, table, (shape, shape), (name, index), value);
    true
}

/// Ends the current store where it goes to the array part, or just after it. The other cases are left on the current path,
/// and on those that it gives.
fn set_item(builder: &mut Builder, place: Place, key: Var, value: Place) -> Vec<State> {
    let (feedback, table, mut others) = (builder.op().index(), builder.bits(place), Vec::new());
    let (is_plain, is_bounded) = (builder.may_speculate(Reason::Metatable), builder.may_speculate(Reason::Bounds));
    let may_add = feedback.took(IndexPath::PAST_END | IndexPath::HASH) || !is_bounded;
    let only_appends = is_bounded && !feedback.took(IndexPath::ARRAY | IndexPath::HASH | IndexPath::ZERO);
    let is_raw = shapes::known_to_lack(builder, place, Event::NewIndex)
        || is_plain && may_add && {
            shapes::expect_lacking(builder, place, Event::NewIndex);
            true
        };
    if !only_appends {
        if feedback.took(IndexPath::ZERO) && !may_add {
            items::expect_zero(builder, table);
        }
        let outside = items::check_writable(builder, may_add, table, key);
        if !is_raw && items::known_tags(builder, table, key).contains(Tag::Nil) {
            if is_plain {
                shapes::expect_lacking(builder, place, Event::NewIndex);
            } else {
                let old = items::load_item(builder, table, key, Seen::default());
                others.push(builder.branch_on_tags(old, NOT_NIL));
            }
        }
        items::store_item(builder, table, key, value);
        builder.next();
        builder.resume(outside);
    }
    if feedback.took(IndexPath::PAST_END) && !builder.state.is_dead {
        if !is_raw {
            shapes::expect_lacking(builder, place, Event::NewIndex);
        }
        let operands = [builder.ir().int_with(IntOp::Add, key, -1), builder.load_word(Location::Length(table))];
        others.push(builder.check(!only_appends, Cond::Equal, operands, Reason::Bounds));
        others.extend(items::append(builder, table, key, value));
        builder.next();
    }
    others
}

/// Ends the current store where it only changes the value of a field or an entry. The other cases are left on the current path.
pub(super) fn replace_value(builder: &mut Builder, table: Var, key: Place, value: Place) {
    let (found, mut others) = (keys::find_slot(builder, table, key), Vec::new());
    if keys::may_be_item(builder, table, key) {
        let context = builder.graph.base(Base::Context);
        let copy = builder.ir().int_with(IntOp::Add, context, layout::FOUND_ITEM.into());
        others.push(builder.branch(!Cond::Equal, found, copy));
    }
    let slot = keys::address_of(builder, found, key);
    let old = builder.load(Width::U8, slot);
    let removed = builder.branch_with(!Cond::Equal, old, Tag::Nil as i64);
    if may_revive(builder, key) {
        let present = builder.suspend();
        builder.resume(removed);
        others.extend(check_revival(builder, table, slot));
        builder.barrier(table, Tag::Table, key);
        builder.join(vec![present]);
    } else {
        others.push(removed);
    }
    if builder.tags(key).contains(Tag::String) {
        others.push(variables::check_unobserved(builder, true, table));
    }
    // Facts are kept only of the items of array parts.
    let scope = keys::as_name(key).map_or(Scope::Outside(Regions::ITEM), |name| Scope::Field(table, name));
    builder.store_value(scope, slot, value, ANY);
    builder.barrier(table, Tag::Table, value);
    builder.next();
    builder.join(others);
}

/// Whether the current store is likely to bring back a key that has been removed, and that no array part could take.
fn may_revive(builder: &Builder, key: Place) -> bool {
    let op = builder.op();
    op.has_computed_key() && op.index().took(IndexPath::REVIVED) && !builder.tags(key).overlaps(Seen::NUMBER)
}

/// Carries on where a `slot` that holds nil may simply be given a value. The twin is `Objects::revive`.
fn check_revival(builder: &mut Builder, table: Var, slot: Address) -> Vec<State> {
    let marks = builder.load(Width::U8, slot.plus(layout::SLOT_MARKS + 1).within(Regions::HASH | Regions::RUNTIME));
    let mut others = vec![builder.branch_with(Cond::Disjoint, marks, (Entry::SKIPPED >> u8::BITS).into())];
    if !shapes::known_to_lack(builder, Place::Tagged(Tag::Table, table), Event::NewIndex) {
        let metatable = builder.load_word(Location::Metatable(table));
        others.push(builder.branch_with(Cond::Equal, metatable, 0));
    }
    others
}

/// Ends the current store where the table has nothing under the key, and `__newindex` is a function.
pub(super) fn call_new_index(builder: &mut Builder, table: Place, key: Place, value: Place) {
    let bits = builder.bits(table);
    let old = keys::find_value(builder, bits, key, Seen::default());
    let present = builder.branch_on_tag(old, Tag::Nil);
    metamethods::call(builder, table, Event::NewIndex, &[table, key, value], |builder, _| builder.next());
    builder.join(vec![present]);
}

/// Has a helper store under any key. Gives the path on which it refused, if that `may_fail`.
pub(super) fn try_set(builder: &mut Builder, may_fail: bool, table: Var, key: Place, value: Place) -> State {
    let (words, value) = (builder.words(key), builder.words(value));
    let (helper, words) =
        if builder.is(key, Tag::String) { (Helper::TrySetString, &words[1..]) } else { (Helper::TrySet, &words[..]) };
    let spared =
        if builder.tags(key).contains(Tag::String) { Regions::empty() } else { Regions::SHAPE | Regions::FIELD };
    let scope = Scope::Table(table, spared);
    let operands = [builder.runtime_in(scope, helper, &[&[table], words, &value].concat()), builder.graph.word(0)];
    builder.check(may_fail, !Cond::Equal, operands, Reason::Memory)
}
