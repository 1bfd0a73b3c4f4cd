//! Table constructors.

use super::Generator;
use super::value::Value;
use crate::bytecode::{OPEN, Opcode, Register};
use crate::compiler::Checked;
use crate::syntax::{ExpressionId, Field, List, Literal};

/// How many list items wait in registers before they are stored.
const BATCH: u16 = 50;

impl Generator<'_> {
    pub(super) fn table(&mut self, id: ExpressionId, fields: List<Field>, line: u32, last_line: u32) -> Checked<Value> {
        let fields = &self.tree[fields];
        let table = self.new_table(id, fields, line)?;
        let mut stored = 0;
        for (index, field) in fields.iter().enumerate() {
            match *field {
                Field::Item(item) if index + 1 == fields.len() && self.tree[item].kind.is_multiple() => {
                    self.push_results(item, OPEN)?;
                    self.builder.line = last_line;
                    self.store_items(table, OPEN, stored);
                }
                Field::Item(item) => {
                    if self.push_expression(item)? - table == BATCH {
                        self.store_items(table, BATCH, stored);
                        stored += u32::from(BATCH);
                    }
                }
                _ => self.keyed_field(table, field)?,
            }
        }
        let waiting = self.builder.free - table - 1;
        if waiting > 0 {
            self.builder.line = last_line;
            self.store_items(table, waiting, stored);
        }
        Ok(Value::Temporary(table))
    }

    fn new_table(&mut self, id: ExpressionId, fields: &[Field], line: u32) -> Checked<Register> {
        let mut named = self.scopes.later_fields.get(&id).copied().unwrap_or(0);
        let mut items = 0;
        for field in fields {
            match *field {
                Field::Item(_) => items += 1,
                Field::Named { .. } => named += 1,
                Field::Keyed { key, .. } => named += usize::from(matches!(self.known(key), Some(Literal::String(_)))),
            }
        }
        if matches!(fields.last(), Some(&Field::Item(last)) if self.tree[last].kind.is_multiple()) {
            items -= 1;
        }
        let table = self.builder.reserve(1)?;
        self.builder.line = line;
        self.builder.emit(Opcode::NewTable, table, named.min(usize::from(OPEN - 1)) as u16, 0, items);
        Ok(table)
    }

    fn store_items(&mut self, table: Register, count: u16, stored: u32) {
        self.builder.emit(Opcode::InitList, table, table + 1, count, stored);
        self.builder.free = table + 1;
    }

    fn keyed_field(&mut self, table: Register, field: &Field) -> Checked {
        let base = self.builder.free;
        let (key, value) = match *field {
            Field::Named { name, value } => (Value::Literal(Literal::String(name)), value),
            Field::Keyed { key, value } => (self.value(key)?, value),
            Field::Item(_) => unreachable!("items are stored in batches"),
        };
        let key = self.hold(key)?;
        let value = self.value(value)?;
        let value = self.register(value)?;
        let access = self.access(Value::Temporary(table), key, self.builder.line)?;
        let is_named = matches!(field, Field::Named { .. }) && access.set == Opcode::SetField;
        self.builder.emit(if is_named { Opcode::InitField } else { access.set }, value, access.b, access.c, access.x);
        self.builder.free = base;
        Ok(())
    }
}
