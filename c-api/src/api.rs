//! The stack that C sees: the values of a coroutine's top frame, and the pseudo-indices.
//!
//! Any build keeps every access within the frame, and grows the stack as needed. A checked build also ends the process on
//! what `LUA_USE_APICHECK` would catch.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::ops::{Deref, DerefMut};

use perilune_vm::heap::Gc;
use perilune_vm::native::Call;
use perilune_vm::object::{Kind, LuaStr, Pending, Slot, Table, Tag, Value};
use perilune_vm::platform::prefetch;
use perilune_vm::{Context, IS_CHECKED};

use crate::abi::*;
use crate::state::{Global, State};

/// A state whose coroutine is running, with a native frame on top.
pub struct Api<'a> {
    call: &'a mut Call,
    pub state: &'a State,
}

impl Deref for Api<'_> {
    type Target = Call;

    #[inline(always)]
    fn deref(&self) -> &Call {
        self.call
    }
}

impl DerefMut for Api<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Call {
        self.call
    }
}

/// What a checked build keeps.
#[derive(Default)]
pub struct Checks {
    /// The function of the API that was called last.
    function: Cell<&'static str>,
    /// How many values the running C function may have.
    room: Cell<usize>,
}

impl Checks {
    /// Gives the room of the outer call.
    pub fn begin_call(&self, context: &Context) -> usize {
        self.room.replace(context.stack.values().len() + LUA_MINSTACK as usize)
    }

    pub fn end_call(&self, outer: usize) {
        self.room.set(outer);
    }
}

impl State {
    /// Runs the body of the function `name` on this state's stack, and has `finish` make the result of its outcome.
    #[inline(always)]
    pub fn run<T, R>(
        &self,
        name: &'static str,
        body: impl FnOnce(&mut Api) -> Result<T, Pending>,
        finish: impl FnOnce(&Self, Result<T, Pending>) -> R,
    ) -> R {
        // SAFETY: one thread uses a runtime at a time, and any other borrow waits for C, which `Context` allows for.
        let context = unsafe { &mut *self.context };
        if IS_CHECKED {
            self.global().checks.function.set(name);
        }
        if context.stack.thread() != self.thread {
            return self.visit(body, finish);
        }
        let mut lua = Api { call: Call::new(context), state: self };
        let outcome = body(&mut lua);
        if IS_CHECKED && outcome.is_ok() && self.global().landing.is_reachable(&lua) {
            self.global().checks.function.set(name);
            lua.require(lua.count() <= self.global().checks.room.get(), "stack overflow: call lua_checkstack first");
        }
        finish(self, outcome)
    }

    /// It does all that is left, so that the usual path needs no native frame for it.
    #[cold]
    #[inline(never)]
    fn visit<T, R>(
        &self,
        body: impl FnOnce(&mut Api) -> Result<T, Pending>,
        finish: impl FnOnce(&Self, Result<T, Pending>) -> R,
    ) -> R {
        // SAFETY: as in `run`, whose borrow has ended.
        let context = unsafe { &mut *self.context };
        finish(self, context.visit(self.thread, |context| body(&mut Api { call: Call::new(context), state: self })))
    }

    /// [`State::run`] for Rust's own use of a second stack.
    pub fn try_with<T>(
        &self,
        name: &'static str,
        body: impl FnOnce(&mut Api) -> Result<T, Pending>,
    ) -> Result<T, Pending> {
        self.run(name, body, |_, outcome| outcome)
    }

    /// [`State::run`] for a body that raises no signal.
    #[inline(always)]
    pub fn with<T>(&self, name: &'static str, body: impl FnOnce(&mut Api) -> T) -> T {
        self.run(
            name,
            #[inline(always)]
            |lua| Ok(body(lua)),
            |_, outcome| outcome.expect("a visit fails only if its body does"),
        )
    }
}

impl<'a> Api<'a> {
    /// The stack of the running native function.
    #[inline(always)]
    pub fn of(call: &'a mut Call) -> Self {
        let thread = call.stack.thread();
        Self { state: State::of(call, thread), call }
    }

