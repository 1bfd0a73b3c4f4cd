//! What tables and userdata have in common.

mod path;

use path::Key;
use perilune_vm::object::Tag;

#[cfg(feature = "async")]
use crate::AsyncCallFuture;
use crate::sealed::Sealed;
use crate::state::{Raw, Session};
use crate::types::operations::{ASSIGN, INDEX};
use crate::{AnyUserData, Error, FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Result, Table, Value, WeakLua};

/// Using a table or a userdata as a script would, metamethods and all.
pub trait ObjectLike: Sealed {
    /// `object[key]`.
    fn get<V: FromLua>(&self, key: impl IntoLua) -> Result<V>;

    /// `object[key] = value`.
    fn set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()>;

    /// `object(arguments)`.
    fn call<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<R>;

    /// `object:name(arguments)`.
    fn call_method<R: FromLuaMulti>(&self, name: &str, arguments: impl IntoLuaMulti) -> Result<R>;

    /// `object.name(arguments)`.
    #[inline]
    fn call_function<R: FromLuaMulti>(&self, name: &str, arguments: impl IntoLuaMulti) -> Result<R> {
        let session = self.weak_lua().enter_to_call()?;
        session.call(callable_field(&session, self.raw(), name)?, arguments)
    }

    /// [`ObjectLike::call`] that may wait for async host functions.
    #[cfg(feature = "async")]
    fn call_async<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> AsyncCallFuture<R> {
        AsyncCallFuture::of_value(self.weak_lua(), Ok(self.to_value()), arguments)
    }

    /// [`ObjectLike::call_method`] that may wait for async host functions.
    #[cfg(feature = "async")]
    fn call_async_method<R: FromLuaMulti>(&self, name: &str, arguments: impl IntoLuaMulti) -> AsyncCallFuture<R> {
        self.call_async_function(name, (self.to_value(), arguments))
    }

    /// [`ObjectLike::call_function`] that may wait for async host functions.
    #[cfg(feature = "async")]
    fn call_async_function<R: FromLuaMulti>(&self, name: &str, arguments: impl IntoLuaMulti) -> AsyncCallFuture<R> {
        let callee = self
            .weak_lua()
            .enter_to_call()
            .and_then(|session| callable_field(&session, self.raw(), name).map(|callee| Value::lift(callee, &session)));
        AsyncCallFuture::of_value(self.weak_lua(), callee, arguments)
    }

    /// Follows a path such as `servers[1].name` or `headers["a b"]`. If the value before a `?` is nil, the result is nil.
    fn get_path<V: FromLua>(&self, path: &str) -> Result<V> {
        let (session, mut value) = (self.weak_lua().enter()?, self.to_value());
        for (key, is_optional) in path::parse(path)? {
            let key = match key {
                Key::Name(name) => name.into_lua(session.lua())?,
                Key::Position(position) => Value::Integer(position),
            };
            if !value.is_table() && !value.is_userdata() {
                let kind = value.to_raw(&session)?.type_name();
                return Err(Error::runtime(format_args!(
                    "attempt to index a {kind} value with key '{}'",
                    key.to_string()?
                )));
            }
            value = session.call((&INDEX).into(), (value, key))?;
            if is_optional && value.is_nil() {
                break;
            }
        }
        V::from_lua(value, session.lua())
    }

    /// `tostring(object)`.
    fn to_string(&self) -> Result<String> {
        self.to_value().to_string()
    }

    /// The object as a value.
    fn to_value(&self) -> Value;

    /// The runtime that it belongs to.
    fn weak_lua(&self) -> &WeakLua;

    #[doc(hidden)]
    fn raw(&self) -> Raw;
}

/// The result is not rooted.
#[inline]
fn callable_field(session: &Session, object: Raw, name: &str) -> Result<Raw> {
    let callee = session.index(object, name.into_raw(session)?)?;
    if callee.is_function() || matches!(callee.tag(), Tag::Table | Tag::Userdata) {
        return Ok(callee);
    }
    Err(Error::runtime(format_args!("attempt to call a {} value (function '{name}')", callee.type_name())))
}

macro_rules! objects {
    ($($object:ident $variant:ident;)*) => {$(
        impl Sealed for $object {}

        impl ObjectLike for $object {
            fn get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
                let session = self.0.lua().enter()?;
                V::from_raw(session.index(self.0.raw(), key.into_raw(&session)?)?, &session)
            }

            fn set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
                self.0.lua().enter_to_call()?.call((&ASSIGN).into(), (self, key, value))
            }

            fn call<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<R> {
                self.0.lua().enter_to_call()?.call(self.0.raw(), arguments)
            }

            fn call_method<R: FromLuaMulti>(&self, name: &str, arguments: impl IntoLuaMulti) -> Result<R> {
                self.call_function(name, (self, arguments))
            }

            fn to_value(&self) -> Value {
                Value::$variant(self.clone())
            }

            #[inline(always)]
            fn raw(&self) -> Raw {
                self.0.raw()
            }

            #[inline(always)]
            fn weak_lua(&self) -> &WeakLua {
                self.0.lua()
            }
        }
    )*};
}

objects! {
    Table Table;
    AnyUserData UserData;
}
