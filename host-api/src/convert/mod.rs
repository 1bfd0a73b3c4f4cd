//! Conversions between Rust and Lua values.
//!
//! Each trait has one method that hosts write, in terms of [`Value`], and hidden ones that the crate calls, in terms of raw
//! values and frames. The common types override those, so that crossing with them makes no handle and allocates nothing.

mod calls;
mod collections;
mod handles;
mod multi;
mod numbers;
mod text;
mod tuples;
mod type_name;

pub(crate) use calls::{arguments, given_arguments};
pub use multi::{MultiValue, Variadic};
use perilune_vm::object::Slot;
use perilune_vm::platform::native_stack;
pub(crate) use type_name::short_type_name;

use crate::boundary::{Entry, Results};
use crate::definitions::{Type, Types};
use crate::state::{Raw, Session};
use crate::{Error, Lua, Result, Value};

/// A type that becomes one Lua value.
///
/// ```
/// use perilune::{IntoLua, Lua, Result, Value};
///
/// struct Celsius(f64);
///
/// impl IntoLua for Celsius {
///     fn into_lua(self, lua: &Lua) -> Result<Value> {
///         format!("{} C", self.0).into_lua(lua)
///     }
/// }
///
/// assert_eq!(Lua::new().convert::<String>(Celsius(21.5))?, "21.5 C");
/// # Result::Ok(())
/// ```
pub trait IntoLua: Sized {
    /// What definitions call it.
    #[doc(hidden)]
    const INTO_TYPE: &'static Type = Type::ANY;

    /// Converts it.
    fn into_lua(self, lua: &Lua) -> Result<Value>;

    /// The result is not rooted.
    #[doc(hidden)]
    #[inline]
    fn into_raw(self, session: &Session) -> Result<Raw> {
        self.into_lua(session.lua())?.to_raw(session)
    }
}

/// A closure that makes a value when it is converted.
#[doc(hidden)]
pub struct Deferred<F>(pub F);

impl<F: FnOnce(&Lua) -> Result<Value>> IntoLua for Deferred<F> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        self.0(lua)
    }
}

/// A value that has been converted, for where a conversion is asked for. Nothing may collect while it is not rooted.
pub(crate) struct Converted(pub(crate) Raw);

impl IntoLua for Converted {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        Ok(Value::lift(self.0, &lua.0.inspect()))
    }

    #[inline(always)]
    fn into_raw(self, _: &Session) -> Result<Raw> {
        Ok(self.0)
    }
}

/// A type that is made from one Lua value.
pub trait FromLua: Sized {
    /// What definitions call it.
    #[doc(hidden)]
    const FROM_TYPE: &'static Type = Type::ANY;

    /// Converts it.
    fn from_lua(value: Value, lua: &Lua) -> Result<Self>;

    /// Whether [`FromLua::from_usual`] ever succeeds.
    #[doc(hidden)]
    const HAS_USUAL: bool = false;

    /// Converts the values that are usual for the type, which takes no host code and no collection.
    #[doc(hidden)]
    #[inline(always)]
    fn from_usual(_: Raw, _: &Session) -> Option<Self> {
        None
    }

    /// `raw` need not be rooted.
    #[doc(hidden)]
    #[inline(always)]
    fn from_raw(raw: Raw, session: &Session) -> Result<Self> {
        match Self::from_usual(raw, session) {
            Some(value) => Ok(value),
            None => from_lifted(raw, session),
        }
    }
}

/// The body of a [`FromLua`] that has usual values.
macro_rules! usual {
    (|$raw:pat_param, $session:pat_param| $convert:expr) => {
        const HAS_USUAL: bool = true;

        #[inline(always)]
        fn from_usual($raw: Raw, $session: &Session) -> Option<Self> {
            $convert
        }
    };
}

pub(crate) use usual;

impl FromLua for Converted {
    usual!(|raw, _| Some(Self(raw)));

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        value.to_raw(&lua.0.inspect()).map(Self)
    }
}

/// The general way from a raw value, for the cases that a fast path leaves.
#[inline(never)]
fn from_lifted<T: FromLua>(raw: Raw, session: &Session) -> Result<T> {
    // A host's recursive type follows a script's tables as deeply as they go.
    if native_stack::is_exhausted() {
        return Err(Error::runtime(native_stack::OVERFLOW));
    }
    T::from_lua(Value::lift(raw, session), session.lua())
}

/// A type that becomes any number of Lua values: the arguments of a call, or the results of a host function.
pub trait IntoLuaMulti: Sized {
    /// What definitions call it.
    #[doc(hidden)]
    const INTO_TYPES: &'static Types = Types::ANY;

    /// Converts it.
    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue>;

    /// Pushes the values on the top frame.
    #[doc(hidden)]
    #[inline]
    fn push_all(self, session: &Session) -> Result<()> {
        push_each(self.into_lua_multi(session.lua())?.into_iter(), session)
    }

    /// Makes the values the results of the running host function.
    #[doc(hidden)]
    #[inline(always)]
    fn into_results(self, session: &Session) -> Result<Results> {
        let start = session.count();
        self.push_all(session)?;
        Ok(Results::after(session, start))
    }
}

