//! Expressions in general: chains of operators and suffixes, names, calls and lists of values.

use super::Generator;
use super::value::Value;
use crate::bytecode::{CALL_HEADER, OPEN, Opcode, Register, Routine};
use crate::compiler::scope::Meaning;
use crate::compiler::{Checked, step};
use crate::syntax::{ExpressionId, ExpressionKind, FunctionId, Literal, Symbol};

impl Generator<'_> {
    pub(super) fn known(&self, id: ExpressionId) -> Option<Literal> {
        self.scopes.constant(self.tree, id)
    }

    /// Makes the place where the value of `id` is taken the current one.
    pub(super) fn arrive_at(&mut self, id: ExpressionId) {
        let expression = &self.tree[id];
        (self.builder.line, self.builder.offset) = (expression.line, expression.next);
    }

    /// Compiles an expression for one value.
    pub(super) fn value(&mut self, id: ExpressionId) -> Checked<Value> {
        step(self.meter)?;
        let expression = &self.tree[id];
        let value = match (self.scopes.meaning(id), &expression.kind) {
            (Meaning::Local(variable), _) => self.variable(variable),
            (Meaning::Upvalue(index), _) => Value::Upvalue(index),
            (_, ExpressionKind::Literal(literal)) => Value::Literal(literal.get()),
            _ => return self.compound(id),
        };
        (self.builder.line, self.builder.offset) = (expression.line, expression.next);
        Ok(value)
    }

    #[inline(never)] // Keeps its large frame away from the simple cases.
    fn compound(&mut self, mut id: ExpressionId) -> Checked<Value> {
        let base = self.builder.free;
        let floor = self.chain.len();
        while let kind = &self.tree[id].kind
            && let Some(left) = kind.left()
            && !kind.is_logical()
            && self.scopes.meaning(id) == Meaning::AsWritten
        {
            self.chain.push(id);
            id = left;
        }
        let mut value = match self.scopes.meaning(id) {
            Meaning::Local(variable) => self.variable(variable),
            Meaning::Upvalue(index) => Value::Upvalue(index),
            _ => self.chain_start(id)?,
        };
        self.arrive_at(id);
        for index in (floor..self.chain.len()).rev() {
            let link = self.chain[index];
            value = self.chain_link(link, value, base)?;
            self.arrive_at(link);
        }
        self.chain.truncate(floor);
        Ok(value)
    }

    pub(super) fn push_expression(&mut self, id: ExpressionId) -> Checked<Register> {
        let value = self.value(id)?;
        self.push(value)
    }

    fn chain_start(&mut self, id: ExpressionId) -> Checked<Value> {
        if let Some(literal) = self.known(id) {
            return Ok(Value::Literal(literal));
        }
        let base = self.builder.free;
        match self.tree[id].kind {
            ExpressionKind::Name(name) => match self.name(id, name) {
                (variable, None) => Ok(variable),
                (environment, Some(key)) => self.index(environment, key, base, id),
            },
            ExpressionKind::Vararg => self.vararg(id),
            ExpressionKind::Function(function) => self.closure(function),
            ExpressionKind::Table { fields, line, last_line } => self.table(id, fields, line, last_line),
            ExpressionKind::Parenthesized(inner) => self.value(inner),
            ExpressionKind::Unary { operator, operand, line } => self.unary(operator, operand, line),
            _ => {
                self.logical_into(id, base)?;
                self.builder.reserve(1).map(Value::Temporary)
            }
        }
    }

    /// Applies the operator or suffix `id` to `left`, whose registers start at `base`.
    fn chain_link(&mut self, id: ExpressionId, left: Value, base: Register) -> Checked<Value> {
        match self.tree[id].kind {
            ExpressionKind::Binary { operator, right, line, .. } => self.binary(operator, left, right, base, line),
            ExpressionKind::Method { name, .. } => self.method(left, name, base),
            ExpressionKind::Call { callee, arguments, line } => {
                if !matches!(self.tree[callee].kind, ExpressionKind::Method { .. }) {
                    self.push(left)?;
                    self.builder.reserve_header()?;
                }
                self.call(base, &self.tree[arguments], line)
            }
            _ => {
                let (table, key) = self.table_and_key(id, left)?;
                self.index(table, key, base, id)
            }
        }
    }

    /// The variable that a name stands for. For a global, that is `_ENV`, and the key comes with it.
    pub(super) fn name(&self, id: ExpressionId, name: Symbol) -> (Value, Option<Value>) {
        let key = Some(Value::Literal(Literal::String(name)));
        match self.scopes.meaning(id) {
            Meaning::Local(variable) => (self.variable(variable), None),
            Meaning::Upvalue(index) => (Value::Upvalue(index), None),
            Meaning::GlobalInLocal(variable) => (self.variable(variable), key),
            Meaning::GlobalInUpvalue(index) => (Value::Upvalue(index), key),
            Meaning::AsWritten | Meaning::Constant(_) => unreachable!("a name that is not folded is resolved"),
        }
    }

    /// Holds the operands of a field or an index.
    pub(super) fn table_and_key(&mut self, id: ExpressionId, table: Value) -> Checked<(Value, Value)> {
        let table = self.hold_table(table)?;
        let key = match self.tree[id].kind {
            ExpressionKind::Field { name, .. } => Value::Literal(Literal::String(name)),
            ExpressionKind::Index { key, .. } => self.value(key)?,
            _ => unreachable!("only a field or an index has a key"),
        };
        let key = self.hold(key)?;
        // Only a short string can index an upvalue in place.
        Ok((if self.short_string(key).is_some() { table } else { self.hold(table)? }, key))
    }

    fn index(&mut self, table: Value, key: Value, base: Register, id: ExpressionId) -> Checked<Value> {
        self.arrive_at(id);
        let line = self.builder.line;
        if self.stands_for_varargs(table) {
            return Ok(Value::operation(Opcode::GetVararg, self.operand(key, line)?, 0, 0, base, line));
        }
        let access = self.access(table, key, line)?;
        Ok(Value::operation(access.get, access.b, access.c, access.x, base, line))
    }

    pub(super) fn closure(&mut self, function: FunctionId) -> Checked<Value> {
        let child = self.function(function)?;
        self.builder.children.push(child);
        self.builder.line = self.tree[function].last_line;
        let index = self.builder.children.len() as u32 - 1;
        Ok(Value::operation(Opcode::Closure, 0, 0, index, self.builder.free, self.builder.line))
    }

    /// Sets up a call at `base`, as far as its first argument.
    fn method(&mut self, object: Value, name: Symbol, base: Register) -> Checked<Value> {
        let object = self.register(object)?;
        self.builder.free = base;
        self.builder.reserve(1)?;
        self.builder.reserve_header()?;
        let receiver = self.builder.reserve(1)?;
        let key = Value::Literal(Literal::String(name));
        if let Some(name) = self.short_string(key) {
            let name = self.constant(name);
            self.builder.emit(Opcode::Method, base, object, 0, name);
        } else {
            self.put(Value::Local(object), receiver);
            let key = self.push(key)?;
            self.builder.emit(Opcode::GetIndex, base, receiver, key, 0);
            self.builder.free = key;
        }
        Ok(Value::Temporary(base))
    }

    fn call(&mut self, base: Register, arguments: &[ExpressionId], line: u32) -> Checked<Value> {
        let count = self.push_all(base + CALL_HEADER, arguments)?;
        self.builder.line = line;
        Ok(self.emit_call(base, count))
    }

    pub(super) fn call_routine(&mut self, routine: Routine, argument: Value, line: u32) -> Checked<Value> {
        let (base, constant) = (self.builder.reserve(1)?, self.constants.index_of_routine(routine));
        self.builder.line = line;
        self.builder.emit(Opcode::LoadConst, base, 0, 0, constant);
        self.builder.reserve_header()?;
        self.push(argument)?;
        Ok(self.emit_call(base, 1))
    }

    fn emit_call(&mut self, base: Register, count: u16) -> Value {
        self.builder.emit(Opcode::Call, base, count, 1, 0);
        self.builder.headers -= 1;
        self.builder.free = base + 1;
        Value::Temporary(base)
    }

    /// Pushes one value for each expression, and gives the first register.
    pub(super) fn push_each(&mut self, list: &[ExpressionId]) -> Checked<Register> {
        let first = self.builder.free;
        list.iter().try_for_each(|&id| self.push_expression(id).map(drop))?;
        Ok(first)
    }

    /// Pushes every value of a list, and gives the number of values from `first` up, or [`OPEN`].
    pub(super) fn push_all(&mut self, first: Register, list: &[ExpressionId]) -> Checked<u16> {
        for (index, &id) in list.iter().enumerate() {
            if index + 1 == list.len() && self.tree[id].kind.is_multiple() {
                return self.push_results(id, OPEN).map(|()| OPEN);
            }
            self.push_expression(id)?;
        }
        Ok(self.builder.free - first)
    }

    /// Pushes `count` values of a call or of `...`. Open results take no registers.
    pub(super) fn push_results(&mut self, id: ExpressionId, count: u16) -> Checked {
        self.builder.free = self.push_expression(id)?;
        if let Some(producer) = self.builder.code.last_mut() {
            producer.c = count;
        }
        self.builder.reserve(if count == OPEN { 0 } else { count.into() }).map(drop)
    }

    /// Pushes exactly `wanted` values from a list, and gives the first register.
    pub(super) fn push_adjusted(&mut self, list: &[ExpressionId], wanted: usize) -> Checked<Register> {
        // Taking the registers first checks that the counts below fit their operands.
        let first = self.builder.reserve(wanted)?;
        let end = std::mem::replace(&mut self.builder.free, first);
        for (index, &id) in list.iter().enumerate() {
            if index + 1 == list.len() && self.tree[id].kind.is_multiple() {
                self.push_results(id, end.saturating_sub(self.builder.free))?;
                self.arrive_at(id);
            } else {
                self.push_expression(id)?;
            }
        }
        if self.builder.free < end {
            self.builder.load_nil(self.builder.free, end - self.builder.free);
        }
        self.builder.free = end;
        Ok(first)
    }
}
