//! The named variables of a call in progress.

use crate::Context;
use crate::heap::Gc;
use crate::object::{Thread, Value};

/// Where a variable is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariableKind {
    /// By the number of its slot, which is negative for a vararg.
    Local(i64),
    Upvalue(usize),
}

/// A variable as it was when it was looked at. Its value is not rooted.
pub struct Variable {
    pub kind: VariableKind,
    pub name: Vec<u8>,
    pub value: Value,
}

impl Context {
    /// The upvalues, locals and varargs of the script function at `level`. Of two with one name, the later hides the earlier.
    /// It deoptimises the frame.
    pub fn variables(&mut self, thread: Gc<Thread>, level: usize) -> Vec<Variable> {
        let Some(call) = self.interpreted_activation(thread, level) else { return Vec::new() };
        let (Some((proto, pc)), Some(closure)) = (call.script, call.function.as_closure()) else { return Vec::new() };
        let upvalues = proto.prototype.upvalues.iter().zip(closure.cells()).enumerate();
        let upvalues = upvalues.filter_map(|(index, (upvalue, cell))| {
            let name = upvalue.name.as_deref()?.to_vec();
            Some(Variable { kind: VariableKind::Upvalue(index), name, value: cell.get().get() })
        });
        let local = |number: i64| {
            let local = self.stack.local_in_slot(thread, call, number)?;
            Some(Variable { kind: VariableKind::Local(number), name: local.name, value: local.value })
        };
        let locals = proto.prototype.locals_at(pc).filter_map(|it| local(i64::from(it.register) + 1));
        // The names in parentheses are the compiler's own.
        let locals = locals.filter(|local| !local.name.starts_with(b"("));
        let varargs = (1..).map_while(|number: i64| {
            local(-number).map(|vararg| Variable { name: format!("...[{number}]").into_bytes(), ..vararg })
        });
        upvalues.chain(locals).chain(varargs).collect()
    }

    /// Assigns to a variable of the call at `level`. It may invalidate compiled code.
    pub fn set_variable(&mut self, thread: Gc<Thread>, level: usize, kind: VariableKind, value: Value) {
        let Some(call) = self.interpreted_activation(thread, level) else { return };
        match kind {
            VariableKind::Local(number) => {
                self.stack.local_in_slot(thread, call, number).inspect(|local| self.set_local(local, value));
            }
            VariableKind::Upvalue(index) => {
                let cell = call.function.as_closure().and_then(|closure| Some(closure.cells().get(index)?.get()));
                cell.inspect(|&cell| self.objects.set_cell(cell, value));
            }
        }
    }
}
