//! Lua values that a Rust value refers to without rooting them.
//!
//! The value lies among its owner's attachments, where the collector sees it. A weak table leads from the number of a
//! [`Held`] to those attachments, so the Rust side needs no pointer that the collector would have to be told of.

use std::fmt;
use std::marker::PhantomData;

use super::AnyUserData;
use super::instance::serial_number;
use crate::definitions::Type;
use crate::{Error, FromLua, IntoLua, Lua, Result, Table, Value, WeakLua};

const OWNERS: &str = "perilune.held";

/// A Lua value that a userdata keeps alive, for that userdata's Rust value to store. Unlike a handle it is no root, so a
/// callback that refers back to its owner does not keep the owner alive.
///
/// ```
/// use perilune::{AnyUserData, Function, Held, Lua, UserData, UserDataMethods};
///
/// struct Button(Option<Held<Function>>);
///
/// impl UserData for Button {
///     fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
///         methods.add_function("on_click", |_, (button, handler): (AnyUserData, Function)| {
///             button.borrow_mut::<Self>()?.0 = Some(button.hold(handler)?);
///             Ok(())
///         });
///     }
/// }
///
/// let lua = Lua::new();
/// let button = lua.create_userdata(Button(None))?;
/// lua.load("local button = ...; button:on_click(function() return button ~= nil end)").call::<()>(&button)?;
/// let handler = button.borrow::<Button>()?.0.as_ref().unwrap().get()?;
/// assert!(handler.call::<bool>(())?);
/// # perilune::Result::Ok(())
/// ```
pub struct Held<V> {
    lua: WeakLua,
    key: i64,
    value: PhantomData<fn() -> V>,
}

impl AnyUserData {
    /// Keeps `value` alive for as long as both this userdata and the result last.
    pub fn hold<V: IntoLua + FromLua>(&self, value: V) -> Result<Held<V>> {
        let session = self.0.lua().enter()?;
        let held = Held { lua: self.0.lua().clone(), key: -serial_number().cast_signed(), value: PhantomData };
        let attachments = self.ensure_attachments()?;
        owners(session.lua())?.raw_set(held.key, &attachments)?;
        attachments.raw_set(held.key, value)?;
        Ok(held)
    }
}

fn owners(lua: &Lua) -> Result<Table> {
    let owners = lua.registry_table(OWNERS)?;
    if !owners.has_metatable() {
        owners.set_metatable(Some(lua.create_table_from([("__mode", "v")])?))?;
    }
    Ok(owners)
}

impl<V: FromLua> Held<V> {
    /// The value. Once its owner has been collected, as it has when the owner's `Drop` runs, this is an error.
    pub fn get(&self) -> Result<V> {
        let attachments: Option<Table> = owners(self.lua.enter()?.lua())?.raw_get(self.key)?;
        attachments.ok_or(Error::UserDataDestructed)?.raw_get(self.key)
    }
}

impl<V> Drop for Held<V> {
    fn drop(&mut self) {
        let Ok(session) = self.lua.enter_to_call() else { return };
        // This uses the vm directly, since a `Drop` must not run finalizers and so meet their halts.
        let key = self.key;
        session.with(|context| {
            let Some(owners) = context.objects.get_named(context.objects.registry(), OWNERS).as_table() else { return };
            for table in [owners.get_integer(key).as_table(), Some(owners)].into_iter().flatten() {
                _ = context.objects.try_set_integer(table, key, crate::state::Raw::NIL);
            }
        });
    }
}

impl<V: FromLua + IntoLua> IntoLua for &Held<V> {
    const INTO_TYPE: &'static Type = V::INTO_TYPE;

    fn into_lua(self, lua: &Lua) -> Result<Value> {
        self.get()?.into_lua(lua)
    }
}

impl<V> fmt::Debug for Held<V> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Held")
    }
}
