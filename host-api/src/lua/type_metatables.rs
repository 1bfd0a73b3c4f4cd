//! The metatables that all values of a type share.

use perilune_vm::object::Tag;

use crate::state::Handle;
use crate::{Function, LightUserData, Lua, LuaString, Number, Table, Thread};

/// A Rust type that stands for a Lua type whose values share one metatable. Other crates cannot name it.
pub trait LuaType {
    const TAG: Tag;
}

macro_rules! lua_types {
    ($($type:ty: $tag:ident,)*) => {$(
        impl LuaType for $type {
            const TAG: Tag = Tag::$tag;
        }
    )*};
}

lua_types! {
    bool: True,
    Number: Float,
    LightUserData: LightUserdata,
    LuaString: String,
    Function: Closure,
    Thread: Thread,
}

impl Lua {
    /// The metatable of a type: `bool`, [`Number`], [`LightUserData`], [`LuaString`], [`Function`] or [`Thread`].
    pub fn type_metatable<T: LuaType>(&self) -> Option<Table> {
        let session = self.0.inspect();
        let metatable = session.with(|context| context.objects.type_metatable(T::TAG))?;
        Some(Table(Handle::new(&session, metatable.into())))
    }

    /// Sets or removes the metatable of a type. A table of another runtime is ignored.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_type_metatable::<perilune::Number>(Some(lua.load("{ __index = math }").eval()?));
    /// assert_eq!(lua.load("(2.5):floor()").eval::<i64>()?, 2);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_type_metatable<T: LuaType>(&self, metatable: Option<Table>) {
        if let Ok(session) = self.0.enter_to_call()
            && metatable.as_ref().is_none_or(|table| table.0.raw_in(&session).is_ok())
        {
            let metatable = metatable.as_ref().map(Table::object);
            session.with(|context| context.objects.set_type_metatable(T::TAG, metatable));
        }
    }
}
