//! Tables.

use std::marker::PhantomData;

use perilune_vm::heap::Gc;
use perilune_vm::object::Table as RawTable;
use perilune_vm::runtime::Cursor;

use super::operations::{ASSIGN, LENGTH};
use crate::convert::Converted;
use crate::state::{Handle, Raw, Session};
use crate::{Error, FromLua, Integer, IntoLua, Result, Value};

/// A Lua table. Methods whose names start with `raw_` ignore its metatable.
///
/// ```
/// let lua = perilune::Lua::new();
/// let table = lua.create_table()?;
/// table.set("name", "moon")?;
/// table.push(1737)?;
/// assert_eq!(table.get::<String>("name")?, "moon");
/// assert_eq!(table.get::<i64>(1)?, 1737);
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Table(pub(crate) Handle);

super::handle_methods!(Table);

impl Table {
    #[inline(always)]
    pub(crate) fn object(&self) -> Gc<RawTable> {
        self.0.raw().as_table().expect("the handle holds a table")
    }

    /// Whether it has no metatable. The lock is held.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.object().metatable.get().is_none()
    }

    /// A bound on the number of its keys, which follows the memory that it takes.
    pub(crate) fn most_keys(&self) -> usize {
        self.0.lua().inspect().with(|context| context.objects.places(self.object()))
    }

    /// `table[key]`.
    #[inline]
    pub fn get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        let session = self.0.lua().enter()?;
        // A conversion may set the metatable, so it comes first.
        let key = key.into_raw(&session)?;
        let value = match session.with(|context| context.objects.get(self.object(), key)) {
            value if value.is_nil() && !self.is_plain() => session.index(self.0.raw(), key)?,
            value => value,
        };
        V::from_raw(value, &session)
    }

    /// `table[key] = value`.
    #[inline]
    pub fn set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        let session = self.0.lua().enter()?;
        let key = key.into_raw(&session)?;
        let _kept = session.keep(key);
        let value = value.into_raw(&session)?;
        if !self.is_plain() {
            return session.call((&ASSIGN).into(), (self, Converted(key), Converted(value)));
        }
        self.store(&session, key, value)
    }

    /// `rawget(table, key)`.
    #[inline]
    pub fn raw_get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        self.read(&*self.0.lua().enter()?, key)
    }

    /// `rawset(table, key, value)`.
    #[inline]
    pub fn raw_set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        self.write(&*self.0.lua().enter()?, key, value)
    }

    /// [`Table::raw_set`] at a position.
    pub fn raw_seti(&self, index: usize, value: impl IntoLua) -> Result<()> {
        self.raw_set(index, value)
    }

    #[inline]
    fn read<V: FromLua>(&self, session: &Session, key: impl IntoLua) -> Result<V> {
        let key = key.into_raw(session)?;
        V::from_raw(session.with(|context| context.objects.get(self.object(), key)), session)
    }

    #[inline(always)]
    pub(crate) fn write(&self, session: &Session, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        let key = key.into_raw(session)?;
        let _kept = session.keep(key);
        self.store(session, key, value.into_raw(session)?)
    }

    /// [`Table::write`] under the name of a field, so that records of one kind share a shape.
    #[cfg(feature = "serde")]
    #[inline]
    pub(crate) fn write_field(&self, name: &str, value: &Value) -> Result<()> {
        let session = self.0.lua().enter()?;
        let (key, value) = (session.new_string(name.as_bytes())?, value.to_raw(&session)?);
        let is_stored = session.with(|context| context.objects.try_assign_raw(self.object(), key.into(), value, true));
        if is_stored { Ok(()) } else { self.store(&session, key.into(), value) }
    }

    #[inline(always)]
    fn append(&self, session: &Session, value: Raw) -> Result<()> {
        self.store_item(session, self.object().border().wrapping_add(1), value)
    }

    #[inline(always)]
    pub(crate) fn store_item(&self, session: &Session, index: Integer, value: Raw) -> Result<()> {
        session
            .with(|context| context.objects.try_set_integer(self.object(), index, value))
            .or_else(|_| self.store_after_collecting(session, index.into(), value))
    }

    /// It may collect, but keeps the key and the value.
    #[inline(always)]
    fn store(&self, session: &Session, key: Raw, value: Raw) -> Result<()> {
        session.check(session.with(|context| context.check_key(key)))?;
        session
            .with(|context| context.objects.try_set(self.object(), key, value))
            .or_else(|_| self.store_after_collecting(session, key, value))
    }

    #[cold]
    fn store_after_collecting(&self, session: &Session, key: Raw, value: Raw) -> Result<()> {
        let _kept = (session.keep(key), session.keep(value));
        session.check(session.with(|context| {
            context.retry_after_collecting(|context| context.objects.try_set(self.object(), key, value))
        }))
    }

    /// Whether `table[key]` is not nil.
    pub fn contains_key(&self, key: impl IntoLua) -> Result<bool> {
        Ok(self.get::<Option<bool>>(key)?.is_some())
    }

    /// `#table`.
    pub fn len(&self) -> Result<Integer> {
        self.0.lua().enter_to_call()?.call((&LENGTH).into(), self)
    }

    /// `rawlen(table)`.
    #[inline]
    pub fn raw_len(&self) -> usize {
        let _session = self.0.lua().inspect();
        usize::try_from(self.object().border()).unwrap_or(usize::MAX)
    }

    /// Whether it has no keys at all.
    pub fn is_empty(&self) -> bool {
        let session = self.0.lua().inspect();
        let mut cursor = session.with(|context| context.objects.begin_traversal(self.object()));
        session.with(|context| context.objects.advance(self.object(), &mut cursor)).is_none()
    }

    /// Appends a value to the sequence.
    #[inline]
    pub fn push(&self, value: impl IntoLua) -> Result<()> {
        let session = self.0.lua().enter()?;
        let value = value.into_raw(&session)?;
        if self.is_plain() {
            return self.append(&session, value);
        }
        let _kept = session.keep(value);
        let position = self.len()?.checked_add(1).ok_or_else(|| Error::runtime("table length overflow"))?;
        self.set(position, Converted(value))
    }

    /// Removes the last value of the sequence, and gives it.
    pub fn pop<V: FromLua>(&self) -> Result<V> {
        let _session = self.0.lua().enter()?;
        let last = self.len()?;
        self.take(last, Self::get, Self::set)
    }

    /// [`Table::push`] without metamethods.
    #[inline]
    pub fn raw_push(&self, value: impl IntoLua) -> Result<()> {
        let session = self.0.lua().enter()?;
        self.append(&session, value.into_raw(&session)?)
    }

    /// [`Table::pop`] without metamethods.
    pub fn raw_pop<V: FromLua>(&self) -> Result<V> {
        let _session = self.0.lua().enter()?;
        self.take(self.object().border(), Self::raw_get, Self::raw_set)
    }

    fn take<V: FromLua>(&self, index: Integer, get: Getter, set: Setter) -> Result<V> {
        let mut value = Value::Nil;
        if index > 0 {
            value = get(self, index)?;
            set(self, index, Value::Nil)?;
        }
        V::from_lua(value, self.0.lua().inspect().lua())
    }

    /// Puts a value in the sequence at `index`, moving the later ones up.
    pub fn raw_insert(&self, index: Integer, value: impl IntoLua) -> Result<()> {
        let session = self.0.lua().enter()?;
        let (value, table) = (value.into_raw(&session)?, self.object());
        let (last, _kept) = (table.border(), session.keep(value));
        if index < 1 || index - 1 > last {
            return Err(out_of_bounds(index));
        }
        for from in (index..=last).rev() {
            self.store(&session, from.wrapping_add(1).into(), table.get_integer(from))?;
        }
        self.store(&session, index.into(), value)
    }

    /// Removes a key. An integer is a position in the sequence, and the later values move down.
    pub fn remove(&self, key: impl IntoLua) -> Result<()> {
        let session = self.0.lua().enter()?;
        match key.into_lua(session.lua())? {
            Value::Integer(index) => self.close_gap(index, self.len()?, Self::get, Self::set),
            key => self.set(key, Value::Nil),
        }
    }

    /// [`Table::remove`] without metamethods.
    pub fn raw_remove(&self, key: impl IntoLua) -> Result<()> {
        let session = self.0.lua().enter()?;
        match key.into_lua(session.lua())? {
            Value::Integer(index) => self.close_gap(index, self.object().border(), Self::raw_get, Self::raw_set),
            key => self.raw_set(key, Value::Nil),
        }
    }

    fn close_gap(&self, index: Integer, last: Integer, get: Getter, set: Setter) -> Result<()> {
        if !(1..=last).contains(&index) {
            return Err(out_of_bounds(index));
        }
        (index..last).try_for_each(|to| set(self, to, get(self, to + 1)?))?;
        set(self, last, Value::Nil)
    }

    /// Removes every key, without metamethods.
    pub fn clear(&self) -> Result<()> {
        let (session, mut cursor) = (self.0.lua().enter()?, Cursor::START);
        while let Some((key, _)) = session.with(|context| context.objects.advance(self.object(), &mut cursor)) {
            self.store(&session, key, Raw::NIL)?;
        }
        Ok(())
    }

    /// Lua's `==`, which may call `__eq`.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        Value::Table(self.clone()).equals(&Value::Table(other.clone()))
    }

    /// The metatable, whatever `__metatable` says.
    pub fn metatable(&self) -> Option<Table> {
        let session = self.0.lua().inspect();
        let metatable = session.with(|context| context.objects.metatable(self.object().into()));
        metatable.map(|metatable| Self(Handle::new(&session, metatable.into())))
    }

    /// Whether it has a metatable.
    #[inline]
    pub fn has_metatable(&self) -> bool {
        let _session = self.0.lua().inspect();
        !self.is_plain()
    }

    /// Sets or removes the metatable, whatever `__metatable` says.
    pub fn set_metatable(&self, metatable: Option<Table>) -> Result<()> {
        let session = self.0.lua().enter()?;
        let metatable = metatable.into_raw(&session)?.as_table();
        session.with(|context| context.objects.set_metatable(self.0.raw(), metatable));
        Ok(())
    }

    /// The keys and values, in the order of `next`. Adding keys meanwhile may make it skip or repeat some.
    pub fn pairs<K: FromLua, V: FromLua>(&self) -> TablePairs<'_, K, V> {
        TablePairs { table: self, cursor: Some(Cursor::START), types: PhantomData }
    }

    /// Calls `visit` with each of [`Table::pairs`], until it fails.
    pub fn for_each<K: FromLua, V: FromLua>(&self, mut visit: impl FnMut(K, V) -> Result<()>) -> Result<()> {
        let (session, mut cursor) = (self.0.lua().enter()?, Cursor::START);
        while let Some((key, value)) = self.next_pair(&session, &mut cursor)? {
            visit(key, value)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn next_pair<K: FromLua, V: FromLua>(&self, session: &Session, cursor: &mut Cursor) -> Result<Option<(K, V)>> {
        if *cursor == Cursor::START {
            *cursor = session.with(|context| context.objects.begin_traversal(self.object()));
        }
        let Some((key, value)) = session.with(|context| context.objects.advance(self.object(), cursor)) else {
            return Ok(None);
        };
        let _kept = session.keep(value);
        Ok(Some((K::from_raw(key, session)?, V::from_raw(value, session)?)))
    }

    /// The values from position 1 up to the first nil, without metamethods.
    pub fn sequence_values<V: FromLua>(&self) -> TableSequence<'_, V> {
        TableSequence { table: self, next: Some(1), types: PhantomData }
    }

    /// Calls `visit` with each of [`Table::sequence_values`], until it fails.
    pub fn for_each_value<V: FromLua>(&self, mut visit: impl FnMut(V) -> Result<()>) -> Result<()> {
        let session = self.0.lua().enter()?;
        for value in (1..).map(|index| self.object().get_integer(index)).take_while(|value| !value.is_nil()) {
            visit(V::from_raw(value, &session)?)?;
        }
        Ok(())
    }
}

