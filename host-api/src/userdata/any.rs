//! A handle to a userdata.

use std::any::TypeId;

use perilune_vm::heap::Gc;
use perilune_vm::object::Userdata;

use super::host_type::Proxy;
use super::instance::{Instance, charge};
use super::{UserDataMetatable, UserDataRef, UserDataRefMut};
use crate::convert::Deferred;
use crate::state::{Handle, Session};
use crate::{Error, FromLua, IntoLua, Lua, LuaString, MaybeSend, MaybeSync, Result, Table, Value};

/// A userdata of any type.
///
/// It has **user values**: Lua values, by position or by name, that live as long as it does. The collector sees them, so a
/// cycle through them is collected. A handle in the Rust value is a root instead, and keeps such a cycle for good.
///
/// ```
/// let lua = perilune::Lua::new();
/// let userdata = lua.create_any_userdata(vec![1, 2])?;
/// userdata.borrow_mut::<Vec<i32>>()?.push(3);
/// assert_eq!(userdata.take::<Vec<i32>>()?, [1, 2, 3]);
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, PartialEq)]
pub struct AnyUserData(pub(crate) Handle);

crate::types::handle_methods!(AnyUserData);

impl AnyUserData {
    #[inline(always)]
    pub(crate) fn object(&self) -> Gc<Userdata> {
        self.0.raw().as_userdata().expect("the handle holds a userdata")
    }

    #[inline(always)]
    pub(crate) fn with_instance<R>(&self, action: impl FnOnce(&Session, &Instance) -> Result<R>) -> Result<R> {
        let session = self.0.lua().enter_to_call()?;
        // SAFETY: the session keeps the runtime locked and open, and the handle roots the value.
        let Some(instance) = (unsafe { Instance::of(self.0.raw()) }) else { return Err(Error::UserDataTypeMismatch) };
        action(&session, instance)
    }

    /// The type of its value, unless that is gone or is not `'static`.
    pub fn type_id(&self) -> Option<TypeId> {
        self.with_instance(|_, instance| Ok(instance.value_type())).ok()?
    }

