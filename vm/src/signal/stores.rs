//! Raw stores in tables that throw where they fail. They do not collect, but may invalidate compiled code.

use crate::Context;
use crate::heap::Gc;
use crate::object::{Kind, Pending, Table, Value};

impl Context {
    /// `table[key] = value`. A nil or NaN key is an error.
    #[inline]
    pub fn set(&mut self, table: Gc<Table>, key: Value, value: Value) -> Result<(), Pending> {
        self.check_key(key)?;
        self.objects.try_set(table, key, value).map_err(|_| self.out_of_memory())
    }

    /// Fails for a nil or NaN key.
    #[inline(always)]
    pub fn check_key(&mut self, key: Value) -> Result<(), Pending> {
        match key.kind() {
            Kind::Nil => Err(self.runtime_error("table index is nil")),
            Kind::Float(key) if key.is_nan() => Err(self.runtime_error("table index is NaN")),
            _ => Ok(()),
        }
    }

    /// `table[key] = value`.
    #[inline]
    pub fn set_integer(&mut self, table: Gc<Table>, key: i64, value: Value) -> Result<(), Pending> {
        self.objects.try_set_integer(table, key, value).map_err(|_| self.out_of_memory())
    }

    /// `table.name = value`, for a name that the runtime chose.
    pub fn set_named(&mut self, table: Gc<Table>, name: &str, value: impl Into<Value>) -> Result<(), Pending> {
        let key = self.objects.string(name);
        if !key.is_short() {
            return self.set(table, key.into(), value.into());
        }
        self.objects.try_set_short(table, key, value.into(), true).map_err(|_| self.out_of_memory())
    }
}
