//! The registry: values that the host keeps in a runtime, out of scripts' reach.

use std::ffi::c_int;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::state::{Handle, Pin, Raw, Session};
use crate::{Error, FromLua, IntoLua, Lua, Result, Table, Value};

/// The key of a value in the registry. Unlike a handle it is always `Send + Sync`. Dropping it lets the value go.
pub struct RegistryKey {
    pin: Pin,
    is_nil: bool,
}

impl RegistryKey {
    /// A number that tells it from the other keys of its runtime. As in mlua, all keys of nil have -1.
    pub fn id(&self) -> c_int {
        if self.is_nil { -1 } else { self.pin.number().cast_signed() }
    }

    #[inline]
    fn raw_in(&self, session: &Session) -> Result<Raw> {
        self.pin.get(session).ok_or(Error::MismatchedRegistryKey)
    }
}

impl PartialEq for RegistryKey {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() && self.pin.is_of_same_runtime(&other.pin)
    }
}

impl Eq for RegistryKey {}

impl Hash for RegistryKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for RegistryKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "RegistryKey({})", self.id())
    }
}

impl IntoLua for RegistryKey {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.registry_value(&self)
    }
}

impl IntoLua for &RegistryKey {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.registry_value(self)
    }

    #[inline]
    fn into_raw(self, session: &Session) -> Result<Raw> {
        self.raw_in(session)
    }
}

impl FromLua for RegistryKey {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        lua.create_registry_value(value)
    }
}

impl Lua {
    /// Keeps a value, and gives its key.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let key = lua.create_registry_value("kept")?;
    /// assert_eq!(lua.registry_value::<String>(&key)?, "kept");
    /// # perilune::Result::Ok(())
    /// ```
    #[inline]
    pub fn create_registry_value(&self, value: impl IntoLua) -> Result<RegistryKey> {
        let session = self.0.enter()?;
        let value = value.into_raw(&session)?;
        Ok(RegistryKey { pin: Pin::new(&session, value), is_nil: value.is_nil() })
    }

    /// The value of a key.
    #[inline]
    pub fn registry_value<T: FromLua>(&self, key: &RegistryKey) -> Result<T> {
        let session = self.0.enter()?;
        T::from_raw(key.raw_in(&session)?, &session)
    }

    /// Gives a key another value.
    pub fn replace_registry_value(&self, key: &mut RegistryKey, value: impl IntoLua) -> Result<()> {
        key.raw_in(&self.0.inspect())?;
        *key = self.create_registry_value(value)?;
        Ok(())
    }

    /// Lets the value of a key go.
    #[inline]
    pub fn remove_registry_value(&self, key: RegistryKey) -> Result<()> {
        if key.pin.release(&self.0.inspect()) { Ok(()) } else { Err(Error::MismatchedRegistryKey) }
    }

    /// Whether the key is one of this runtime's.
    pub fn owns_registry_value(&self, key: &RegistryKey) -> bool {
        key.raw_in(&self.0.inspect()).is_ok()
    }

    /// Lets go of the values of dropped keys now. Making a key and [`Lua::gc_collect`] do so too.
    pub fn expire_registry_values(&self) {
        self.0.inspect().release_dropped_pins();
    }

    /// Keeps a value under a name.
    pub fn set_named_registry_value(&self, name: &str, value: impl IntoLua) -> Result<()> {
        self.registry().raw_set(name, value)
    }

    /// The value under a name.
    pub fn named_registry_value<T: FromLua>(&self, name: &str) -> Result<T> {
        self.registry().raw_get(name)
    }

    /// Lets the value under a name go.
    pub fn unset_named_registry_value(&self, name: &str) -> Result<()> {
        self.set_named_registry_value(name, Value::Nil)
    }

    fn registry(&self) -> Table {
        let session = self.0.inspect();
        Table(Handle::new(&session, session.with(|context| context.objects.registry()).into()))
    }

    /// The table under a name, which is made if there is none.
    pub(crate) fn registry_table(&self, name: &str) -> Result<Table> {
        let session = self.0.enter()?;
        let table = session.check(session.with(|context| context.registry_table(name)))?;
        Ok(Table(Handle::new(&session, table.into())))
    }
}
