//! The host's view of a userdata's metatable.

use super::MetaMethod;
use crate::{FromLua, IntoLua, Result, Table};

/// The metatable of a host type, without the keys that [`MetaMethod::validate`] refuses.
#[derive(Clone, Debug)]
pub struct UserDataMetatable(pub(super) Table);

impl UserDataMetatable {
    /// The value of a key.
    pub fn get<V: FromLua>(&self, key: impl AsRef<str>) -> Result<V> {
        self.0.raw_get(MetaMethod::validate(key.as_ref())?)
    }

    /// Sets a key. Replacing `__index` or `__newindex` hides the type's fields and methods.
    pub fn set(&self, key: impl AsRef<str>, value: impl IntoLua) -> Result<()> {
        self.0.raw_set(MetaMethod::validate(key.as_ref())?, value)
    }

    /// Whether a key is set.
    pub fn contains(&self, key: impl AsRef<str>) -> Result<bool> {
        self.0.contains_key(MetaMethod::validate(key.as_ref())?)
    }

    /// The keys and their values.
    pub fn pairs<V: FromLua>(&self) -> impl Iterator<Item = Result<(String, V)>> {
        self.0
            .pairs::<String, V>()
            .filter(|pair| !pair.as_ref().is_ok_and(|(key, _)| MetaMethod::validate(key).is_err()))
    }
}
