//! Making values, and converting them.

use crate::boundary::exclusive;
use crate::state::Handle;
use crate::thread::ThreadEvent;
use crate::{
    FromLua, FromLuaMulti, Function, Integer, IntoLua, IntoLuaMulti, Lua, LuaString, MaybeSend, MultiValue, Number,
    Result, Table, Thread, Traceback, Value,
};

/// The most room that a hint reserves. A larger table grows as it is filled.
const MAX_RESERVED_ITEMS: usize = 1 << 20;

impl Lua {
    /// A string of any bytes.
    #[inline]
    pub fn create_string(&self, bytes: impl AsRef<[u8]>) -> Result<LuaString> {
        let (bytes, session) = (bytes.as_ref(), self.0.enter()?);
        Ok(LuaString(Handle::new(&session, session.new_string(bytes)?.into())))
    }

    /// [`Lua::create_string`] for bytes that the caller has no more use for. They are copied all the same.
    pub fn create_external_string(&self, bytes: impl Into<Vec<u8>>) -> Result<LuaString> {
        self.create_string(bytes.into())
    }

    /// An empty table.
    #[inline]
    pub fn create_table(&self) -> Result<Table> {
        self.create_table_with_capacity(0, 0)
    }

    /// An empty table that expects a sequence of `items` values, and `fields` other keys.
    #[inline]
    pub fn create_table_with_capacity(&self, items: usize, fields: usize) -> Result<Table> {
        let session = self.0.enter()?;
        let items = items.min(MAX_RESERVED_ITEMS);
        let table =
            Table(Handle::new(&session, session.with(|context| context.objects.new_table(fields, items)).into()));
        if items > table.object().array_capacity() {
            session.check(session.with(|context| {
                context.retry_after_collecting(|context| context.objects.reserve_array(table.object(), items))
            }))?;
        }
        Ok(table)
    }

    /// A table of keys and values.
    pub fn create_table_from<K: IntoLua, V: IntoLua>(&self, pairs: impl IntoIterator<Item = (K, V)>) -> Result<Table> {
        let (session, pairs) = (self.0.enter()?, pairs.into_iter());
        let (table, mut expected) = (self.create_table()?, pairs.size_hint().0.min(MAX_RESERVED_ITEMS));
        for (key, value) in pairs {
            table.write(&session, key, value)?;
            // Integers may all end up in the array part, so only another key shows that the hash part needs the room.
            if expected > 0 && session.with(|context| context.objects.reserve_keys(table.object(), expected)) {
                expected = 0;
            }
            session.poll()?;
        }
        Ok(table)
    }

    /// A table of values, from position 1 on.
    pub fn create_sequence_from<T: IntoLua>(&self, items: impl IntoIterator<Item = T>) -> Result<Table> {
        let (session, items) = (self.0.enter()?, items.into_iter());
        let table = self.create_table_with_capacity(items.size_hint().0, 0)?;
        for (index, item) in (1..).zip(items) {
            table.store_item(&session, index, item.into_raw(&session)?)?;
            session.poll()?;
        }
        Ok(table)
    }

    /// A function that scripts can call. An `Err` is thrown in the script, and a panic resumes at the outermost call.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let area = lua.create_function(|_, (width, height): (f64, f64)| Ok(width * height))?;
    /// lua.globals().set("area", area)?;
    /// assert_eq!(lua.load("area(3, 4)").eval::<f64>()?, 12.0);
    /// # perilune::Result::Ok(())
    /// ```
    #[inline]
    pub fn create_function<F, A, R>(&self, body: F) -> Result<Function>
    where
        F: Fn(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        Ok(self.0.enter()?.new_function(body))
    }

    /// [`Lua::create_function`] for a closure that changes its state. Calling it while it runs is an error.
    pub fn create_function_mut<F, A, R>(&self, body: F) -> Result<Function>
    where
        F: FnMut(&Lua, A) -> Result<R> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let body = std::cell::RefCell::new(body);
        self.create_function(move |lua, arguments| exclusive(&body)?(lua, arguments))
    }

    /// A coroutine that will run `body`.
    #[inline]
    pub fn create_thread(&self, body: Function) -> Result<Thread> {
        let session = self.0.enter()?;
        let body = body.0.raw_in(&session)?;
        let thread = Thread(Handle::new(&session, session.with(|context| context.objects.new_thread(body)).into()));
        session.announce(ThreadEvent::Create, &thread).map(|()| thread)
    }

    /// The coroutine that is running. An async call or a task is none: there it is the one that polls or resumes it.
    pub fn current_thread(&self) -> Thread {
        let session = self.0.inspect();
        Thread(Handle::new(&session, session.with(|context| context.thread_outside_tasks()).into()))
    }

    /// The calls that are in progress in the running coroutine. In a host function, the first is that function.
    pub fn capture_traceback(&self) -> Result<Traceback> {
        self.traceback_from(0)
    }

    fn traceback_from(&self, level: usize) -> Result<Traceback> {
        let session = self.0.enter_to_call()?;
        let thread = session.with(|context| context.stack.thread());
        Ok(session.with(|context| Traceback::with_module_names(context, thread, level)))
    }

    /// `message` and then the text of the calls that are in progress, without the innermost `level`.
    pub fn traceback(&self, message: Option<&str>, level: usize) -> Result<LuaString> {
        let traceback = self.traceback_from(level)?;
        self.create_string(message.map_or_else(|| traceback.to_string(), |message| format!("{message}\n{traceback}")))
    }

    /// A string as it is, or a number as a string.
    pub fn coerce_string(&self, value: Value) -> Result<Option<LuaString>> {
        match value {
            Value::String(string) => Ok(Some(string)),
            Value::Integer(_) | Value::Number(_) => {
                let mut text = Vec::new();
                value.to_raw(&self.0.inspect())?.append_to(&mut text, self.version());
                self.create_string(text).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The integer that a number or a numeral equals.
    pub fn coerce_integer(&self, value: Value) -> Result<Option<Integer>> {
        Ok(self.unpack(value).ok())
    }

    /// A number or a numeral as a float.
    pub fn coerce_number(&self, value: Value) -> Result<Option<Number>> {
        Ok(self.unpack(value).ok())
    }

    /// Converts a Rust value to a Lua value.
    pub fn pack(&self, value: impl IntoLua) -> Result<Value> {
        value.into_lua(self)
    }

    /// Converts a Lua value to a Rust value.
    #[inline]
    pub fn unpack<T: FromLua>(&self, value: Value) -> Result<T> {
        T::from_lua(value, self)
    }

    /// Converts a Rust value to another by way of Lua.
    pub fn convert<T: FromLua>(&self, value: impl IntoLua) -> Result<T> {
        self.unpack(self.pack(value)?)
    }

    /// [`Lua::pack`] for several values.
    pub fn pack_multi(&self, values: impl IntoLuaMulti) -> Result<MultiValue> {
        values.into_lua_multi(self)
    }

    /// [`Lua::unpack`] for several values.
    pub fn unpack_multi<T: FromLuaMulti>(&self, values: MultiValue) -> Result<T> {
        T::from_lua_multi(values, self)
    }
}
