//! Indexing with metamethods. These may collect, and call script code as [`Context::call`] does.

use crate::Context;
use crate::object::{Event, Pending, Value};
use crate::objects::{Indexed, MAX_CHAIN};
use crate::signal::Culprit;

impl Context {
    /// `object[key]`.
    pub fn index(&mut self, object: Value, key: Value) -> Result<Value, Pending> {
        match self.objects.follow_index(object, key) {
            Indexed::Value(value) => Ok(value),
            Indexed::Call { handler, object } => self.call(handler, &[object, key]),
            Indexed::NoTable { object, is_first } => {
                Err(self.type_error("index", object, if is_first { Culprit::Operand(0) } else { Culprit::Unnamed }))
            }
            Indexed::Endless => Err(self.runtime_error("'__index' chain too long; possible loop")),
        }
    }

    /// `object[key] = value`. The three must be rooted. It may invalidate compiled code.
    #[inline]
    pub fn assign(&mut self, object: Value, key: Value, value: Value) -> Result<(), Pending> {
        self.assign_key(object, key, value, false)
    }

    /// [`Context::assign`], where `is_named` says that the key is a short string that the source spells out.
    pub fn assign_key(&mut self, mut object: Value, key: Value, value: Value, is_named: bool) -> Result<(), Pending> {
        let mut culprit = Culprit::Operand(0);
        for _ in 0..MAX_CHAIN {
            let table = object.as_table();
            let is_raw = table.is_some_and(|table| {
                self.objects.shapes.class_of(table.shape()).lacks(Event::NewIndex) || {
                    self.objects.refresh_shape(table);
                    !self.objects.get(table, key).is_nil()
                }
            });
            let handler = if is_raw { Value::NIL } else { self.objects.metamethod(object, Event::NewIndex) };
            if handler.is_function() {
                return self.call(handler, &[object, key, value]).map(drop);
            }
            if handler.is_nil() {
                let Some(table) = table else { return Err(self.type_error("index", object, culprit)) };
                self.check_key(key)?;
                let store = |context: &mut Self| match key.as_string().filter(|_| is_named) {
                    Some(name) => context.objects.try_set_short(table, name, value, true),
                    None => context.objects.try_set(table, key, value),
                };
                // A weak metatable may be all that holds the table.
                return store(self).or_else(|_| self.keeping(object, |context| context.retry_after_collecting(store)));
            }
            (object, culprit) = (handler, Culprit::Unnamed);
        }
        Err(self.runtime_error("'__newindex' chain too long; possible loop"))
    }
}
