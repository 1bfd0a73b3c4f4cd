//! Checking the arguments of a native function, with Lua's messages. Arguments count from 1.

use super::Call;
use crate::heap::Gc;
use crate::number::Number;
use crate::object::{LuaStr, Pending, Table, Tag, Thread, Value};

impl Call {
    /// Throws `message`, after the position of the caller.
    #[cold]
    pub fn error(&mut self, message: impl AsRef<[u8]>) -> Pending {
        self.error_at_level(1, message.as_ref())
    }

    /// "bad argument #`number` to 'name' (`problem`)".
    #[cold]
    pub fn bad_argument(&mut self, number: usize, problem: impl AsRef<[u8]>) -> Pending {
        self.bad_index(number as isize, problem)
    }

    /// [`Call::bad_argument`] for C, which may count from the end.
    #[cold]
    pub fn bad_index(&mut self, number: isize, problem: impl AsRef<[u8]>) -> Pending {
        let calls: Vec<_> = self.activations().take(2).collect();
        if calls.is_empty() {
            return self.error([format!("bad argument #{number} (").as_bytes(), problem.as_ref(), b")"].concat());
        }
        let name = calls.first().and_then(|call| call.name(calls.get(1)));
        let number = number - isize::from(name.as_ref().is_some_and(|name| name.kind == "method"));
        let function = self.stack.frame().function();
        let name = name
            .map(|name| name.name.into_owned())
            .or_else(|| self.objects.global_name(function))
            .unwrap_or(b"?".into());
        if number == 0 {
            return self.error([b"calling '", &name[..], b"' on bad self (", problem.as_ref(), b")"].concat());
        }
        self.error([format!("bad argument #{number} to '").as_bytes(), &name, b"' (", problem.as_ref(), b")"].concat())
    }

    /// "bad argument ... (`expected` expected, got ...)".
    #[cold]
    pub fn bad_type(&mut self, number: usize, expected: &str) -> Pending {
        self.bad_value(number as isize, self.given(number), expected.as_bytes())
    }

    /// [`Call::bad_type`] for C, which has found the `actual` value itself.
    #[cold]
    pub fn bad_value(&mut self, number: isize, actual: Option<Value>, expected: &[u8]) -> Pending {
        let actual = match actual {
            None => b"no value".to_vec(),
            Some(value) if value.tag() == Tag::LightUserdata => b"light userdata".to_vec(),
            Some(value) => self.describe_type(value),
        };
        self.bad_index(number, [expected, b" expected, got ", &actual].concat())
    }

    /// Fails with [`Call::bad_argument`] unless `holds`.
    #[inline(always)]
    pub fn check(&mut self, holds: bool, number: usize, problem: &str) -> Result<(), Pending> {
        if holds { Ok(()) } else { Err(self.bad_argument(number, problem)) }
    }

    /// An argument that may be nil, but must be given.
    #[inline(always)]
    pub fn any(&mut self, number: usize) -> Result<Value, Pending> {
        self.given(number).ok_or_else(|| self.bad_argument(number, "value expected"))
    }

    #[inline(always)]
    pub fn integer(&mut self, number: usize) -> Result<i64, Pending> {
        self.arg(number).as_integer().map_or_else(|| self.converted_integer(number), Ok)
    }

    #[inline(never)]
    fn converted_integer(&mut self, number: usize) -> Result<i64, Pending> {
        self.number(number)?
            .to_integer()
            .ok_or_else(|| self.bad_argument(number, "number has no integer representation"))
    }

    #[inline(always)]
    pub fn number(&mut self, number: usize) -> Result<Number, Pending> {
        self.arg(number).to_number().ok_or_else(|| self.bad_type(number, "number"))
    }

    #[inline(always)]
    pub fn float(&mut self, number: usize) -> Result<f64, Pending> {
        Ok(self.number(number)?.to_float())
    }

    /// A string. A number is turned into one in its place, so the result is rooted.
    #[inline(always)]
    pub fn text(&mut self, number: usize) -> Result<Gc<LuaStr>, Pending> {
        self.arg(number).as_string().map_or_else(|| self.converted_text(number), Ok)
    }

    #[inline(never)]
    fn converted_text(&mut self, number: usize) -> Result<Gc<LuaStr>, Pending> {
        let value = self.arg(number);
        let string = self.objects.coerce_to_string(value).ok_or_else(|| self.bad_type(number, "string"))?;
        self.set_arg(number, string);
        Ok(string)
    }

    #[inline(always)]
    pub fn table(&mut self, number: usize) -> Result<Gc<Table>, Pending> {
        self.arg(number).as_table().ok_or_else(|| self.bad_type(number, "table"))
    }

    #[inline(always)]
    pub fn function(&mut self, number: usize) -> Result<Value, Pending> {
        Some(self.arg(number)).filter(|value| value.is_function()).ok_or_else(|| self.bad_type(number, "function"))
    }

    #[inline(always)]
    pub fn coroutine(&mut self, number: usize) -> Result<Gc<Thread>, Pending> {
        self.arg(number).as_thread().ok_or_else(|| self.bad_type(number, "thread"))
    }

    /// An argument that may be nil or left out, as in `call.optional(2, Call::integer)?`.
    #[inline(always)]
    pub fn optional<T>(
        &mut self,
        number: usize,
        read: impl FnOnce(&mut Self, usize) -> Result<T, Pending>,
    ) -> Result<Option<T>, Pending> {
        if self.arg(number).is_nil() { Ok(None) } else { read(self, number).map(Some) }
    }

    /// One of some named options. The argument may be left out if there is a `default`.
    pub fn choice<T: Copy>(&mut self, number: usize, default: Option<T>, options: &[(&str, T)]) -> Result<T, Pending> {
        if let Some(default) = default.filter(|_| self.arg(number).is_nil()) {
            return Ok(default);
        }
        let name = self.text(number)?;
        let option = options.iter().find(|option| option.0.as_bytes() == name.bytes());
        option
            .map(|option| option.1)
            .ok_or_else(|| self.bad_argument(number, [b"invalid option '", name.bytes(), b"'"].concat()))
    }
}
