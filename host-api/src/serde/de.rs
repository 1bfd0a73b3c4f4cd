//! From Lua values to Rust values.

use serde::de::{self, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use super::inspect::{Data, Walk};
use crate::{Error, Result, Table, Value};

super::options! {
    /// How Lua values are read.
    {
        /// How deeply tables may nest. It is 128 by default.
        recursion_limit: usize = super::RECURSION_LIMIT,
        /// Whether a function, a thread or a userdata is an error, as it is by default, or is left out.
        deny_unsupported_types: bool = true,
        /// Whether a table inside itself is an error, as it is by default, or is left out.
        deny_recursive_tables: bool = true,
        /// Whether keys are visited in sorted order.
        sort_keys: bool = false,
        /// Whether an empty table counts as a list, where no type says what to expect.
        encode_empty_tables_as_array: bool = false,
        /// Whether every key is looked at, where no type says what to expect. A table is then a list if its keys are all
        /// positions, and it is shorter than 10 or at least half full. Otherwise `#` decides, and other keys are left out.
        detect_mixed_tables: bool = false,
    }
}

/// Reads a Lua value.
#[derive(Debug)]
pub struct Deserializer {
    value: Value,
    walk: Walk,
}

impl Deserializer {
    /// Reads `value`.
    pub fn new(value: Value) -> Self {
        Self::new_with_options(value, Options::new())
    }

    /// Reads `value` with options.
    pub fn new_with_options(value: Value, options: Options) -> Self {
        Self { value, walk: Walk::new(options) }
    }

    /// Gives a table to `visit_table`, and anything else to the visitor as what it is.
    #[inline]
    fn visit<'de, V: Visitor<'de>>(
        self,
        visitor: V,
        visit_table: impl FnOnce(Table, Walk, V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        match self.walk.data(self.value)? {
            Data::Nothing => visitor.visit_unit(),
            Data::Boolean(boolean) => visitor.visit_bool(boolean),
            Data::Integer(integer) => visitor.visit_i64(integer),
            Data::Float(float) => visitor.visit_f64(float),
            Data::String(string) => match string.checked_text() {
                Some(text) => visitor.visit_str(text),
                None => visitor.visit_bytes(string.bytes()),
            },
            Data::Table(table) => {
                let walk = self.walk.enter(&table)?;
                visit_table(table, walk, visitor)
            }
        }
    }
}

fn visit_list<'de, V: Visitor<'de>>(table: Table, walk: Walk, visitor: V) -> Result<V::Value> {
    if table.raw_len() == 0 && !table.is_empty() {
        return Err(Error::invalid_type(de::Unexpected::Map, &visitor));
    }
    visit_items(&table, table.raw_len(), walk, visitor)
}

fn visit_items<'de, V: Visitor<'de>>(table: &Table, length: usize, walk: Walk, visitor: V) -> Result<V::Value> {
    let mut items = Items { rest: walk.items(table, length)?.into_iter(), count: 0, walk };
    let value = visitor.visit_seq(&mut items)?;
    match items.rest.len() {
        0 => Ok(value),
        extra => Err(Error::invalid_length(items.count + extra, &format!("{} items", items.count).as_str())),
    }
}

fn visit_map<'de, V: Visitor<'de>>(table: Table, walk: Walk, visitor: V) -> Result<V::Value> {
    visitor.visit_map(Entries { rest: walk.entries(&table)?.into_iter(), current: None, walk })
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        /// A whole float serves as an integer, as it does in Lua.
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            // The largest value of each of these types rounds up to the first that is too large.
            let range = <$type>::MIN as f64..<$type>::MAX as f64;
            match self.value.as_number().filter(|float| float.fract() == 0.0 && range.contains(float)) {
                Some(float) => visitor.$visit(float as $type),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Deserializer {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit(visitor, |table, walk, visitor| match walk.list_length(&table)? {
            Some(length) => visit_items(&table, length, walk, visitor),
            None => visit_map(table, walk, visitor),
        })
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.value.is_nil() || self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        // A type such as `struct Chain(Option<Box<Chain>>)` would otherwise recurse for ever on one value.
        visitor.visit_newtype_struct(Self { walk: self.walk.deeper()?, value: self.value })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit(visitor, visit_list)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.visit(visitor, visit_list)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, _: usize, visitor: V) -> Result<V::Value> {
        self.visit(visitor, visit_list)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit(visitor, visit_map)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.visit(visitor, visit_map)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let (name, content) = match self.walk.data(self.value)? {
            Data::String(name) => (Value::String(name), Self { value: Value::Nil, walk: self.walk }),
            Data::Table(table) => {
                let walk = self.walk.enter(&table)?;
                let entry = <[_; 1]>::try_from(walk.entries(&table)?);
                let [(name, value)] =
                    entry.map_err(|_| Error::custom("a table for an enum must have exactly one key"))?;
                (name, Self { value, walk })
            }
            _ => return Err(Error::custom("an enum must be a string or a table")),
        };
        visitor.visit_enum(Variant { name, content })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    integers! {
        deserialize_i8 visit_i64 i64, deserialize_i16 visit_i64 i64, deserialize_i32 visit_i64 i64,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u64 u64, deserialize_u16 visit_u64 u64, deserialize_u32 visit_u64 u64,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    serde::forward_to_deserialize_any! { bool f32 f64 char str string bytes byte_buf unit unit_struct identifier }
}

impl IntoDeserializer<'_, Error> for Value {
    type Deserializer = Deserializer;

    fn into_deserializer(self) -> Deserializer {
        Deserializer::new(self)
    }
}

/// Starts the path in an error's message with `key`, which gives ``at `windows[2].size`: ...``.
#[cold]
fn under(key: &Value, error: Error) -> Error {
    let Error::DeserializeError(message) = error else { return error };
    // Its path would be as long as the limit.
    if message == super::TOO_DEEP {
        return Error::DeserializeError(message);
    }
    let step = match key {
        Value::String(name) => name.to_string_lossy(),
        Value::Integer(index) => format!("[{index}]"),
        other => format!("[{}]", other.type_name()),
    };
    Error::DeserializeError(match message.strip_prefix("at `") {
        Some(rest) => format!("at `{step}{}{rest}", if rest.starts_with('[') { "" } else { "." }),
        None => format!("at `{step}`: {message}"),
    })
}

struct Items {
    rest: std::vec::IntoIter<Value>,
    count: usize,
    walk: Walk,
}

impl<'de> de::SeqAccess<'de> for Items {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(value) = self.rest.next() else { return Ok(None) };
        self.count += 1;
        let item = seed.deserialize(Deserializer { value, walk: self.walk.clone() });
        item.map(Some).map_err(|error| under(&Value::Integer(self.count as i64), error))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

struct Entries {
    rest: std::vec::IntoIter<(Value, Value)>,
    current: Option<(Value, Value)>,
    walk: Walk,
}

impl<'de> de::MapAccess<'de> for Entries {
    type Error = Error;

    #[inline]
    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.current = self.rest.next();
        let Some((key, _)) = &self.current else { return Ok(None) };
        seed.deserialize(Deserializer { value: key.clone(), walk: self.walk.clone() }).map(Some)
    }

    #[inline]
    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let (key, value) = self.current.take().ok_or_else(|| Error::custom("a value was asked for before its key"))?;
        seed.deserialize(Deserializer { value, walk: self.walk.clone() }).map_err(|error| under(&key, error))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

struct Variant {
    name: Value,
    content: Deserializer,
}

impl Variant {
    fn read<T>(self, read: impl FnOnce(Deserializer) -> Result<T>) -> Result<T> {
        read(self.content).map_err(|error| under(&self.name, error))
    }
}

impl<'de> de::EnumAccess<'de> for Variant {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self)> {
        Ok((seed.deserialize(Deserializer { value: self.name.clone(), walk: self.content.walk.clone() })?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.read(de::Deserialize::deserialize)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        self.read(|content| seed.deserialize(content))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.read(|content| content.visit(visitor, visit_list))
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.read(|content| content.visit(visitor, visit_map))
    }
}
