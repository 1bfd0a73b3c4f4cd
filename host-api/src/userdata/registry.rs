//! Collecting a host type's members as callbacks.

use std::cell::RefCell;
use std::marker::PhantomData;

use perilune_vm::object::PlainField;

use super::instance::TypeKey;
use super::receiver::Receiver;
use super::{AnyUserData, UserDataFields, UserDataMethods};
use crate::boundary::{Given, Outcome, exclusive};
use crate::convert::{arguments, given_arguments, short_type_name};
use crate::definitions::{Members, Role};
use crate::state::Session;
use crate::{FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, MaybeSend, Result, Value, Variadic};

pub(super) type Maker = Box<dyn FnOnce(&Lua) -> Result<Value>>;

/// The members of `T`, as [`UserDataFields`] and [`UserDataMethods`] add them.
pub struct UserDataRegistry<T> {
    pub(super) key: TypeKey,
    pub(super) type_name: String,
    pub(super) functions: Vec<(String, Maker)>,
    /// These are given the userdata and the key, as `__index` is.
    pub(super) getters: Vec<(String, Maker)>,
    /// These are given the value too, as `__newindex` is.
    pub(super) setters: Vec<(String, Maker)>,
    pub(super) constants: Vec<(String, Maker)>,
    pub(super) meta_fields: Vec<(String, Maker)>,
    pub(crate) members: Members,
    invariant: PhantomData<fn(T) -> T>,
}

impl<T> UserDataRegistry<T> {
    /// `key` is that of `T`.
    pub(super) fn new(key: TypeKey) -> Self {
        Self {
            key,
            type_name: short_type_name::<T>(),
            functions: Vec::new(),
            getters: Vec::new(),
            setters: Vec::new(),
            constants: Vec::new(),
            meta_fields: Vec::new(),
            members: Members::of::<T>(),
            invariant: PhantomData,
        }
    }

    pub(super) fn receiver(&self, member: &str) -> Receiver {
        Receiver { key: self.key, type_name: self.type_name.clone(), name: format!("{}.{member}", self.type_name) }
    }

    /// A callback whose arguments follow the first `SKIPPED` values of its frame.
    fn shared_method<const SKIPPED: usize, A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        member: &str,
        method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
    ) -> Maker {
        self.receiver(member).method::<SKIPPED, false, _, _>(
            None,
            #[inline(always)]
            // SAFETY: the key is that of `T`, and the loan lasts as long as the reference.
            move |lua, value, arguments| method(lua, unsafe { value.cast().as_ref() }, arguments),
        )
    }

    fn exclusive_method<const SKIPPED: usize, A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        member: &str,
        method: impl FnMut(&Lua, &mut T, A) -> Result<R> + 'static,
    ) -> Maker {
        let method = RefCell::new(method);
        self.receiver(member).method::<SKIPPED, true, _, _>(
            None,
            #[inline(always)]
            // SAFETY: the key is that of `T`, and the loan is exclusive and lasts as long as the reference.
            move |lua, value, arguments| exclusive(&method)?(lua, unsafe { value.cast().as_mut() }, arguments),
        )
    }

    fn function<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        member: &str,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) -> Maker {
        let name = self.receiver(member).name;
        callback(
            None,
            #[inline(always)]
            move |session, given| {
                function(session.lua(), given_arguments(session, given, 0, Some(&name))?)?.into_results(session)
            },
        )
    }

    #[cfg(feature = "async")]
    fn async_function<A: FromLuaMulti, R: IntoLuaMulti, F: Future<Output = Result<R>> + MaybeSend + 'static>(
        &self,
        member: &str,
        function: impl Fn(Lua, A) -> F + 'static,
    ) -> Maker {
        let name = self.receiver(member).name;
        let body = move |session: &Session| Ok(function(session.lua().clone(), arguments(session, 0, Some(&name))?));
        Box::new(move |lua| Ok(Value::Function(lua.0.enter()?.new_async_function(body))))
    }
}

/// A function that runs `body`, which only reads or writes `field` if there is one.
pub(super) fn callback(field: Option<PlainField>, body: impl Fn(&Session, Given) -> Outcome + 'static) -> Maker {
    Box::new(move |lua| lua.0.enter().map(|session| Value::lift(session.new_member(field, body), &session)))
}

