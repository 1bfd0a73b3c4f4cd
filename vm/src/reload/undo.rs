//! The calls by which a module takes back what one of its top-level statements did.
//!
//! An instance has a table with a list for each item that has such calls. A call is a table of its count, the function and the
//! arguments. An item that stays the same shares its list with the next version.

use super::instance::{Instance, Owned, Status};
use super::outline::{Initial, PROGRESS};
use crate::Context;
use crate::exec::Failure;
use crate::heap::Gc;
use crate::object::{Pending, Slot, Table, Value};

/// How many calls one item keeps. The item may be a main loop, which registers and cancels for ever.
const MAX_CALLS: i64 = 10_000;

/// Has `call`, a function and its arguments, made when the top-level statement that is running is edited or deleted. Says
/// whether it will be: it is not if no reloadable module is running its top level.
pub fn add_undo(context: &mut Context, call: &[Value]) -> Result<bool, Pending> {
    let Some((instance, item)) = running_item(context) else { return Ok(false) };
    let list = match instance.undo_list(item) {
        Some(list) if list.border() >= MAX_CALLS => return Ok(false),
        Some(list) => list,
        None => {
            let list = context.objects.new_table(0, 1);
            store(context, instance.undos, item as i64, list.into()).map(|()| list)?
        }
    };
    let slots: Vec<_> = [(call.len() as i64).into()].iter().chain(call).map(|&value| Slot::new(value)).collect();
    let entry = context.objects.new_table(0, slots.len());
    context.objects.set_list(entry, 0, &slots).map_err(|_| context.out_of_memory())?;
    store(context, list, list.border() + 1, entry.into()).map(|()| true)
}

fn store(context: &mut Context, table: Gc<Table>, key: i64, value: Value) -> Result<(), Pending> {
    context.record(|journal| journal.entry(table, key.into()))?;
    context.set_integer(table, key, value)
}

/// The item of the innermost top level that is running, whether in its main chunk or in a reload.
fn running_item(context: &mut Context) -> Option<(Owned, usize)> {
    let instances = Owned::all(context);
    let mut activations = context.stack.running_threads().flat_map(|thread| context.activations_of(thread));
    let (instance, line) = activations.find_map(|activation| {
        let progress = activation.function.as_closure()?.cells().get(usize::from(PROGRESS))?.get();
        Some((*instances.iter().find(|instance| instance.cell(PROGRESS) == progress)?, activation.line()?))
    })?;
    let items = &instance.version.outline.items;
    let parts: Vec<usize> = match instance.running.get() {
        Some(first) => (first..=first + items[first].definition.as_ref().map_or(0, |it| it.fields)).collect(),
        None => {
            (0..items.len()).filter(|&index| instance.status(index) == Status::After(instance.progress())).collect()
        }
    };
    // The fields of a constructor are items of their own, and only their lines tell which is running.
    let is_calling = |&&index: &&usize| {
        let is_table = items[index].definition.as_ref().is_some_and(|it| !matches!(it.initial, Initial::Expression(_)));
        items[index].digest.is_opaque && !is_table && items[index].line <= line
    };
    Some((instance, *parts.iter().rfind(is_calling).or(parts.first())?))
}

impl Instance {
    pub(super) fn undo_list(&self, item: usize) -> Option<Gc<Table>> {
        self.undos.get_integer(item as i64).as_table()
    }

    /// Makes the calls of an item, last first, and forgets them. The journal is open.
    pub(super) fn undo(&self, context: &mut Context, item: usize) -> Result<(), Failure> {
        let Some(list) = self.undo_list(item) else { return Ok(()) };
        for entry in (1..=list.border()).rev().filter_map(|key| list.get_integer(key).as_table()) {
            let count = entry.get_integer(1).as_integer().unwrap_or(0);
            let arguments: Vec<_> = (3..=count + 1).map(|key| entry.get_integer(key)).collect();
            context.call_protected(entry.get_integer(2), &arguments)?;
        }
        store(context, self.undos, item as i64, Value::NIL).map_err(|pending| context.take_failure(pending))
    }
}
