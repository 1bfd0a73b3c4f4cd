//! Accesses under a computed key, and constructors.

use super::fields::is_observed;
use super::{object_in, table_in};
use crate::heap::Gc;
use crate::interpreter::access::is_record;
use crate::interpreter::machine::{Flow, Machine, Step};
use crate::object::{IndexFeedback, IndexPath, LuaStr, Slot, Tag, Value};

#[inline(always)]
fn string_in(value: Value) -> Result<Gc<LuaStr>, Tag> {
    // SAFETY: it is the tag of a string.
    unsafe { object_in(value, Tag::String) }
}

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn get_index(&mut self, key: Value) -> Step {
        let object = self.b();
        if PROFILE {
            self.op.index().record_key(key);
        }
        if let (Ok(table), Some(index)) = (table_in(object), key.as_integer()) {
            match table.get_item(index) {
                Some(item) if !item.is_nil() || table.metatable.get().is_none() => {
                    self.took(IndexPath::ARRAY);
                    return self.load(item);
                }
                None if table.hash.get().is_none() && table.metatable.get().is_none() => {
                    self.took(IndexPath::PAST_END);
                    return self.load(Value::NIL);
                }
                _ => {}
            }
        }
        self.needs_call()?;
        if !Self::RECORDS_MISSES
            && let (Ok(table), Ok(name)) = (table_in(object), string_in(key))
            && name.is_short()
            && let value = self.context.objects.get_short(table, name)
            && (!value.is_nil() || table.metatable.get().is_none())
        {
            return self.load(value);
        }
        let value = self.slowly(|context, op| context.get_computed(op, object, key))?;
        self.load(value)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn set_index(&mut self, key: Value) -> Step {
        let (object, value) = (self.b(), self.a());
        if PROFILE {
            self.op.index().record_key(key);
        }
        if let (Ok(table), Some(index)) = (table_in(object), key.as_integer()) {
            self.before_barrier(object, value)?;
            if let Some(item) = table.item(index) {
                if table.metatable.get().is_none() || !item.is_nil() {
                    self.took(IndexPath::ARRAY);
                    item.set(value);
                    return self.barrier(object, value);
                }
            } else if index == i64::from(table.length.get()) + 1
                && table.metatable.get().is_none()
                && !value.is_nil()
                && table.try_append(value)
            {
                self.took(IndexPath::PAST_END);
                return self.barrier(object, value);
            }
        }
        self.needs_call()?;
        if !Self::RECORDS_MISSES
            && let (Ok(table), Ok(name)) = (table_in(object), string_in(key))
            && name.is_short()
            && !is_observed(&table, name)
            && !self.context.objects.is_reloading()
            && let Some(slot) = self.context.objects.find_field(&table, name)
            && !slot.is_nil()
        {
            return self.replace_field(object, slot, value);
        }
        let distance = IndexFeedback::SOURCE_DISTANCE * size_of::<Slot>() as u16;
        let source = self.op.index().took(IndexPath::COPY).then(|| self.get(self.op.c.get() - distance));
        let is_named = source.is_some_and(is_record);
        self.slowly(|context, op| context.set_computed(op, object, key, value, is_named))?;
        self.next_after_store()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn new_table(&mut self) -> Step {
        self.needs_call()?;
        let table = self.context.objects.new_table_at(self.op, self.frame);
        self.give(table.into())
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn init_list(&mut self) -> Step {
        let registers = self.frame.registers(self.op.b, self.op.c.get());
        let (table, items) = (self.a(), self.values_in(&registers, self.op.c.get()));
        self.slowly(|context, op| context.init_list(table, op.x.get() as usize, items))?;
        Ok(Flow::Next)
    }

    #[inline(always)]
    fn took(&self, path: IndexPath) {
        if PROFILE {
            self.op.index().take(path);
        }
    }
}
