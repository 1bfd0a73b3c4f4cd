//! Lua values in any format that serde knows.

use serde::ser::{Error as _, Serialize, Serializer};

use super::de::Options;
use super::inspect::{Data, Walk};
use crate::{AnyUserData, Error, LuaString, Table, Value};

/// A value with options for serialising it, which are those of [`DeserializeOptions`](super::DeserializeOptions).
pub struct SerializableValue<'a> {
    value: &'a Value,
    walk: Walk,
}

impl Value {
    /// The value with options for serialising it.
    pub fn to_serializable(&self) -> SerializableValue<'_> {
        SerializableValue { value: self, walk: Walk::new(Options::new()) }
    }
}

macro_rules! options {
    ($($option:ident: $type:ty,)*) => {$(
        #[doc = concat!("See [`Options::", stringify!($option), "()`].")]
        #[must_use]
        pub fn $option(mut self, $option: $type) -> Self {
            self.walk.options.$option = $option;
            self
        }
    )*};
}

impl SerializableValue<'_> {
    options! {
        recursion_limit: usize,
        deny_unsupported_types: bool,
        deny_recursive_tables: bool,
        sort_keys: bool,
        encode_empty_tables_as_array: bool,
        detect_mixed_tables: bool,
    }
}

impl Serialize for SerializableValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fail = |error: Error| S::Error::custom(error.message());
        if self.walk.refuses(self.value) {
            return Err(S::Error::custom(format_args!("cannot serialize <{}>", self.value.type_name())));
        }
        let table = match self.walk.data(self.value.clone()).map_err(fail)? {
            Data::Nothing => return serializer.serialize_unit(),
            Data::Boolean(boolean) => return serializer.serialize_bool(boolean),
            Data::Integer(integer) => return serializer.serialize_i64(integer),
            Data::Float(float) => return serializer.serialize_f64(float),
            Data::String(string) => return string.serialize(serializer),
            Data::Table(table) => table,
        };
        let walk = self.walk.enter(&table).map_err(fail)?;
        let inner = |value| SerializableValue { value, walk: walk.clone() };
        let (items, entries);
        if let Some(length) = walk.list_length(&table).map_err(fail)? {
            items = walk.items(&table, length).map_err(fail)?;
            serializer.collect_seq(items.iter().map(inner))
        } else {
            entries = walk.entries(&table).map_err(fail)?;
            serializer.collect_map(entries.iter().map(|(key, value)| (inner(key), inner(value))))
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_serializable().serialize(serializer)
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::Table(self.clone()).serialize(serializer)
    }
}

impl Serialize for AnyUserData {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::UserData(self.clone()).serialize(serializer)
    }
}

impl Serialize for LuaString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.bytes()) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.serialize_bytes(self.bytes()),
        }
    }
}
