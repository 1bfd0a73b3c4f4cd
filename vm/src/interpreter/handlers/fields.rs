//! Accesses under a key that the source spells out: globals, fields and methods.

use super::{SLOT, table_in};
use crate::heap::{Gc, Header};
use crate::interpreter::machine::{Flow, Machine, Step, Stop};
use crate::object::{Event, FieldPath, Lookup, LuaStr, Marks, Op, ShapeId, Slot, Table, Value};

/// How many tables a leaf looks in for a method, the object included.
const NEAREST_CLASSES: usize = 4;

/// Whether the inline cache of `op` is for tables like this one.
#[inline(always)]
fn is_cached(table: &Table, op: &Op) -> bool {
    table.layout.get() == op.x.get()
}

/// The slot that the inline cache of `op` names.
///
/// # Safety
/// The table [is cached](is_cached). If the cache is for adding a field, the table has room for it.
#[inline(always)]
unsafe fn cached_slot<'a>(table: &'a Table, op: &Op) -> &'a Slot {
    debug_assert!(is_cached(table, op) && op.aux.get() < u16::from(table.header.aux.get()) * SLOT);
    // SAFETY: the cache has the offset of one of that shape's fields, or of the next.
    unsafe { &*table.fields.get().byte_add(op.aux.get().into()) }
}

