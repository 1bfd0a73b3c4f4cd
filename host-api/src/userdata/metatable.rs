//! The host's view of a userdata's metatable.

use super::MetaMethod;
use crate::table::TablePairs;
use crate::{Error, FromLua, IntoLua, Result, Table};

/// The metatable of a host type, without the keys that [`MetaMethod::validate`] refuses.
#[derive(Clone, Debug)]
pub struct UserDataMetatable(pub(super) Table);

impl UserDataMetatable {
    /// The value of a key.
    pub fn get<V: FromLua>(&self, key: impl AsRef<str>) -> Result<V> {
        self.0.raw_get(MetaMethod::validate(key.as_ref())?)
    }

    /// Sets a key. Replacing `__index` or `__newindex` hides the type's fields and methods. Under the `lua54` feature it is
    /// refused, as in mlua.
    pub fn set(&self, key: impl AsRef<str>, value: impl IntoLua) -> Result<()> {
        match MetaMethod::validate(key.as_ref())? {
            key @ ("__index" | "__newindex") if crate::LIKE_MLUA => Err(Error::MetaMethodRestricted(key.into())),
            key => self.0.raw_set(key, value),
        }
    }

    /// Whether a key is set.
    pub fn contains(&self, key: impl AsRef<str>) -> Result<bool> {
        self.0.contains_key(MetaMethod::validate(key.as_ref())?)
    }

    /// The keys and their values.
    pub fn pairs<V: FromLua>(&self) -> UserDataMetatablePairs<'_, V> {
        UserDataMetatablePairs(self.0.pairs())
    }
}

/// See [`UserDataMetatable::pairs`].
pub struct UserDataMetatablePairs<'a, V>(TablePairs<'a, String, V>);

impl<V: FromLua> Iterator for UserDataMetatablePairs<'_, V> {
    type Item = Result<(String, V)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.find(|pair| !pair.as_ref().is_ok_and(|(key, _)| MetaMethod::validate(key).is_err()))
    }
}
