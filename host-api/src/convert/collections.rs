//! Collections as tables. A set is a table of keys, and can be read from a sequence too.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};

use super::{FromLua, IntoLua, short_type_name};
use crate::definitions::Type;
use crate::{Error, Lua, Result, Table, Value};

fn table_of<C>(value: Value) -> Result<Table> {
    match value {
        Value::Table(table) => Ok(table),
        other => Err(Error::conversion(other.type_name(), short_type_name::<C>(), Some("expected table"))),
    }
}

fn items<T: FromLua>(table: &Table) -> Result<Vec<T>> {
    let mut items = Vec::with_capacity(table.raw_len().min(table.most_keys()));
    table.for_each_value(|item| {
        items.push(item);
        Ok(())
    })?;
    Ok(items)
}

fn members<T: FromLua, C: FromIterator<T>>(table: &Table) -> Result<C> {
    if table.raw_get::<Value>(1).is_ok_and(|first| !first.is_nil() && !first.is_boolean()) {
        return table.sequence_values().collect();
    }
    table
        .pairs::<T, bool>()
        .filter_map(|pair| pair.map(|(key, is_member)| is_member.then_some(key)).transpose())
        .collect()
}

macro_rules! into_table {
    ($([$($parameters:tt)*] $collection:ty => $type:expr, $create:ident(|$name:ident| $items:expr);)*) => {$(
        impl<$($parameters)*> IntoLua for $collection {
            const INTO_TYPE: &'static Type = &$type;

            fn into_lua(self, lua: &Lua) -> Result<Value> {
                let $name = self;
                lua.$create($items).map(Value::Table)
            }
        }
    )*};
}

into_table! {
    [T: IntoLua] Vec<T> => Type::List(T::INTO_TYPE), create_sequence_from(|items| items);
    [T: IntoLua] VecDeque<T> => Type::List(T::INTO_TYPE), create_sequence_from(|items| items);
    [T: IntoLua] Box<[T]> => Type::List(T::INTO_TYPE), create_sequence_from(|items| items);
    [T: IntoLua, const N: usize] [T; N] => Type::List(T::INTO_TYPE), create_sequence_from(|items| items);
    [T: IntoLua + Clone] &[T] => Type::List(T::INTO_TYPE), create_sequence_from(|items| items.iter().cloned());
    [K: IntoLua, V: IntoLua, S] HashMap<K, V, S> => Type::Map(K::INTO_TYPE, V::INTO_TYPE), create_table_from(|map| map);
    [K: IntoLua, V: IntoLua] BTreeMap<K, V> => Type::Map(K::INTO_TYPE, V::INTO_TYPE), create_table_from(|map| map);
    [T: IntoLua, S] HashSet<T, S> => Type::Map(T::INTO_TYPE, Type::BOOLEAN), create_table_from(|set| set.into_iter().map(|member| (member, true)));
    [T: IntoLua] BTreeSet<T> => Type::Map(T::INTO_TYPE, Type::BOOLEAN), create_table_from(|set| set.into_iter().map(|member| (member, true)));
}

macro_rules! from_table {
    ($([$($parameters:tt)*] $collection:ty => $type:expr, |$name:ident| $collect:expr;)*) => {$(
        impl<$($parameters)*> FromLua for $collection {
            const FROM_TYPE: &'static Type = &$type;

            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                let $name = table_of::<Self>(value)?;
                $collect
            }
        }
    )*};
}

from_table! {
    [T: FromLua] Vec<T> => Type::List(T::FROM_TYPE), |table| items(&table);
    [T: FromLua] VecDeque<T> => Type::List(T::FROM_TYPE), |table| items(&table).map(Self::from);
    [T: FromLua] Box<[T]> => Type::List(T::FROM_TYPE), |table| items(&table).map(Self::from);
    [K: FromLua + Eq + Hash, V: FromLua, S: BuildHasher + Default] HashMap<K, V, S> => Type::Map(K::FROM_TYPE, V::FROM_TYPE), |table| {
        let mut map = Self::with_capacity_and_hasher(table.most_keys(), S::default());
        table.for_each(|key, value| {
            map.insert(key, value);
            Ok(())
        })?;
        Ok(map)
    };
    [K: FromLua + Ord, V: FromLua] BTreeMap<K, V> => Type::Map(K::FROM_TYPE, V::FROM_TYPE), |table| table.pairs().collect();
    [T: FromLua + Eq + Hash, S: BuildHasher + Default] HashSet<T, S> => Type::Map(T::FROM_TYPE, Type::BOOLEAN), |table| members(&table);
    [T: FromLua + Ord] BTreeSet<T> => Type::Map(T::FROM_TYPE, Type::BOOLEAN), |table| members(&table);
}

impl<T: FromLua, const N: usize> FromLua for [T; N] {
    const FROM_TYPE: &'static Type = &Type::List(T::FROM_TYPE);

    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        let items = items(&table_of::<Self>(value)?)?;
        items.try_into().map_err(|items: Vec<T>| {
            Error::conversion(
                "table",
                short_type_name::<Self>(),
                Some(&format!("expected table of length {N}, got {}", items.len())),
            )
        })
    }
}