/// Whether a store may break what a class or compiled code assumes.
#[inline(always)]
pub(super) fn is_observed(table: &Table, key: Gc<LuaStr>) -> bool {
    table.header.has(Header::OBSERVED) && key.header.has(Header::OBSERVED)
}

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn get_global(&mut self) -> Step {
        self.get_entry(self.upvalue(self.op.b).get())
    }

    /// A load from what is likely to be a dictionary, such as the globals or a library.
    #[inline(always)]
    fn get_entry(&mut self, object: Value) -> Step {
        if let Ok(table) = table_in(object)
            && let Some(hash) = table.hash.get()
            && let Some(entry) = hash.find_short(self.op.key_unchecked())
            && entry.is_live()
        {
            if PROFILE {
                self.op.field().record_layout(&table);
            }
            return self.load(entry.value().get());
        }
        let value = self.slowly(|context, op| context.get_field(op, object))?;
        self.load(value)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn set_global(&mut self) -> Step {
        let (object, key, value) = (self.upvalue(self.op.b).get(), self.op.key_unchecked(), self.a());
        if let Ok(table) = table_in(object)
            && let Some(hash) = table.hash.get()
            && let Some(entry) = hash.find_short(key)
            && entry.is_live()
            && !is_observed(&table, key)
            && !self.context.objects.is_reloading()
        {
            if PROFILE {
                self.op.field().record_layout(&table);
                self.op.field().take(FieldPath::REPLACED);
            }
            return self.replace_field(object, entry.value(), value);
        }
        self.set_field_slowly(object, value)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn get_field(&mut self) -> Step {
        let object = self.b();
        if let Ok(table) = table_in(object) {
            if is_cached(&table, self.op) {
                // SAFETY: a load's cache adds no field.
                let value = unsafe { cached_slot(&table, self.op) }.get();
                if !value.is_nil() || !Self::RECORDS_MISSES && table.metatable.get().is_none() {
                    return self.load(value);
                }
            } else if !Self::RECORDS_MISSES && table.layout.get() == ShapeId::DICTIONARY.0 {
                return self.get_entry(object);
            }
        }
        let value = self.slowly(
            #[inline(always)]
            |context, op| context.get_field_inline(op, object),
        )?;
        self.load(value)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn method(&mut self) -> Step {
        let object = self.b();
        if let Ok(table) = table_in(object) {
            if PROFILE {
                self.op.field().record_layout(&table);
            }
            let method = if self.is_leaf() {
                self.cached_method(table)
            } else {
                self.context.objects.inherited(table, self.op.key_unchecked())
            };
            if let Some(method) = method {
                self.frame.registers(self.op.a, 3).slot(2).set(object);
                return self.load(method);
            }
        }
        let method = self.slowly(|context, op| context.get_field(op, object))?;
        self.frame.registers(self.op.a, 3).slot(2).set(self.b());
        self.load(method)
    }

    /// A store to a field, which `is_raw` in a constructor.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn set_field(&mut self, is_raw: bool) -> Step {
        let (op, object, value) = (self.op, self.b(), self.a());
        let Ok(table) = table_in(object) else { return self.set_field_slowly(object, value) };
        if !is_cached(&table, op) {
            self.needs_call()?;
            if Self::RECORDS_MISSES || !self.update_cache(table) {
                return self.set_field_slowly(object, value);
            }
        }
        if is_observed(&table, op.key_unchecked()) {
            return self.set_field_slowly(object, value);
        }
        let next = op.next_shape();
        if next == ShapeId::EMPTY {
            // SAFETY: the cache adds no field.
            let slot = unsafe { cached_slot(&table, op) };
            if !slot.is_nil() {
                return self.replace_field(object, slot, value);
            }
            if is_raw || self.lacks(table, Event::NewIndex)? {
                if PROFILE {
                    op.field().take(FieldPath::NIL);
                }
                self.before_barrier(object, value)?;
                slot.set(value);
                return self.barrier(object, value);
            }
        } else if op.aux.get() < u16::from(table.header.aux.get()) * SLOT
            && (is_raw || !value.is_nil() && self.lacks(table, Event::NewIndex)?)
        {
            if table.header.guard.get() != 0 {
                self.needs_call()?;
                self.context.objects.remember(object);
            }
            // SAFETY: the table has room for the field.
            unsafe { cached_slot(&table, op) }.set_field(value, Marks::empty());
            table.set_shape(next);
            return Ok(Flow::Next);
        }
        self.set_field_slowly(object, value)
    }

    /// Ends the instruction by storing in a field or an entry of `table` that has a value, and that nothing observes.
    #[inline(always)]
    pub(super) fn replace_field(&mut self, table: Value, slot: &Slot, value: Value) -> Step {
        self.before_barrier(table, value)?;
        slot.set_field(value, Marks::OVERWRITTEN);
        self.barrier(table, value)
    }

    /// Whether it is certain that `table` has no such metamethod.
    #[inline(always)]
    pub(super) fn lacks(&self, table: Gc<Table>, event: Event) -> Result<bool, Stop> {
        if table.metatable.get().is_none() {
            return Ok(true);
        }
        // Asking the class takes more registers than a leaf has to spare.
        self.needs_call()?;
        Ok(self.context.objects.shapes.class_of(table.shape()).lacks(event))
    }

    /// The method under the instruction's key, if it is a field of `table` or of one of its nearest classes, and the cache of
    /// lookups knows that.
    #[inline(always)]
    fn cached_method(&self, mut table: Gc<Table>) -> Option<Value> {
        for _ in 0..NEAREST_CLASSES {
            let lookup = self.context.objects.shapes.cached_lookup(table.shape(), self.op.key_unchecked())?;
            if lookup.field != Lookup::ABSENT {
                let index = usize::try_from(lookup.field).ok()?;
                // SAFETY: the table's shape has this field.
                return Some(unsafe { table.field(index) }.get()).filter(|method| !method.is_nil());
            }
            table = lookup.parent?;
        }
        None
    }

    /// Points the inline cache of a store at the field of `table`, and says whether it has one. A cache is first filled by the slow
    /// path, so that there is feedback for the JIT if it is turned on.
    #[inline(always)]
    fn update_cache(&mut self, table: Gc<Table>) -> bool {
        if self.op.x.get() != ShapeId::NEVER.0
            && let index @ 0.. = self.context.objects.shapes.lookup(table.shape(), self.op.key_unchecked()).field
        {
            self.op.cache_field(table.layout.get(), index);
            self.op.set_next_shape(ShapeId::EMPTY);
            return true;
        }
        false
    }

    #[inline(always)]
    fn set_field_slowly(&mut self, object: Value, value: Value) -> Step {
        self.slowly(|context, op| context.set_field(op, object, value))?;
        self.next_after_store()
    }
}