type Getter = fn(&Table, Integer) -> Result<Value>;
type Setter = fn(&Table, Integer, Value) -> Result<()>;

fn out_of_bounds(index: Integer) -> Error {
    Error::runtime(format_args!("index out of bounds: {index}"))
}

/// Compares the sequence with a slice.
impl<T: IntoLua + Clone> PartialEq<[T]> for Table {
    fn eq(&self, items: &[T]) -> bool {
        let session = self.0.lua().inspect();
        let items = items.iter().map(|item| item.clone().into_lua(session.lua()).ok());
        self.sequence_values::<Value>().map(Result::ok).eq(items)
    }
}

impl<T: IntoLua + Clone> PartialEq<&[T]> for Table {
    fn eq(&self, items: &&[T]) -> bool {
        *self == **items
    }
}

impl<T: IntoLua + Clone, const N: usize> PartialEq<[T; N]> for Table {
    fn eq(&self, items: &[T; N]) -> bool {
        *self == items[..]
    }
}

/// See [`Table::pairs`].
pub struct TablePairs<'a, K, V> {
    table: &'a Table,
    /// `None` once it has ended.
    cursor: Option<Cursor>,
    types: PhantomData<fn() -> (K, V)>,
}

impl<K: FromLua, V: FromLua> Iterator for TablePairs<'_, K, V> {
    type Item = Result<(K, V)>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut cursor = self.cursor.take()?;
        let session = match self.table.0.lua().enter() {
            Ok(session) => session,
            Err(error) => return Some(Err(error)),
        };
        let pair = self.table.next_pair(&session, &mut cursor).transpose()?;
        self.cursor = Some(cursor);
        Some(pair)
    }
}

/// See [`Table::sequence_values`].
pub struct TableSequence<'a, V> {
    table: &'a Table,
    /// `None` once it has ended.
    next: Option<Integer>,
    types: PhantomData<fn() -> V>,
}

impl<V: FromLua> Iterator for TableSequence<'_, V> {
    type Item = Result<V>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let index = self.next.take()?;
        let session = match self.table.0.lua().enter() {
            Ok(session) => session,
            Err(error) => return Some(Err(error)),
        };
        let value = Some(self.table.object().get_integer(index)).filter(|value| !value.is_nil())?;
        self.next = Some(index + 1);
        Some(V::from_raw(value, &session))
    }
}
