//! Lists of arguments or results.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use perilune_vm::object::Slot;

use super::{FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Role, from_slot, push_each};
use crate::definitions::Types;
use crate::state::Session;
use crate::{Lua, Result, Value};

/// Any number of values of any types.
#[derive(Clone, Debug, Default)]
pub struct MultiValue(VecDeque<Value>);

/// Any number of values of one type, like `...`. It comes last in a tuple.
///
/// ```
/// use perilune::{Lua, Variadic};
///
/// let lua = Lua::new();
/// let sum = lua.create_function(|_, numbers: Variadic<i64>| Ok(numbers.iter().sum::<i64>()))?;
/// assert_eq!(sum.call::<i64>((1, 2, 3))?, 6);
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Variadic<T>(Vec<T>);

macro_rules! list {
    ([$($parameter:ident)?] $list:ty, $item:ty, $inner:ident) => {
        impl<$($parameter)?> $list {
            /// No values.
            pub const fn new() -> Self {
                Self($inner::new())
            }

            /// No values, with room for `capacity`.
            #[inline]
            pub fn with_capacity(capacity: usize) -> Self {
                Self($inner::with_capacity(capacity))
            }
        }

        impl<$($parameter)?> Deref for $list {
            type Target = $inner<$item>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl<$($parameter)?> DerefMut for $list {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        }

        impl<$($parameter)?> From<Vec<$item>> for $list {
            fn from(values: Vec<$item>) -> Self {
                Self(values.into())
            }
        }

        impl<$($parameter)?> From<$list> for Vec<$item> {
            fn from(values: $list) -> Self {
                values.0.into()
            }
        }

        impl<$($parameter)?> FromIterator<$item> for $list {
            fn from_iter<I: IntoIterator<Item = $item>>(values: I) -> Self {
                Self(values.into_iter().collect())
            }
        }

        impl<$($parameter)?> IntoIterator for $list {
            type Item = $item;
            type IntoIter = <$inner<$item> as IntoIterator>::IntoIter;

            fn into_iter(self) -> Self::IntoIter {
                self.0.into_iter()
            }
        }

        impl<'a, $($parameter)?> IntoIterator for &'a $list {
            type Item = &'a $item;
            type IntoIter = <&'a $inner<$item> as IntoIterator>::IntoIter;

            fn into_iter(self) -> Self::IntoIter {
                self.0.iter()
            }
        }
    };
}

list!([] MultiValue, Value, VecDeque);
list!([T] Variadic<T>, T, Vec);

impl MultiValue {
    #[inline(always)]
    pub(super) fn lift(values: &[Slot], session: &Session) -> Self {
        let mut lifted = Vec::with_capacity(values.len());
        lifted.extend(values.iter().map(
            #[inline(always)]
            |value| Value::lift(value.get(), session),
        ));
        lifted.into()
    }

    /// The values of a vector.
    pub fn from_vec(values: Vec<Value>) -> Self {
        values.into()
    }

    /// The values as a vector.
    pub fn into_vec(self) -> Vec<Value> {
        self.into()
    }
}

impl<T> Default for Variadic<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl IntoLuaMulti for MultiValue {
    #[inline]
    fn into_lua_multi(self, _: &Lua) -> Result<MultiValue> {
        Ok(self)
    }

    #[inline]
    fn push_all(self, session: &Session) -> Result<()> {
        (&self).push_all(session)
    }
}

impl IntoLuaMulti for &MultiValue {
    fn into_lua_multi(self, _: &Lua) -> Result<MultiValue> {
        Ok(self.clone())
    }

    fn push_all(self, session: &Session) -> Result<()> {
        push_each(self.iter(), session)
    }
}

impl FromLuaMulti for MultiValue {
    const HAS_USUAL_VALUES: bool = true;

    #[inline(always)]
    fn from_usual_values(values: &[Slot], session: &Session) -> Option<Self> {
        Some(Self::lift(values, session))
    }

    #[inline]
    fn from_lua_multi(values: MultiValue, _: &Lua) -> Result<Self> {
        Ok(values)
    }
}

impl<T: IntoLua> IntoLuaMulti for Variadic<T> {
    const INTO_TYPES: &'static Types = &Types::Repeated(T::INTO_TYPE);

    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        self.into_iter().map(|value| value.into_lua(lua)).collect()
    }

    fn push_all(self, session: &Session) -> Result<()> {
        push_each(self.into_iter(), session)
    }
}

impl<T: FromLua> FromLuaMulti for Variadic<T> {
    const FROM_TYPES: &'static Types = &Types::Repeated(T::FROM_TYPE);
    const HAS_USUAL_VALUES: bool = T::HAS_USUAL;

    #[inline(always)]
    fn from_usual_values(values: &[Slot], session: &Session) -> Option<Self> {
        let mut all = Self::with_capacity(values.len());
        for value in values {
            all.push(T::from_usual(value.get(), session)?);
        }
        Some(all)
    }

    fn from_lua_multi(values: MultiValue, lua: &Lua) -> Result<Self> {
        values.into_iter().map(|value| T::from_lua(value, lua)).collect()
    }

    fn from_frame(session: &Session, skipped: usize, role: Role) -> Result<Self> {
        (skipped..session.count()).map(|index| from_slot(session, index, role)).collect()
    }
}
