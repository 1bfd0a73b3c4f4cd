//! Numbers and booleans. A number that a Rust type cannot hold is an error: it is never wrapped, clamped or truncated.
//! Only under the `lua54` feature does one too large for `f32` become infinite, as in mlua.

use std::num::{NonZero, Saturating, Wrapping};

use perilune_vm::number::{self, Number};

use super::{FromLua, IntoLua, usual};
use crate::definitions::Type;
use crate::state::{Raw, Session};
use crate::{Error, Lua, Result, Value};

/// Past this, a whole float does not fit an `i128`.
const I128_LIMIT: f64 = -(i128::MIN as f64);

fn number_of(value: &Value, to: &str) -> Result<Number> {
    let number = match value {
        Value::Integer(integer) => Some(Number::Integer(*integer)),
        Value::Number(float) => Some(Number::Float(*float)),
        Value::String(text) => number::parse(text.bytes()),
        _ => None,
    };
    number
        .ok_or_else(|| Error::conversion(value.type_name(), to, Some("expected number or string coercible to number")))
}

fn integer_of<T: TryFrom<i128>>(value: &Value, to: &str) -> Result<T> {
    let failure = |message| Error::conversion(value.type_name(), to, Some(message));
    let wide = match number_of(value, to)? {
        Number::Integer(integer) => integer.into(),
        Number::Float(float) if float.abs() >= I128_LIMIT => return Err(failure("out of range")),
        Number::Float(float) if float.fract() == 0.0 => float as i128,
        Number::Float(_) => return Err(failure("not a whole number")),
    };
    T::try_from(wide).map_err(|_| failure("out of range"))
}

macro_rules! integers {
    ($($integer:ident)*) => {$(
        /// One that does not fit a Lua integer becomes a float, as such a numeral does.
        impl IntoLua for $integer {
            const INTO_TYPE: &'static Type = Type::INTEGER;

            #[inline]
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(i64::try_from(self).map_or(Value::Number(self as f64), Value::Integer))
            }

            #[inline(always)]
            fn into_raw(self, _: &Session) -> Result<Raw> {
                Ok(i64::try_from(self).map_or((self as f64).into(), Raw::from))
            }
        }

        impl FromLua for $integer {
            const FROM_TYPE: &'static Type = Type::INTEGER;

            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                integer_of(&value, stringify!($integer))
            }

            usual!(|raw, _| raw.as_integer()?.try_into().ok());
        }

        impl IntoLua for NonZero<$integer> {
            const INTO_TYPE: &'static Type = Type::INTEGER;

            fn into_lua(self, lua: &Lua) -> Result<Value> {
                self.get().into_lua(lua)
            }
        }

        impl FromLua for NonZero<$integer> {
            const FROM_TYPE: &'static Type = Type::INTEGER;

            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                let to = concat!("NonZero<", stringify!($integer), ">");
                Self::new(integer_of(&value, to)?).ok_or_else(|| Error::conversion(value.type_name(), to, Some("zero is not valid for this type")))
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);

macro_rules! floats {
    ($($float:ident)*) => {$(
        impl IntoLua for $float {
            const INTO_TYPE: &'static Type = Type::NUMBER;

            #[inline]
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::Number(self.into()))
            }

            #[inline(always)]
            fn into_raw(self, _: &Session) -> Result<Raw> {
                Ok(f64::from(self).into())
            }
        }

        impl FromLua for $float {
            const FROM_TYPE: &'static Type = Type::NUMBER;

            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                let wide = number_of(&value, stringify!($float))?.to_float();
                if !crate::LIKE_MLUA && wide.is_finite() && (wide as Self).is_infinite() {
                    return Err(Error::conversion(value.type_name(), stringify!($float), Some("out of range")));
                }
                Ok(wide as Self)
            }

            usual!(|raw, _| {
                let float = raw.as_number()?.to_float() as Self;
                (size_of::<Self>() == size_of::<f64>() || float.is_finite()).then_some(float)
            });
        }
    )*};
}

floats!(f32 f64);

macro_rules! wrappers {
    ($($wrapper:ident)*) => {$(
        impl<T: IntoLua> IntoLua for $wrapper<T> {
            const INTO_TYPE: &'static Type = T::INTO_TYPE;

            fn into_lua(self, lua: &Lua) -> Result<Value> {
                self.0.into_lua(lua)
            }
        }

        impl<T: FromLua> FromLua for $wrapper<T> {
            const FROM_TYPE: &'static Type = T::FROM_TYPE;

            fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
                T::from_lua(value, lua).map(Self)
            }
        }
    )*};
}

wrappers!(Wrapping Saturating);

impl IntoLua for bool {
    const INTO_TYPE: &'static Type = Type::BOOLEAN;

    #[inline]
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Boolean(self))
    }

    #[inline(always)]
    fn into_raw(self, _: &Session) -> Result<Raw> {
        Ok(self.into())
    }
}

/// Lua's truth: all but nil and false is true.
impl FromLua for bool {
    const FROM_TYPE: &'static Type = Type::BOOLEAN;

    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        Ok(!matches!(value, Value::Nil | Value::Boolean(false)))
    }

    usual!(|raw, _| Some(raw.is_truthy()));
}
