//! The kinds of member that a host type can have.

use std::cell::RefCell;

use super::receiver::This;
use super::{AnyUserData, UserDataOwned};
#[cfg(feature = "async")]
use super::{UserDataRef, UserDataRefMut};
use crate::boundary::exclusive;
use crate::{FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, MaybeSend, Result};

/// Collects the methods of `T`.
pub trait UserDataMethods<T> {
    /// A method that borrows the value.
    fn add_method<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: Fn(&Lua, &T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti;

    /// A method that mutably borrows the value.
    fn add_method_mut<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: FnMut(&Lua, &mut T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti;

    /// A method that takes the value out of its userdata.
    fn add_method_once<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        T: 'static,
        M: Fn(&Lua, T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        self.add_function(name, move |lua, (This(value), arguments): (This<UserDataOwned<T>>, A)| {
            method(lua, value.0, arguments)
        });
    }

    /// A function, which is given all of its arguments. Called with `:`, the first is the [`AnyUserData`].
    fn add_function<F, A, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti;

    /// A function that changes its own state.
    fn add_function_mut<F, A, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: FnMut(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let function = RefCell::new(function);
        self.add_function(name, move |lua, arguments| exclusive(&function)?(lua, arguments));
    }

    /// A metamethod that borrows its first operand. For an operator whose other operand may come first, use
    /// [`add_meta_function`](Self::add_meta_function).
    fn add_meta_method<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: Fn(&Lua, &T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti;

    /// A metamethod that mutably borrows its first operand.
    fn add_meta_method_mut<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: FnMut(&Lua, &mut T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti;

    /// A metamethod that is given all of its operands.
    fn add_meta_function<F, A, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti;

    /// A metamethod that is given all of its operands, and changes its own state.
    fn add_meta_function_mut<F, A, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: FnMut(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let function = RefCell::new(function);
        self.add_meta_function(name, move |lua, arguments| exclusive(&function)?(lua, arguments));
    }

    /// A method that waits for a future, and borrows the value meanwhile.
    #[cfg(feature = "async")]
    fn add_async_method<M, A, FR, R>(&mut self, name: impl Into<String>, method: M)
    where
        T: 'static,
        M: Fn(Lua, UserDataRef<T>, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        self.add_async_function(name, move |lua, (This(value), arguments): (This<UserDataRef<T>>, A)| {
            method(lua, value, arguments)
        });
    }

    /// A method that waits for a future, and mutably borrows the value meanwhile.
    #[cfg(feature = "async")]
    fn add_async_method_mut<M, A, FR, R>(&mut self, name: impl Into<String>, method: M)
    where
        T: 'static,
        M: Fn(Lua, UserDataRefMut<T>, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        self.add_async_function(name, move |lua, (This(value), arguments): (This<UserDataRefMut<T>>, A)| {
            method(lua, value, arguments)
        });
    }

    /// A method that takes the value out of its userdata, and waits for a future.
    #[cfg(feature = "async")]
    fn add_async_method_once<M, A, FR, R>(&mut self, name: impl Into<String>, method: M)
    where
        T: 'static,
        M: Fn(Lua, T, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        self.add_async_function(name, move |lua, (This(value), arguments): (This<UserDataOwned<T>>, A)| {
            method(lua, value.0, arguments)
        });
    }

    /// A function that waits for a future, as [`Lua::create_async_function`] makes.
    #[cfg(feature = "async")]
    fn add_async_function<F, A, FR, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(Lua, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti;

    /// A metamethod that waits for a future, and borrows its first operand meanwhile.
    #[cfg(feature = "async")]
    fn add_async_meta_method<M, A, FR, R>(&mut self, name: impl Into<String>, method: M)
    where
        T: 'static,
        M: Fn(Lua, UserDataRef<T>, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        self.add_async_meta_function(name, move |lua, (This(value), arguments): (This<UserDataRef<T>>, A)| {
            method(lua, value, arguments)
        });
    }

    /// A metamethod that waits for a future, and mutably borrows its first operand meanwhile.
    #[cfg(feature = "async")]
    fn add_async_meta_method_mut<M, A, FR, R>(&mut self, name: impl Into<String>, method: M)
    where
        T: 'static,
        M: Fn(Lua, UserDataRefMut<T>, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        self.add_async_meta_function(name, move |lua, (This(value), arguments): (This<UserDataRefMut<T>>, A)| {
            method(lua, value, arguments)
        });
    }

    /// A metamethod that is given all of its operands, and waits for a future.
    #[cfg(feature = "async")]
    fn add_async_meta_function<F, A, FR, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(Lua, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti;
}

/// Collects the fields of `T`. Reading a key that is not a member gives nil, unless all of the type's members are fields
/// with getters: then it is an error.
pub trait UserDataFields<T> {
    /// A constant, which all values of the type share.
    fn add_field<V>(&mut self, name: impl Into<String>, value: V)
    where
        V: IntoLua + 'static;

    /// A field that is read by borrowing the value.
    fn add_field_method_get<M, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: Fn(&Lua, &T) -> Result<R> + MaybeSend + 'static,
        R: IntoLua;

    /// A field that is written by mutably borrowing the value.
    fn add_field_method_set<M, A>(&mut self, name: impl Into<String>, method: M)
    where
        M: FnMut(&Lua, &mut T, A) -> Result<()> + MaybeSend + 'static,
        A: FromLua;

    /// A field that is read from the userdata.
    fn add_field_function_get<F, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(&Lua, AnyUserData) -> Result<R> + MaybeSend + 'static,
        R: IntoLua;

    /// A field that is written through the userdata.
    fn add_field_function_set<F, A>(&mut self, name: impl Into<String>, function: F)
    where
        F: FnMut(&Lua, AnyUserData, A) -> Result<()> + MaybeSend + 'static,
        A: FromLua;

    /// A value in the metatable.
    fn add_meta_field<V>(&mut self, name: impl Into<String>, value: V)
    where
        V: IntoLua + 'static,
    {
        self.add_meta_field_with(name, move |_| Ok(value));
    }

    /// A value in the metatable, which `make` gives when the type is first used.
    fn add_meta_field_with<F, R>(&mut self, name: impl Into<String>, make: F)
    where
        F: FnOnce(&Lua) -> Result<R> + 'static,
        R: IntoLua;
}