    #[inline(always)]
    pub fn global(&self) -> &'a Global {
        self.state.global()
    }

    /// Has a checked build end the process unless `holds`.
    #[inline(always)]
    pub fn require(&self, holds: bool, problem: &str) {
        if IS_CHECKED && !holds {
            self.misuse(problem);
        }
    }

    /// Ends the process, since C has broken a rule of the API.
    #[inline(always)]
    pub fn misuse(&self, problem: &str) -> ! {
        #[cold]
        fn report(function: Option<&str>, problem: &str) -> ! {
            eprintln!(
                "misuse of Lua's C API{}: {problem}",
                function.map(|name| format!(" in {name}")).unwrap_or_default()
            );
            perilune_vm::platform::flush_before_exit();
            std::process::abort()
        }
        report(IS_CHECKED.then(|| self.global().checks.function.get()), problem)
    }

    /// Runs a rare path out of line. It gets a copy of this, which can then stay in registers.
    #[inline(always)]
    pub fn rarely<T>(&mut self, path: impl FnOnce(&mut Api) -> T) -> T {
        #[cold]
        #[inline(never)]
        fn run<T>(call: &mut Call, state: &State, path: impl FnOnce(&mut Api) -> T) -> T {
            path(&mut Api { call, state })
        }
        run(self.call, self.state, path)
    }

    /// Notes that C may have `count` values more than it has now.
    #[inline(always)]
    pub fn allow(&self, count: usize) {
        if IS_CHECKED {
            self.global().checks.room.update(|room| room.max(self.count() + count));
        }
    }

    /// The place in the frame, counting from 0, of an index that must be valid and no pseudo-index.
    #[inline(always)]
    pub fn valid_place(&self, index: c_int) -> usize {
        let place = (index as usize).wrapping_add(if index < 0 { self.count() } else { usize::MAX });
        if place < self.count() { place } else { self.misuse("invalid index") }
    }

    /// The place of the lowest of the `count` values on top.
    #[inline(always)]
    pub fn place_of_last(&self, count: c_int) -> usize {
        self.count().checked_sub(count as usize).unwrap_or_else(|| self.misuse("not enough elements in the stack"))
    }

    /// The value at an acceptable index, if there is one.
    #[inline(always)]
    pub fn get(&self, index: c_int) -> Option<Value> {
        match self.slot_by_index(index) {
            Some(slot) => Some(slot.get()),
            None if index == LUA_REGISTRYINDEX => Some(self.objects.registry().into()),
            None => self.slot_outside(index).map(Slot::get),
        }
    }

    /// The slot of an index that lies outside the frame, if it names an upvalue.
    #[inline(always)]
    fn slot_outside(&self, index: c_int) -> Option<&Slot> {
        let number = LUA_REGISTRYINDEX.wrapping_sub(index);
        self.require(index > 0 || (1..=LUA_MAX_UPVALUES + 1).contains(&number), "invalid index");
        self.upvalue_slot((number as usize).wrapping_sub(1))
    }

    /// The value at an acceptable index, or nil.
    #[inline(always)]
    pub fn value(&self, index: c_int) -> Value {
        self.get(index).unwrap_or(Value::NIL)
    }

    #[inline(always)]
    pub fn table_at(&self, index: c_int) -> Gc<Table> {
        let Kind::Table(table) = self.value(index).kind() else { self.misuse("table expected") };
        table
    }

    /// Replaces the value at a valid index.
    #[inline(always)]
    pub fn replace(&mut self, index: c_int, value: Value) {
        if let Some(slot) = self.slot_by_index(index) {
            return slot.set(value);
        }
        self.slot_outside(index).unwrap_or_else(|| self.misuse("invalid index")).set(value);
        let function = self.stack.function();
        self.objects.barrier(function, value);
    }

    /// The `N` values on top, lowest first.
    #[inline(always)]
    pub fn last<const N: usize>(&self) -> [Value; N] {
        let mut values = [Value::NIL; N];
        for (value, index) in values.iter_mut().zip(-(N as c_int)..) {
            *value = self.slot_by_index(index).unwrap_or_else(|| self.misuse("not enough elements in the stack")).get();
        }
        values
    }

    /// Drops the `count` values on top, which are not to be closed.
    #[inline(always)]
    pub fn discard(&mut self, count: c_int) {
        if !self.try_pop(count.cast_unsigned()) {
            self.misuse("not enough elements in the stack, or one that is to be closed");
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Value {
        let [value] = self.last();
        self.discard(1);
        value
    }

    /// Moves the values from the place `first` on so that they end `steps` places higher, and those on top come round.
    #[inline]
    pub fn rotate(&mut self, first: usize, steps: usize) {
        let slots = &self.stack.values()[first..];
        let reverse = |slots: &[Slot]| {
            for (low, high) in slots.iter().zip(slots.iter().rev()).take(slots.len() / 2) {
                let value = low.get();
                low.set(high.get());
                high.set(value);
            }
        };
        let (lower, upper) = slots.split_at(slots.len() - steps);
        [lower, upper, slots].into_iter().for_each(reverse);
    }

    /// Pushes `value`, and moves it down to `place`.
    pub fn insert(&mut self, place: usize, value: impl Into<Value>) {
        self.open_gap(place, 1);
        self.set_arg(place + 1, value);
    }

    /// Removes `count` values from `place` on.
    #[inline]
    pub fn remove(&mut self, place: usize, count: usize) {
        let slots = &self.stack.values()[place..];
        slots.iter().zip(&slots[count..]).for_each(|(low, high)| low.set(high.get()));
        self.discard(count as c_int);
    }

    /// Pushes a value that has been read from a table, and gives its type. C mostly looks into it a few calls later.
    #[inline(always)]
    pub fn push_typed(&mut self, value: Value) -> c_int {
        prefetch(value.bits() as usize);
        self.push(value);
        type_code(Some(value))
    }

    /// Pushes a value that has just been allocated, and lets the collector run.
    #[inline(always)]
    pub fn push_new(&mut self, value: impl Into<Value>) -> Result<(), Pending> {
        self.push(value);
        self.poll_quietly()
    }

    /// Pushes a string, and gives C its bytes. It may collect.
    #[inline(always)]
    pub fn push_text(&mut self, bytes: &[u8]) -> Result<*const c_char, Pending> {
        let string = self.new_string(bytes)?;
        let text = self.c_text(string);
        self.push_new(string).map(|()| text)
    }

    #[inline(always)]
    pub fn c_text(&mut self, string: Gc<LuaStr>) -> *const c_char {
        self.objects.terminated(string).as_ptr().cast()
    }

    /// A poll that leaves `errno` alone, which modules read between their pushes. It may collect.
    #[inline(always)]
    pub fn poll_quietly(&mut self) -> Result<(), Pending> {
        #[cold]
        #[inline(never)]
        fn poll(context: &mut Context) -> Result<(), Pending> {
            // SAFETY: it is this thread's own variable.
            let errno = unsafe { Cell::from_mut(&mut *libc::__errno_location()) };
            let before = errno.get();
            context.poll().inspect(|()| errno.set(before))
        }
        if self.interrupts().wants_poll() { poll(self) } else { Ok(()) }
    }

    /// The globals, where C finds them.
    pub fn globals(&self) -> Value {
        self.objects.registry().get_integer(LUA_RIDX_GLOBALS)
    }
}

/// What `lua_type` answers.
#[inline(always)]
pub fn type_code(value: Option<Value>) -> c_int {
    value.map_or(LUA_TNONE, |value| match value.tag() {
        Tag::Nil | Tag::Cell | Tag::Proto => LUA_TNIL,
        Tag::False | Tag::True => LUA_TBOOLEAN,
        Tag::LightUserdata => LUA_TLIGHTUSERDATA,
        Tag::Integer | Tag::Float => LUA_TNUMBER,
        Tag::String => LUA_TSTRING,
        Tag::Table => LUA_TTABLE,
        Tag::Builtin | Tag::Native | Tag::Closure => LUA_TFUNCTION,
        Tag::Userdata => LUA_TUSERDATA,
        Tag::Thread => LUA_TTHREAD,
    })
}