impl<T> UserDataMethods<T> for UserDataRegistry<T> {
    fn add_method<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: Fn(&Lua, &T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::Method);
        let body = self.shared_method::<1, _, _>(&name, method);
        self.functions.push((name, body));
    }

    fn add_method_mut<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: FnMut(&Lua, &mut T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::Method);
        let body = self.exclusive_method::<1, _, _>(&name, method);
        self.functions.push((name, body));
    }

    fn add_function<F, A, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::Function);
        let body = self.function(&name, function);
        self.functions.push((name, body));
    }

    fn add_meta_method<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: Fn(&Lua, &T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::MetaMethod);
        let body = self.shared_method::<1, _, _>(&name, method);
        self.meta_fields.push((name, body));
    }

    fn add_meta_method_mut<M, A, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: FnMut(&Lua, &mut T, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::MetaMethod);
        let body = self.exclusive_method::<1, _, _>(&name, method);
        self.meta_fields.push((name, body));
    }

    fn add_meta_function<F, A, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::MetaFunction);
        let body = self.function(&name, function);
        self.meta_fields.push((name, body));
    }

    #[cfg(feature = "async")]
    fn add_async_function<F, A, FR, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(Lua, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::Function);
        let make = self.async_function(&name, function);
        self.functions.push((name, make));
    }

    #[cfg(feature = "async")]
    fn add_async_meta_function<F, A, FR, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(Lua, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        let name = self.members.add::<A, R>(name.into(), Role::MetaFunction);
        let make = self.async_function(&name, function);
        self.meta_fields.push((name, make));
    }
}

impl<T> UserDataFields<T> for UserDataRegistry<T> {
    fn add_field<V>(&mut self, name: impl Into<String>, value: V)
    where
        V: IntoLua + 'static,
    {
        let name = self.members.add::<(), V>(name.into(), Role::Getter);
        self.constants.push((name, Box::new(move |lua| value.into_lua(lua))));
    }

    fn add_field_method_get<M, R>(&mut self, name: impl Into<String>, method: M)
    where
        M: Fn(&Lua, &T) -> Result<R> + MaybeSend + 'static,
        R: IntoLua,
    {
        let name = self.members.add::<(), R>(name.into(), Role::Getter);
        let body = self.shared_method::<2, _, _>(&name, move |lua, value, ()| method(lua, value));
        self.getters.push((name, body));
    }

    fn add_field_method_set<M, A>(&mut self, name: impl Into<String>, method: M)
    where
        M: FnMut(&Lua, &mut T, A) -> Result<()> + MaybeSend + 'static,
        A: FromLua,
    {
        let name = self.members.add::<A, ()>(name.into(), Role::Setter);
        let body = self.exclusive_method::<2, _, _>(&name, method);
        self.setters.push((name, body));
    }

    fn add_field_function_get<F, R>(&mut self, name: impl Into<String>, function: F)
    where
        F: Fn(&Lua, AnyUserData) -> Result<R> + MaybeSend + 'static,
        R: IntoLua,
    {
        let name = self.members.add::<(), R>(name.into(), Role::Getter);
        let body = self.function(&name, function);
        self.getters.push((name, body));
    }

    fn add_field_function_set<F, A>(&mut self, name: impl Into<String>, function: F)
    where
        F: FnMut(&Lua, AnyUserData, A) -> Result<()> + MaybeSend + 'static,
        A: FromLua,
    {
        let name = self.members.add::<A, ()>(name.into(), Role::Setter);
        let function = RefCell::new(function);
        let field = self.receiver(&name).name;
        let body = callback(None, move |session, _| {
            let (userdata, value) = (arguments(session, 0, Some(&field))?, arguments(session, 2, Some(&field))?);
            exclusive(&function)?(session.lua(), userdata, value)?.into_results(session)
        });
        self.setters.push((name, body));
    }

    fn add_meta_field_with<F, R>(&mut self, name: impl Into<String>, make: F)
    where
        F: FnOnce(&Lua) -> Result<R> + 'static,
        R: IntoLua,
    {
        let name = self.members.add::<Variadic<Value>, Value>(name.into(), Role::MetaMethod);
        self.meta_fields.push((name, Box::new(move |lua| make(lua)?.into_lua(lua))));
    }
}