    /// Whether it holds a `T`.
    pub fn is<T: 'static>(&self) -> bool {
        self.type_id() == Some(TypeId::of::<T>())
    }

    /// Whether it came from [`Lua::create_proxy`] for `T`.
    pub fn is_proxy<T: 'static>(&self) -> bool {
        self.is::<Proxy<T>>()
    }

    /// The name of its type in messages.
    pub fn type_name(&self) -> Result<LuaString> {
        match self.any_metatable().and_then(|metatable| metatable.get("__name")) {
            Ok(Value::String(name)) => Ok(name),
            _ => self.0.lua().enter()?.lua().create_string("userdata"),
        }
    }

    /// Borrows its value. One that a scope lends needs [`AnyUserData::borrow_scoped`].
    #[inline]
    pub fn borrow<T: 'static>(&self) -> Result<UserDataRef<T>> {
        self.with_instance(|session, instance| UserDataRef::new(session, self.0.raw(), instance))
    }

    /// Mutably borrows its value. One that a scope lends needs [`AnyUserData::borrow_mut_scoped`].
    #[inline]
    pub fn borrow_mut<T: 'static>(&self) -> Result<UserDataRefMut<T>> {
        self.with_instance(|session, instance| UserDataRefMut::new(session, self.0.raw(), instance))
    }

    /// Borrows its value for the length of `action`.
    pub fn borrow_scoped<T: 'static, R>(&self, action: impl FnOnce(&T) -> R) -> Result<R> {
        self.with_instance(|session, instance| {
            instance.expect::<T>()?;
            // SAFETY: the value is a `T`, and the loan lasts as long as the reference.
            instance.lend(session, false).map(|loan| action(unsafe { loan.value().as_ref() }))
        })
    }

    /// Mutably borrows its value for the length of `action`.
    pub fn borrow_mut_scoped<T: 'static, R>(&self, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.with_instance(|session, instance| {
            instance.expect::<T>()?;
            // SAFETY: the value is a `T`, and the loan is exclusive and lasts as long as the reference.
            instance.lend(session, true).map(|loan| action(unsafe { loan.value().as_mut() }))
        })
    }

    /// Moves its value out. Using the userdata is an error from then on.
    pub fn take<T: 'static>(&self) -> Result<T> {
        self.with_instance(|session, instance| instance.take(session, self.object()))
    }

    /// Drops its value now. Using the userdata is an error from then on.
    pub fn destroy(&self) -> Result<()> {
        self.with_instance(|session, instance| instance.destroy(session, self.object()))
    }

    fn refuse_destructed(&self) -> Result<()> {
        let is_gone = self.with_instance(|_, instance| Ok(instance.is_gone())).unwrap_or(false);
        if is_gone { Err(Error::UserDataDestructed) } else { Ok(()) }
    }

    /// Tells the collector how many bytes its value owns now. See [`UserData::heap_size`](super::UserData::heap_size).
    pub fn set_heap_size(&self, bytes: usize) -> Result<()> {
        self.with_instance(|session, _| {
            charge(session, self.object(), bytes);
            Ok(())
        })
    }

    /// The table that holds all that a userdata keeps alive, if it has one yet. User values lie under positions and names,
    /// held values under negative numbers, and the fields of a script class's object under `true`.
    #[inline]
    pub(super) fn attachments(&self) -> Result<Option<Table>> {
        self.with_instance(|session, _| {
            let table = self.object().values()[0].get().as_table();
            Ok(table.map(|table| Table(Handle::new(session, table.into()))))
        })
    }

    #[inline]
    pub(super) fn ensure_attachments(&self) -> Result<Table> {
        let session = self.0.lua().enter()?;
        if let Some(table) = self.attachments()? {
            return Ok(table);
        }
        let table = session.with(|context| context.objects.new_table(0, 0)).into();
        session.with(|context| context.objects.set_user_value(self.object(), 0, table));
        Ok(Table(Handle::new(&session, table)))
    }

    #[inline]
    pub(super) fn attachment<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        match self.attachments()? {
            Some(table) => table.raw_get(key),
            None => V::from_lua(Value::Nil, self.0.lua().enter()?.lua()),
        }
    }

    /// Sets its first user value.
    pub fn set_user_value(&self, value: impl IntoLua) -> Result<()> {
        self.set_nth_user_value(1, value)
    }

    /// Its first user value.
    pub fn user_value<V: FromLua>(&self) -> Result<V> {
        self.nth_user_value(1)
    }

    /// Sets the user value at a position, from 1 to 65,535.
    pub fn set_nth_user_value(&self, position: usize, value: impl IntoLua) -> Result<()> {
        self.ensure_attachments()?.raw_set(checked_position(position)?, value)
    }

    /// The user value at a position, from 1 to 65,535.
    pub fn nth_user_value<V: FromLua>(&self, position: usize) -> Result<V> {
        self.attachment(checked_position(position)?)
    }

    /// Sets the user value with a name.
    pub fn set_named_user_value(&self, name: &str, value: impl IntoLua) -> Result<()> {
        self.ensure_attachments()?.raw_set(name, value)
    }

    /// The user value with a name.
    pub fn named_user_value<V: FromLua>(&self, name: &str) -> Result<V> {
        self.attachment(name)
    }

    /// Its metatable, which it shares with the others of its type.
    pub fn metatable(&self) -> Result<UserDataMetatable> {
        self.refuse_destructed().and_then(|()| self.any_metatable())
    }

    fn any_metatable(&self) -> Result<UserDataMetatable> {
        let session = self.0.lua().enter()?;
        let metatable = self.object().metatable.get().ok_or_else(|| Error::runtime("the userdata has no metatable"))?;
        Ok(UserDataMetatable(Table(Handle::new(&session, metatable.into()))))
    }

    /// A value that converts as [`Lua::create_any_userdata`] does, for where there is no `Lua` at hand.
    pub fn wrap<T: MaybeSend + MaybeSync + 'static>(value: T) -> impl IntoLua {
        Deferred(move |lua: &Lua| lua.create_any_userdata(value).map(Value::UserData))
    }
}

fn checked_position(position: usize) -> Result<usize> {
    match u16::try_from(position) {
        Ok(1..) => Ok(position),
        _ => Err(Error::runtime("user value index out of bounds: they count from 1 to 65535")),
    }
}
