//! From Rust values to Lua values.

use perilune_vm::number;
use perilune_vm::platform::native_stack;
use serde::ser::{self, Error as _, Serialize};

use super::LuaSerdeExt;
use crate::{Error, IntoLua, Lua, Result, Table, Value};

super::options! {
    /// How Lua values are made.
    {
        /// How deeply values may nest. It is 128 by default.
        recursion_limit: usize = super::RECURSION_LIMIT,
        /// Whether a list gets [`LuaSerdeExt::array_metatable`], as it does by default.
        set_array_metatable: bool = true,
        /// Whether `None` is [`Value::NULL`], as it is by default, or nil.
        serialize_none_to_null: bool = true,
        /// Whether `()` and unit structs are [`Value::NULL`], as they are by default, or nil.
        serialize_unit_to_null: bool = true,
        /// Whether the struct that `serde_json` makes of a number under its `arbitrary_precision` becomes that number.
        detect_serde_json_arbitrary_precision: bool = false,
    }
}

/// Makes a Lua value.
#[derive(Clone, Copy, Debug)]
pub struct Serializer<'a> {
    lua: &'a Lua,
    /// Its limit is what is left at this depth.
    options: Options,
}

impl<'a> Serializer<'a> {
    /// Makes a value in `lua`.
    pub fn new(lua: &'a Lua) -> Self {
        Self::new_with_options(lua, Options::new())
    }

    /// Makes a value in `lua`, with options.
    pub fn new_with_options(lua: &'a Lua, options: Options) -> Self {
        Self { lua, options }
    }

    #[inline]
    fn deeper(self) -> Result<Self> {
        if native_stack::is_exhausted() {
            return Err(Error::custom(native_stack::OVERFLOW));
        }
        let left = self.options.recursion_limit.checked_sub(1).ok_or_else(|| Error::custom(super::TOO_DEEP))?;
        Ok(Self { options: self.options.recursion_limit(left), ..self })
    }

    #[inline]
    fn table(self, variant: Option<&'static str>, items: usize, fields: usize) -> Result<TableBuilder<'a>> {
        let (inner, table) = (self.deeper()?, self.lua.create_table_with_capacity(items, fields)?);
        Ok(TableBuilder { inner, table, variant, length: 0, key: Value::Nil })
    }

    #[inline]
    fn list(self, variant: Option<&'static str>, length: usize) -> Result<TableBuilder<'a>> {
        let builder = self.table(variant, length, 0)?;
        builder.table.set_metatable(self.options.set_array_metatable.then(|| self.lua.array_metatable()))?;
        Ok(builder)
    }
}

macro_rules! scalars {
    ($($method:ident $type:ty;)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<Value> {
            value.into_lua(self.lua)
        }
    )*};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = TableBuilder<'a>;
    type SerializeTuple = TableBuilder<'a>;
    type SerializeTupleStruct = TableBuilder<'a>;
    type SerializeTupleVariant = TableBuilder<'a>;
    type SerializeMap = TableBuilder<'a>;
    type SerializeStruct = TableBuilder<'a>;
    type SerializeStructVariant = TableBuilder<'a>;

    scalars! {
        serialize_bool bool; serialize_char char; serialize_str &str; serialize_f32 f32; serialize_f64 f64;
        serialize_i8 i8; serialize_i16 i16; serialize_i32 i32; serialize_i64 i64; serialize_i128 i128;
        serialize_u8 u8; serialize_u16 u16; serialize_u32 u32; serialize_u64 u64; serialize_u128 u128;
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        self.lua.create_string(bytes).map(Value::String)
    }

    #[inline]
    fn serialize_none(self) -> Result<Value> {
        Ok(if self.options.serialize_none_to_null { Value::NULL } else { Value::Nil })
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        value.serialize(self.deeper()?)
    }

    #[inline]
    fn serialize_unit(self) -> Result<Value> {
        Ok(if self.options.serialize_unit_to_null { Value::NULL } else { Value::Nil })
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<Value> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Value> {
        value.serialize(self.deeper()?)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Value> {
        self.lua.create_table_from([(variant, value.serialize(self.deeper()?)?)]).map(Value::Table)
    }

    #[inline]
    fn serialize_seq(self, length: Option<usize>) -> Result<TableBuilder<'a>> {
        self.list(None, length.unwrap_or(0))
    }

    #[inline]
    fn serialize_tuple(self, length: usize) -> Result<TableBuilder<'a>> {
        self.list(None, length)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<TableBuilder<'a>> {
        self.list(None, length)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<TableBuilder<'a>> {
        self.list(Some(variant), length)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<TableBuilder<'a>> {
        self.table(None, 0, 0)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, fields: usize) -> Result<TableBuilder<'a>> {
        self.table(None, 0, fields)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        fields: usize,
    ) -> Result<TableBuilder<'a>> {
        self.table(Some(variant), 0, fields)
    }
}

/// Fills the table for any compound value.
pub struct TableBuilder<'a> {
    inner: Serializer<'a>,
    table: Table,
    /// The key of the table that wraps this one, for a variant of an enum.
    variant: Option<&'static str>,
    length: i64,
    key: Value,
}

impl TableBuilder<'_> {
    #[inline]
    fn set(&self, key: impl IntoLua, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.table.raw_set(key, value.serialize(self.inner)?)
    }

    /// The number that the table stands for, if it is `serde_json`'s struct for one.
    fn json_number(&self) -> Result<Option<Value>> {
        let Some(numeral) = self.table.raw_get::<Option<String>>("$serde_json::private::Number")? else {
            return Ok(None);
        };
        let float = || {
            numeral.parse().map(|float| number::float_to_integer(float).map_or(Value::Number(float), Value::Integer))
        };
        numeral.parse().map(Value::Integer).or_else(|_| float()).map(Some).map_err(Error::custom)
    }

    #[inline]
    fn finish(self) -> Result<Value> {
        if self.inner.options.detect_serde_json_arbitrary_precision
            && let Some(number) = self.json_number()?
        {
            return Ok(number);
        }
        let Some(variant) = self.variant else { return Ok(Value::Table(self.table)) };
        self.inner.lua.create_table_from([(variant, self.table)]).map(Value::Table)
    }
}

macro_rules! compounds {
    ($($compound:ident { $($methods:tt)* })*) => {$(
        impl ser::$compound for TableBuilder<'_> {
            type Ok = Value;
            type Error = Error;

            $($methods)*

            #[inline]
            fn end(self) -> Result<Value> {
                self.finish()
            }
        }
    )*};
}

macro_rules! append {
    ($method:ident) => {
        #[inline]
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
            self.length += 1;
            self.set(self.length, value)
        }
    };
}

compounds! {
    SerializeSeq { append!(serialize_element); }
    SerializeTuple { append!(serialize_element); }
    SerializeTupleStruct { append!(serialize_field); }
    SerializeTupleVariant { append!(serialize_field); }
    SerializeMap {
        #[inline]
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
            self.key = key.serialize(self.inner)?;
            Ok(())
        }

        #[inline]
        fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
            self.set(&self.key, value)
        }
    }
    SerializeStruct {
        #[inline]
        fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result<()> {
            self.table.write_field(key, &value.serialize(self.inner)?)
        }
    }
    SerializeStructVariant {
        #[inline]
        fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result<()> {
            self.table.write_field(key, &value.serialize(self.inner)?)
        }
    }
}
