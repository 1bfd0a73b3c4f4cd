//! Tuples as several values. The last element may itself stand for several.

use perilune_vm::object::Slot;

use super::{FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, MultiValue, Role, from_slot, push};
use crate::boundary::{Entry, Results};
use crate::definitions::Types;
use crate::state::{Raw, Session};
use crate::{Lua, Result};

impl IntoLuaMulti for () {
    const INTO_TYPES: &'static Types = &Types::None;

    fn into_lua_multi(self, _: &Lua) -> Result<MultiValue> {
        Ok(MultiValue::new())
    }

    #[inline(always)]
    fn push_all(self, _: &Session) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn into_results(self, _: &Session) -> Result<Results> {
        Ok(Results::NONE)
    }
}

impl FromLuaMulti for () {
    const FROM_TYPES: &'static Types = &Types::None;
    const HAS_USUAL_VALUES: bool = true;

    #[inline(always)]
    fn from_usual_values(_: &[Slot], _: &Session) -> Option<Self> {
        Some(())
    }

    fn from_lua_multi(_: MultiValue, _: &Lua) -> Result<Self> {
        Ok(())
    }

    #[inline(always)]
    fn from_call(entry: &Entry) -> Result<Self> {
        entry.run_for_one().map(drop)
    }

    #[inline(always)]
    fn from_frame(_: &Session, _: usize, _: Role) -> Result<Self> {
        Ok(())
    }
}

/// The types of some values, and then those of the rest.
macro_rules! types {
    (; $rest:expr) => { $rest };
    ($first:expr, $($next:expr,)*; $rest:expr) => { &Types::First($first, types!($($next,)*; $rest)) };
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($single:ident)*) => {
        #[allow(non_snake_case, reason = "each element is named for its type")]
        impl<$($single: IntoLua,)* Last: IntoLuaMulti> IntoLuaMulti for ($($single,)* Last,) {
            const INTO_TYPES: &'static Types = types!($($single::INTO_TYPE,)*; Last::INTO_TYPES);

            fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
                let ($($single,)* last,) = self;
                let mut values = MultiValue::from_vec(vec![$($single.into_lua(lua)?),*]);
                values.extend(last.into_lua_multi(lua)?);
                Ok(values)
            }

            #[inline(always)]
            fn push_all(self, session: &Session) -> Result<()> {
                let ($($single,)* last,) = self;
                $(push($single, session)?;)*
                last.push_all(session)
            }
        }

        #[allow(non_snake_case, unused_mut, reason = "each element is named for its type, and there may be only the last")]
        impl<$($single: FromLua,)* Last: FromLuaMulti> FromLuaMulti for ($($single,)* Last,) {
            const FROM_TYPES: &'static Types = types!($($single::FROM_TYPE,)*; Last::FROM_TYPES);
            const HAS_USUAL_VALUES: bool = $($single::HAS_USUAL &&)* Last::HAS_USUAL_VALUES;

            #[inline(always)]
            fn from_usual_values(mut values: &[Slot], session: &Session) -> Option<Self> {
                $(let $single = $single::from_usual(values.split_off_first().map_or(Raw::NIL, Slot::get), session)?;)*
                Some(($($single,)* Last::from_usual_values(values, session)?,))
            }

            fn from_lua_multi(mut values: MultiValue, lua: &Lua) -> Result<Self> {
                $(let $single = $single::from_lua(values.pop_front().unwrap_or_default(), lua)?;)*
                Ok(($($single,)* Last::from_lua_multi(values, lua)?,))
            }

            #[inline(always)]
            fn from_frame(session: &Session, mut skipped: usize, role: Role) -> Result<Self> {
                $(let $single = from_slot(session, skipped, role)?;
                skipped += 1;)*
                Ok(($($single,)* Last::from_frame(session, skipped, role)?,))
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O);
