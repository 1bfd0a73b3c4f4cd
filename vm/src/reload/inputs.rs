//! The values that the items of a top level read, by which a reload notices a change that it could not foresee from the text:
//! one that another module makes, or that reaches a table by another name.
//!
//! Reading runs no script code. It follows `__index` tables, and takes for nil what an `__index` function would give.

use super::instance::Instance;
use super::outline::{Item, Path, Usage};
use crate::Context;
use crate::heap::{Gc, Header};
use crate::object::{LuaCell, Pending, Table, Value};
use crate::objects::{Indexed, LOADED};
use crate::syntax::{Literal, Tree};

/// How many items of a list are compared.
const MAX_ITEMS: i64 = 1000;

/// For each item, what its reads gave when it was last up to date, and then its [`contents`]. The journal keeps the values alive.
#[derive(Default)]
pub(super) struct Inputs(Vec<Vec<Value>>);

/// Where a read finds its value.
#[derive(Clone, Copy)]
pub(super) enum Location {
    Cell(Gc<LuaCell>),
    Entry(Gc<Table>, Value),
}

impl Inputs {
    /// Takes all items to be up to date now.
    pub fn of(context: &mut Context, instance: &Instance) -> Result<Self, Pending> {
        let values: Vec<_> =
            instance.version.outline.items.iter().map(|item| with_contents(context, instance, item)).collect();
        context.record(|journal| values.iter().flatten().try_for_each(|&value| journal.keep(value)))?;
        Ok(Self(values))
    }

    /// Whether a read of the item with this index gives another value now.
    pub fn have_changed(&self, context: &mut Context, instance: &Instance, index: usize) -> bool {
        !are_same(&self.0[index], &with_contents(context, instance, &instance.version.outline.items[index]))
    }

    /// Puts back the values that an item has read. Gives what was there instead, for [`Location::store`] to restore.
    pub fn put_back(
        &self,
        context: &mut Context,
        instance: &Instance,
        index: usize,
    ) -> Result<Vec<(Location, Value)>, Pending> {
        let (values, mut replaced) = (&self.0[index], Vec::new());
        for (number, &before) in
            values.iter().enumerate().take(instance.version.outline.items[index].digest.reads.len())
        {
            if let Some(location) = locate(context, instance, (&instance.version.outline.items[index], number), values)
                && !is_same(before, location.read(context))
            {
                let now = match location {
                    Location::Cell(cell) => cell.get(),
                    Location::Entry(table, key) => context.objects.get(table, key),
                };
                context.record(|journal| journal.keep(now))?;
                location.store(context, before)?;
                replaced.push((location, now));
            }
        }
        Ok(replaced)
    }
}

impl Location {
    fn read(self, context: &mut Context) -> Value {
        match self {
            Self::Cell(cell) => cell.get(),
            Self::Entry(table, key) => match context.objects.follow_index(table.into(), key) {
                Indexed::Value(value) => value,
                _ => Value::NIL,
            },
        }
    }

    /// Stores raw, under the journal. An edit is no sign that the program changes the place, so the JIT is not told that it does.
    pub fn store(self, context: &mut Context, value: Value) -> Result<(), Pending> {
        match self {
            Self::Cell(cell) => {
                let is_steady = !cell.header.has(Header::OVERWRITTEN);
                context.record(|journal| journal.cell(cell))?;
                context.objects.set_cell(cell, value);
                if is_steady {
                    cell.header.clear(Header::OVERWRITTEN);
                }
                Ok(())
            }
            Self::Entry(table, key) => {
                context.record(|journal| journal.entry(table, key))?;
                match key.as_string().filter(|key| key.is_short()) {
                    Some(key) => {
                        context.objects.try_set_short(table, key, value, true).map_err(|_| context.out_of_memory())
                    }
                    None => context.set(table, key, value),
                }
            }
        }
    }
}

/// What each read of an item gives now. The values are not rooted.
pub(super) fn read_all(context: &mut Context, instance: &Instance, item: &Item) -> Vec<Value> {
    let mut values = Vec::with_capacity(item.digest.reads.len());
    for number in 0..item.digest.reads.len() {
        values.push(locate(context, instance, (item, number), &values).map_or(Value::NIL, |it| it.read(context)));
    }
    values
}

fn with_contents(context: &mut Context, instance: &Instance, item: &Item) -> Vec<Value> {
    let mut values = read_all(context, instance, item);
    values.extend(contents(item, &values));
    values
}

/// What a definition finds in the lists among its `values`: their lengths, and the first items of those that it passes to
/// builtins, as in `table.unpack(config.colour)`. Any other function may want the table itself, and not what it holds now.
fn contents(item: &Item, values: &[Value]) -> Vec<Value> {
    let is_plain = |value: &Value| !value.is_function() || value.as_builtin().is_some_and(|it| it.writes.is_none());
    let mut contents = Vec::new();
    for (read, value) in item.digest.reads.iter().zip(values).filter(|_| item.definition.is_some()) {
        match (read.usage, value.as_table()) {
            (Usage::Length, Some(list)) => contents.push(list.border().into()),
            (Usage::Argument, Some(list)) if values.iter().all(is_plain) => {
                contents.extend((1..=MAX_ITEMS).map(|key| list.get_integer(key)).take_while(|it| !it.is_nil()));
            }
            _ => {}
        }
    }
    contents
}

/// The values that an item passes to calls, where they are plain reads.
pub(super) fn passed(context: &mut Context, instance: &Instance, item: &Item) -> Vec<Value> {
    let reads = item.digest.reads.iter().zip(read_all(context, instance, item));
    reads.filter(|(read, _)| read.usage == Usage::Argument).map(|(_, value)| value).collect()
}

/// The location of a read, given the `values` of those before it.
fn locate(
    context: &mut Context,
    instance: &Instance,
    (item, number): (&Item, usize),
    values: &[Value],
) -> Option<Location> {
    let (read, tree) = (item.digest.reads[number], &instance.version.tree);
    let (table, key) = match read.path {
        Path::Variable => return Some(Location::Cell(instance.cell(read.place.variable))),
        Path::Field { object, key } => (values[object], value_of(context, tree, key)),
        Path::Index { object, key } => (values[object], values[key]),
        Path::Module(name) => (
            context.objects.get_named(context.objects.registry(), LOADED),
            value_of(context, tree, Literal::String(name)),
        ),
    };
    Some(Location::Entry(table.as_table().filter(|_| !key.is_nil())?, key))
}

/// It is not rooted.
pub(super) fn value_of(context: &mut Context, tree: &Tree, literal: Literal) -> Value {
    match literal {
        Literal::Nil => Value::NIL,
        Literal::Boolean(boolean) => boolean.into(),
        Literal::Integer(integer) => integer.into(),
        Literal::Float(float) => float.into(),
        Literal::String(text) => context.objects.string(&tree.symbols[text]).into(),
    }
}

fn are_same(left: &[Value], right: &[Value]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(&left, &right)| is_same(left, right))
}

/// Whether no script could tell them apart.
pub(super) fn is_same(left: Value, right: Value) -> bool {
    left.is_identical(right) || left.as_string().is_some() && left.raw_equals(right)
}
