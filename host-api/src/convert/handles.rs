//! The types that already are Lua values, and the choices between types.

use either::Either;

use super::{FromLua, IntoLua, short_type_name, usual};
use crate::definitions::Type;
use crate::state::{Handle, Raw, Session};
use crate::userdata::Instance;
use crate::{AnyUserData, Error, Function, LightUserData, Lua, LuaString, Result, Table, Thread, Thrown, Value};

impl IntoLua for Value {
    #[inline(always)]
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(self)
    }

    #[inline(always)]
    fn into_raw(self, session: &Session) -> Result<Raw> {
        self.to_raw(session)
    }
}

impl IntoLua for &Value {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(self.clone())
    }

    #[inline(always)]
    fn into_raw(self, session: &Session) -> Result<Raw> {
        self.to_raw(session)
    }
}

impl FromLua for Value {
    #[inline(always)]
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        Ok(value)
    }

    usual!(|raw, session| Some(Self::lift(raw, session)));
}

macro_rules! into_lua {
    ($($handle:ident $variant:ident $name:literal;)*) => {$(
        impl IntoLua for $handle {
            const INTO_TYPE: &'static Type = &Type::Named($name);

            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::$variant(self))
            }

            #[inline(always)]
            fn into_raw(self, session: &Session) -> Result<Raw> {
                self.0.raw_in(session)
            }
        }

        impl IntoLua for &$handle {
            const INTO_TYPE: &'static Type = &Type::Named($name);

            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::$variant(self.clone()))
            }

            #[inline(always)]
            fn into_raw(self, session: &Session) -> Result<Raw> {
                self.0.raw_in(session)
            }
        }
    )*};
}

into_lua! {
    LuaString String "string";
    Table Table "table";
    Function Function "function";
    Thread Thread "thread";
    AnyUserData UserData "userdata";
}

macro_rules! from_lua {
    ($($handle:ident $variant:ident $name:literal $(if |$raw:ident| $is_one:expr)?;)*) => {$(
        impl FromLua for $handle {
            const FROM_TYPE: &'static Type = &Type::Named($name);

            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                match value {
                    Value::$variant(handle) => Ok(handle),
                    other => Err(Error::conversion(other.type_name(), $name, None)),
                }
            }

            $(usual!(|$raw, session| $is_one.then(|| Self(Handle::new(session, $raw))));)?
        }
    )*};
}

from_lua! {
    Table Table "table" if |raw| raw.as_table().is_some();
    Function Function "function" if |raw| raw.is_function();
    Thread Thread "thread" if |raw| raw.as_thread().is_some();
    AnyUserData UserData "userdata" if |raw| Instance::is_in(raw);
    LightUserData LightUserData "lightuserdata";
}

impl IntoLua for LightUserData {
    const INTO_TYPE: &'static Type = &Type::Named("lightuserdata");

    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::LightUserData(self))
    }
}

impl IntoLua for Error {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Error(Box::new(self)))
    }
}

#[cfg(feature = "anyhow")]
impl IntoLua for anyhow::Error {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        Error::from(self).into_lua(lua)
    }
}

/// Any other value becomes an error that is only its text.
impl FromLua for Error {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        match value {
            Value::Error(error) => Ok(*error),
            other => other.to_string().map(Self::RuntimeError),
        }
    }
}

impl<T: IntoLua> IntoLua for Option<T> {
    const INTO_TYPE: &'static Type = &Type::Optional(T::INTO_TYPE);

    fn into_lua(self, lua: &Lua) -> Result<Value> {
        self.map_or(Ok(Value::Nil), |value| value.into_lua(lua))
    }

    #[inline(always)]
    fn into_raw(self, session: &Session) -> Result<Raw> {
        self.map_or(Ok(Raw::NIL), |value| value.into_raw(session))
    }
}

impl<T: FromLua> FromLua for Option<T> {
    const FROM_TYPE: &'static Type = &Type::Optional(T::FROM_TYPE);
    const HAS_USUAL: bool = T::HAS_USUAL;

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        if value.is_nil() { Ok(None) } else { T::from_lua(value, lua).map(Some) }
    }

    #[inline(always)]
    fn from_usual(raw: Raw, session: &Session) -> Option<Self> {
        if raw.is_nil() { Some(None) } else { T::from_usual(raw, session).map(Some) }
    }
}

impl<L: IntoLua, R: IntoLua> IntoLua for Either<L, R> {
    const INTO_TYPE: &'static Type = &Type::Either(L::INTO_TYPE, R::INTO_TYPE);

    fn into_lua(self, lua: &Lua) -> Result<Value> {
        self.either(|left| left.into_lua(lua), |right| right.into_lua(lua))
    }
}

/// The left type is tried first.
impl<L: FromLua, R: FromLua> FromLua for Either<L, R> {
    const FROM_TYPE: &'static Type = &Type::Either(L::FROM_TYPE, R::FROM_TYPE);

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let from = value.type_name();
        L::from_lua(value.clone(), lua).map(Self::Left).or_else(|left| {
            R::from_lua(value, lua).map(Self::Right).map_err(|right| {
                let reasons = format!("{}; {}", left.message(), right.message());
                Error::conversion(from, short_type_name::<Self>(), Some(&reasons))
            })
        })
    }
}

impl Thrown {
    /// The value itself: a table is the very table that was thrown. `lua` is the runtime that threw it.
    pub fn value<T: FromLua>(&self, lua: &Lua) -> Result<T> {
        let session = lua.0.enter()?;
        T::from_raw(self.raw_in(&session).ok_or(Error::MismatchedLua)?, &session)
    }
}
