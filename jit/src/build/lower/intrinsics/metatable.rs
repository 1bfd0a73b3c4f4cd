//! `getmetatable` and `setmetatable`.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::heap::{Gc, Header};
use perilune_vm::object::{ClassId, Event, LuaStr, Metamethod, Seen, Tag};

use crate::build::Builder;
use crate::build::facts::Location;
use crate::build::lower::{field_stores, results, shapes, variables};
use crate::build::state::{NIL, State, constant};
use crate::helpers::Helper;
use crate::ir::{Cond, Reason, Width, fixed};
use crate::layout;

pub(super) fn get_metatable(builder: &mut Builder, value: Place) {
    let mut others = vec![builder.check_tags(
        !builder.may_speculate(Reason::ArgumentKind),
        value,
        Seen::of(Tag::Table),
        Reason::ArgumentKind,
    )];
    let value = builder.resolve(value);
    let is_open = shapes::known_to_lack(builder, value, Event::Metatable);
    if let Some(&mut VirtualObject::Table { metatable, .. }) = builder.virtual_object(value).filter(|_| is_open) {
        others.push(check_unshared(builder, metatable));
        results::give(builder, &[metatable]);
    } else {
        let table = builder.bits(value);
        let metatable = builder.load_word(Location::Metatable(table));
        let none = builder.branch_with(!Cond::Equal, metatable, 0);
        if !is_open {
            shapes::expect_class_lacking(builder, table, Event::Metatable);
        }
        let metatable = Place::Tagged(Tag::Table, metatable);
        others.push(check_unshared(builder, metatable));
        results::give(builder, &[metatable]);
        builder.resume(none);
        results::give(builder, &[NIL]);
    }
    builder.join(others);
}

/// Carries on where a metatable is not shared. Only the vm can give a table a copy of one that is.
fn check_unshared(builder: &mut Builder, metatable: Place) -> State {
    let flags = match metatable {
        Place::Tagged(_, table) => builder.ir().load_fixed(Width::U8, fixed(table, layout::FLAGS)),
        Place::Constant(table) if table.as_table().is_some_and(|table| table.header.has(Header::SHARED)) => {
            builder.graph.word(Header::SHARED.into())
        }
        _ => return State::default(),
    };
    let operands = [flags, builder.graph.word(Header::SHARED.into())];
    builder.check(!builder.may_speculate(Reason::Metatable), Cond::Disjoint, operands, Reason::Metatable)
}

/// The class of a metatable, if it is known and gives its tables no finalizer.
fn class_of(builder: &mut Builder, metatable: Place) -> Option<ClassId> {
    if let Place::Constant(metatable) = metatable {
        return builder.heap.class_of_metatable(metatable.as_table()?);
    }
    let VirtualObject::Table { shape, metatable: its_own, fields, .. } = builder.virtual_object(metatable)?.clone()
    else {
        return None;
    };
    (its_own == NIL).then_some(())?;
    let mut entries = Vec::new();
    for (key, &field) in builder.heap.shapes().keys_backwards(shape).zip(fields.iter().rev()) {
        match (key.event(), builder.resolve(field)) {
            (Some(event), Place::Constant(value)) if !value.is_nil() => entries.push((event, value.into())),
            (Some(event), Place::Object(number)) => match builder.state.objects.get(number)? {
                VirtualObject::Closure { proto, .. } => entries.push((event, Metamethod::Family(proto.id))),
                _ => return None,
            },
            (Some(_), _) => return None,
            (None, _) => {}
        }
    }
    entries.sort_unstable_by_key(|entry| entry.0 as u8);
    builder.heap.class_with(&entries)
}

pub(super) fn set_metatable(builder: &mut Builder, table: Place, metatable: Place) {
    if metatable == NIL {
        return;
    }
    let (table, metatable) =
        (builder.expect(table, Tag::Table, Reason::Argument), builder.expect(metatable, Tag::Table, Reason::Argument));
    let is_known =
        table != metatable && shapes::known_to_lack(builder, table, Event::Metatable) && !builder.state.is_dead;
    let shapes = shapes::shape_of(builder, table)
        .filter(|_| is_known)
        .and_then(|shape| Some((shape, class_of(builder, metatable)?)));
    let Some((shape, next)) = shapes.map(|(shape, class)| (shape, builder.heap.shape_with_class(shape, class))) else {
        let args = [builder.bits(table), builder.bits(metatable)];
        let is_done = builder.runtime(Helper::TrySetMetatable, &args);
        builder.guard_nonzero(is_done, Reason::Argument);
        return results::give(builder, &[table]);
    };
    let metatable = shared(builder, metatable).unwrap_or(metatable);
    if let Place::Object(number) = metatable {
        builder.origins[number as usize].is_metatable = true;
    }
    if let Some(VirtualObject::Table { shape, metatable: place, .. }) = builder.virtual_object(table) {
        (*shape, *place) = (next, metatable);
        return results::give(builder, &[table]);
    }
    let (bits, metatable) = (builder.bits(table), builder.bits(metatable));
    variables::check_unobserved(builder, false, bits);
    builder.store_word(Location::Metatable(bits), metatable);
    field_stores::change_shape(builder, bits, shape, next);
    results::give(builder, &[table]);
}

/// A shared metatable to stand for a virtual one, if that has only constant metamethods and nothing else leads to it.
fn shared(builder: &mut Builder, metatable: Place) -> Option<Place> {
    let Place::Object(number) = metatable else { return None };
    let VirtualObject::Table { shape, fields, items, .. } = builder.virtual_object(metatable)?.clone() else {
        return None;
    };
    (items.is_empty() && builder.references_to(number) == 1).then_some(())?;
    let constant_metamethod = |(key, &field): (Gc<LuaStr>, &Place)| match builder.resolve(field) {
        Place::Constant(value) if key.event().is_some() => Some((key, value)),
        _ => None,
    };
    let keys = builder.heap.shapes().keys_backwards(shape);
    let mut fields: Vec<_> = keys.zip(fields.iter().rev()).map(constant_metamethod).collect::<Option<_>>()?;
    fields.reverse();
    builder.heap.shared_metatable(&fields).map(constant)
}