/// A type that is made from any number of Lua values. Missing values count as nil, and extra ones are ignored.
pub trait FromLuaMulti: Sized {
    /// What definitions call it.
    #[doc(hidden)]
    const FROM_TYPES: &'static Types = Types::ANY;

    /// Converts them.
    fn from_lua_multi(values: MultiValue, lua: &Lua) -> Result<Self>;

    /// Whether [`FromLuaMulti::from_usual_values`] ever succeeds.
    #[doc(hidden)]
    const HAS_USUAL_VALUES: bool = false;

    /// As [`FromLua::from_usual`].
    #[doc(hidden)]
    #[inline(always)]
    fn from_usual_values(_: &[Slot], _: &Session) -> Option<Self> {
        None
    }

    /// Makes the call that an entry holds, and converts its results.
    #[doc(hidden)]
    #[inline(always)]
    fn from_call(entry: &Entry) -> Result<Self> {
        entry.run()?.results()
    }

    /// Converts the values of the top frame but the first `skipped`.
    #[doc(hidden)]
    #[inline]
    fn from_frame(session: &Session, skipped: usize, _: Role) -> Result<Self> {
        Self::from_lua_multi(session.with_values(skipped, |values| MultiValue::lift(values, session)), session.lua())
    }
}

/// What the values of a frame are, which decides whether an error names a position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Arguments,
    Results,
}

/// Converts the value of the top frame at `index`, which counts from 0.
#[inline(always)]
fn from_slot<T: FromLua>(session: &Session, index: usize, role: Role) -> Result<T> {
    T::from_raw(session.arg(index + 1), session).map_err(|error| {
        if role == Role::Arguments { blame_argument(error, index + 1, std::any::type_name::<T>()) } else { error }
    })
}

/// The error for an argument that does not convert to the Rust type `parameter`.
#[cold]
fn blame_argument(error: Error, position: usize, parameter: &str) -> Error {
    if !matches!(error, Error::UserDataTypeMismatch) {
        return error.in_argument(position);
    }
    let wanted = Error::wanted_userdata(type_name::without_wrappers(&type_name::shorten(parameter)));
    Error::WithContext { context: wanted, cause: error.into() }.in_argument(position)
}

#[inline(always)]
fn push(value: impl IntoLua, session: &Session) -> Result<()> {
    let raw = value.into_raw(session)?;
    session.with(|context| context.push(raw));
    Ok(())
}

#[inline]
fn push_each(mut values: impl ExactSizeIterator<Item: IntoLua>, session: &Session) -> Result<()> {
    if !session.check(session.with(|context| context.make_room(values.len())))? {
        return Err(Error::StackError);
    }
    values.try_for_each(
        #[inline(always)]
        |value| push(value, session),
    )
}

impl<T: IntoLua> IntoLuaMulti for T {
    const INTO_TYPES: &'static Types = &Types::First(T::INTO_TYPE, &Types::None);

    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        Ok(MultiValue::from_iter([self.into_lua(lua)?]))
    }

    #[inline(always)]
    fn push_all(self, session: &Session) -> Result<()> {
        push(self, session)
    }

    #[inline(always)]
    fn into_results(self, session: &Session) -> Result<Results> {
        Ok(Results::one(session, self.into_raw(session)?))
    }
}

impl<T: FromLua> FromLuaMulti for T {
    const FROM_TYPES: &'static Types = &Types::First(T::FROM_TYPE, &Types::None);
    const HAS_USUAL_VALUES: bool = T::HAS_USUAL;

    #[inline(always)]
    fn from_usual_values(values: &[Slot], session: &Session) -> Option<Self> {
        T::from_usual(values.first().map_or(Raw::NIL, Slot::get), session)
    }

    fn from_lua_multi(mut values: MultiValue, lua: &Lua) -> Result<Self> {
        T::from_lua(values.pop_front().unwrap_or_default(), lua)
    }

    #[inline(always)]
    fn from_call(entry: &Entry) -> Result<Self> {
        let (first, session) = entry.run_for_one()?;
        T::from_raw(first, session)
    }

    #[inline(always)]
    fn from_frame(session: &Session, skipped: usize, role: Role) -> Result<Self> {
        from_slot(session, skipped, role)
    }
}

/// Lua's convention for failure: the value, or nil and the error.
impl<T: IntoLua, E: IntoLua> IntoLuaMulti for std::result::Result<T, E> {
    const INTO_TYPES: &'static Types = <(Option<T>, Option<E>)>::INTO_TYPES;

    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        self.map_or_else(|error| (Value::Nil, error).into_lua_multi(lua), |value| value.into_lua_multi(lua))
    }
}

/// Nothing, or nil and the error.
impl<E: IntoLua> IntoLuaMulti for std::result::Result<(), E> {
    const INTO_TYPES: &'static Types = &Types::First(&Type::Named("nil"), <Option<E>>::INTO_TYPES);

    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        self.map_or_else(|error| (Value::Nil, error).into_lua_multi(lua), |()| Ok(MultiValue::new()))
    }
}
