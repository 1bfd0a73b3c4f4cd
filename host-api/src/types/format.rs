//! `Debug` for values. `{:?}` names an object, and `{:#?}` shows what it holds, much as Lua source would.

use std::ffi::c_void;
use std::fmt;

use perilune_vm::platform::native_stack;

use crate::{AnyUserData, Function, LuaString, MetaMethod, Result, Table, Value};

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if out.alternate() {
            return Printer { out, shown: Default::default() }.value(self, 0);
        }
        match self {
            Self::Nil => out.write_str("Nil"),
            Self::Boolean(boolean) => write!(out, "Boolean({boolean})"),
            Self::LightUserData(address) => write!(out, "{address:?}"),
            Self::Integer(integer) => write!(out, "Integer({integer})"),
            Self::Number(float) => write!(out, "Number({float})"),
            Self::String(string) => write!(out, "String({string:?})"),
            Self::Table(table) => write!(out, "Table({:?})", table.0),
            Self::Function(function) => write!(out, "{function:?}"),
            Self::Thread(thread) => write!(out, "{thread:?}"),
            Self::UserData(userdata) => write!(out, "AnyUserData({:?})", userdata.0),
            Self::Error(error) => write!(out, "Error({error:?})"),
            Self::Other(none) => match *none {},
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Value::Table(self.clone()).fmt(out)
    }
}

impl fmt::Debug for AnyUserData {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Value::UserData(self.clone()).fmt(out)
    }
}

struct Printer<'a, 'b> {
    out: &'a mut fmt::Formatter<'b>,
    /// A table is shown once, and after that by its address. So cycles end, and shared tables cost nothing more.
    shown: foldhash::HashSet<*const c_void>,
}

impl Printer<'_, '_> {
    fn value(&mut self, value: &Value, indent: usize) -> fmt::Result {
        match value {
            Value::Table(table) if !native_stack::is_exhausted() && self.shown.insert(table.to_pointer()) => {
                self.table(table, indent)
            }
            _ => self.flat(value),
        }
    }

    fn flat(&mut self, value: &Value) -> fmt::Result {
        match value {
            Value::Nil => self.out.write_str("nil"),
            Value::Boolean(boolean) => write!(self.out, "{boolean}"),
            Value::Integer(integer) => write!(self.out, "{integer}"),
            Value::Number(float) => write!(self.out, "{float}"),
            Value::String(string) => write!(self.out, "{string:?}"),
            Value::Error(error) => write!(self.out, "{error:?}"),
            Value::UserData(userdata) => match (own_text(userdata), userdata.type_name()) {
                (Ok(text), _) => write!(self.out, "{}", text.display()),
                (_, Ok(name)) => write!(self.out, "{}: {:p}", name.display(), value.to_pointer()),
                _ => write!(self.out, "userdata: {:p}", value.to_pointer()),
            },
            _ if value.is_null() => self.out.write_str("null"),
            _ => write!(self.out, "{}: {:p}", value.type_name(), value.to_pointer()),
        }
    }

    fn table(&mut self, table: &Table, indent: usize) -> fmt::Result {
        let mut pairs: Vec<(Value, Value)> = table.pairs().flatten().collect();
        if pairs.is_empty() {
            return self.out.write_str("{}");
        }
        pairs.sort_by(|(left, _), (right, _)| left.compare_as_keys(right));
        let is_list = (1..).zip(&pairs).all(|(position, (key, _))| key.as_integer() == Some(position));
        let margin = " ".repeat(indent);
        self.out.write_str("{\n")?;
        for (key, value) in &pairs {
            write!(self.out, "{margin}  ")?;
            if !is_list {
                self.key(key)?;
            }
            self.value(value, indent + 2)?;
            self.out.write_str(",\n")?;
        }
        write!(self.out, "{margin}}}")
    }

    fn key(&mut self, key: &Value) -> fmt::Result {
        if let Some(name) = key.as_string().filter(|name| is_name(name.bytes())) {
            return write!(self.out, "{} = ", name.display());
        }
        self.out.write_str("[")?;
        self.flat(key)?;
        self.out.write_str("] = ")
    }
}

fn is_name(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|first| !first.is_ascii_digit())
        && bytes.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// What a userdata's type says of it.
fn own_text(userdata: &AnyUserData) -> Result<LuaString> {
    let metatable = userdata.metatable()?;
    let describe: Function =
        metatable.get(MetaMethod::ToDebugString).or_else(|_| metatable.get(MetaMethod::ToString))?;
    describe.call(userdata)
}
