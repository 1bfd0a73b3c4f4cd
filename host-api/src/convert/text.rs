//! Strings. A number converts to one, as in Lua.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteVec};
use perilune_vm::heap::Gc;
use perilune_vm::object::LuaStr;

use super::{FromLua, IntoLua, usual};
use crate::definitions::Type;
use crate::state::{Handle, Raw, Session};
use crate::{BorrowedBytes, BorrowedStr, Error, Lua, LuaString, Result, Value};

impl Session {
    /// It may collect, and the result is not rooted.
    #[inline(always)]
    pub(crate) fn new_string(&self, bytes: &[u8]) -> Result<Gc<LuaStr>> {
        self.check(self.with(|context| context.new_string(bytes)))
    }

    /// [`Session::new_string`] for bytes that need not be checked when they come back.
    #[inline(always)]
    fn new_text(&self, text: &str) -> Result<Gc<LuaStr>> {
        // SAFETY: the string has the bytes of a `str`.
        self.new_string(text.as_bytes()).inspect(|string| unsafe { string.mark_as_text() })
    }
}

macro_rules! into_string {
    ($make:ident; $($text:ty: |$name:ident| $bytes:expr;)*) => {$(
        impl IntoLua for $text {
            const INTO_TYPE: &'static Type = Type::STRING;

            #[inline]
            fn into_lua(self, lua: &Lua) -> Result<Value> {
                let session = lua.0.enter()?;
                Ok(Value::String(LuaString(Handle::new(&session, IntoLua::into_raw(self, &session)?))))
            }

            #[inline(always)]
            fn into_raw(self, session: &Session) -> Result<Raw> {
                let $name = self;
                session.$make($bytes).map(Raw::from)
            }
        }
    )*};
}

into_string! {
    new_text;
    &str: |text| text;
    String: |text| &text;
    &String: |text| text;
    Box<str>: |text| &text;
    Cow<'_, str>: |text| &text;
    char: |character| character.encode_utf8(&mut [0; 4]);
    BorrowedStr: |text| &text;
    &BorrowedStr: |text| text;
}

into_string! {
    new_string;
    &CStr: |text| text.to_bytes();
    CString: |text| text.to_bytes();
    Cow<'_, CStr>: |text| text.to_bytes();
    &BStr: |text| text;
    BString: |text| &text[..];
    &OsStr: |text| text.as_encoded_bytes();
    OsString: |text| text.as_encoded_bytes();
    &Path: |path| path.as_os_str().as_encoded_bytes();
    PathBuf: |path| path.as_os_str().as_encoded_bytes();
    BorrowedBytes: |bytes| &bytes[..];
    &BorrowedBytes: |bytes| &bytes[..];
}

fn string_of(value: Value, lua: &Lua, to: &str) -> Result<LuaString> {
    let from = value.type_name();
    lua.coerce_string(value)?.ok_or_else(|| Error::conversion(from, to, Some("expected string or number")))
}

impl FromLua for LuaString {
    const FROM_TYPE: &'static Type = Type::STRING;

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        string_of(value, lua, "string")
    }

    usual!(|raw, session| raw.as_string().map(|_| Self(Handle::new(session, raw))));
}

impl FromLua for String {
    const FROM_TYPE: &'static Type = Type::STRING;

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        string_of(value, lua, "String")?.text().map(Self::from)
    }

    usual!(|raw, _| raw.as_string()?.text().map(Self::from));
}

macro_rules! from_string {
    ($($text:ty: |$name:ident| $convert:expr;)*) => {$(
        impl FromLua for $text {
            const FROM_TYPE: &'static Type = Type::STRING;

            fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
                let $name = string_of(value, lua, stringify!($text))?;
                $convert
            }

            usual!(|raw, session| {
                let $name = LuaString::from_usual(raw, session)?;
                Result::ok($convert)
            });
        }
    )*};
}

from_string! {
    Box<str>: |string| string.text().map(Self::from);
    BorrowedStr: |string| BorrowedStr::new(string);
    BorrowedBytes: |string| Ok(BorrowedBytes::new(string));
    BString: |string| Ok(string.bytes().into());
    CString: |string| Self::new(string.bytes()).map_err(|_| Error::conversion("string", "CString", Some("it holds a zero byte")));
    OsString: |string| string.bytes().to_vec().into_os_string().map_err(|_| Error::conversion("string", "OsString", Some("invalid UTF-8")));
    PathBuf: |string| string.bytes().to_vec().into_path_buf().map_err(|_| Error::conversion("string", "PathBuf", Some("invalid UTF-8")));
}

/// From a string of one character, or from a code point.
impl FromLua for char {
    const FROM_TYPE: &'static Type = Type::STRING;

    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        let character = match &value {
            Value::Integer(code) => {
                u32::try_from(*code).ok().and_then(Self::from_u32).ok_or("integer out of range when converting to char")
            }
            Value::String(string) => {
                string.text()?.parse().or(Err("expected string to have exactly one char when converting to char"))
            }
            _ => Err("expected string or integer"),
        };
        character.map_err(|reason| Error::conversion(value.type_name(), "char", Some(reason)))
    }
}
