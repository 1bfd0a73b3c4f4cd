//! The stack that C sees: the values of a coroutine's top frame, and the pseudo-indices.
//!
//! Any build keeps every access within the frame, and grows the stack as needed. A checked build also ends the process on
//! what `LUA_USE_APICHECK` would catch.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::ops::{Deref, DerefMut};

use perilune_vm::heap::Gc;
use perilune_vm::native::Call;
use perilune_vm::object::{LuaStr, Pending, Slot, Table, Tag, Value};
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
    /// Runs the body of the function `name` on this state's stack.
    #[inline(always)]
    pub fn try_with<T>(
        &self,
        name: &'static str,
        body: impl FnOnce(&mut Api) -> Result<T, Pending>,
    ) -> Result<T, Pending> {
        // SAFETY: one thread uses a runtime at a time, and any other borrow waits for C, which `Context` allows for.
        let context = unsafe { &mut *self.context };
        if IS_CHECKED {
            self.global().checks.function.set(name);
        }
        if context.stack.thread() != self.thread {
            return self.visit(context, body);
        }
        let mut lua = Api { call: Call::new(context), state: self };
        let result = body(&mut lua)?;
        if IS_CHECKED && self.global().landing.is_reachable(&lua) {
            self.global().checks.function.set(name);
            lua.require(lua.count() <= self.global().checks.room.get(), "stack overflow: call lua_checkstack first");
        }
        Ok(result)
    }

    #[cold]
    #[inline(never)]
    fn visit<T>(&self, context: &mut Context, body: impl FnOnce(&mut Api) -> Result<T, Pending>) -> Result<T, Pending> {
        context.visit(self.thread, |context| body(&mut Api { call: Call::new(context), state: self }))
    }

    /// [`State::try_with`] for a body that raises no signal.
    #[inline(always)]
    pub fn with<T>(&self, name: &'static str, body: impl FnOnce(&mut Api) -> T) -> T {
        match self.try_with(
            name,
            #[inline(always)]
            |lua| Ok(body(lua)),
        ) {
            Ok(result) => result,
            Err(_) => unreachable!("a visit fails only if its body does"),
        }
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
    #[cold]
    pub fn misuse(&self, problem: &str) -> ! {
        let place = if IS_CHECKED { format!(" in {}", self.global().checks.function.get()) } else { String::new() };
        eprintln!("misuse of Lua's C API{place}: {problem}");
        perilune_vm::platform::flush_before_exit();
        std::process::abort()
    }

    /// Notes that C may have `count` values more than it has now.
    #[inline(always)]
    pub fn allow(&self, count: usize) {
        if IS_CHECKED {
            self.global().checks.room.update(|room| room.max(self.count() + count));
        }
    }

    /// The place in the frame that a stack index names, counting from 0. It lies past the end if the index is not valid.
    #[inline(always)]
    pub fn place(&self, index: c_int) -> usize {
        (index as usize).wrapping_add(if index < 0 { self.count() } else { usize::MAX })
    }

    /// [`Api::place`] for an index that must be valid, and no pseudo-index.
    #[inline(always)]
    pub fn valid_place(&self, index: c_int) -> usize {
        Some(self.place(index)).filter(|&place| place < self.count()).unwrap_or_else(|| self.misuse("invalid index"))
    }

    /// The place of the lowest of the `count` values on top.
    #[inline(always)]
    pub fn place_of_last(&self, count: c_int) -> usize {
        self.count().checked_sub(count as usize).unwrap_or_else(|| self.misuse("not enough elements in the stack"))
    }

    /// The value at an acceptable index, if there is one.
    #[inline(always)]
    pub fn get(&self, index: c_int) -> Option<Value> {
        match self.stack.values().get(self.place(index)) {
            Some(slot) => Some(slot.get()),
            None if index == LUA_REGISTRYINDEX => Some(self.objects.registry().into()),
            None => self.upvalue_slot(index).map(Slot::get),
        }
    }

    /// The slot of an index that lies outside the frame, if it names an upvalue.
    #[inline(always)]
    pub fn upvalue_slot(&self, index: c_int) -> Option<&Slot> {
        let number = LUA_REGISTRYINDEX.wrapping_sub(index);
        self.require(index > 0 || (1..=LUA_MAX_UPVALUES + 1).contains(&number), "invalid index");
        let slot: *const Slot = self.stack.function().as_native()?.values().get((number as usize).wrapping_sub(1))?;
        // SAFETY: the frame keeps its function alive.
        Some(unsafe { &*slot })
    }

    /// The value at an acceptable index, or nil.
    #[inline(always)]
    pub fn value(&self, index: c_int) -> Value {
        self.get(index).unwrap_or(Value::NIL)
    }

    #[inline(always)]
    pub fn table_at(&self, index: c_int) -> Gc<Table> {
        self.value(index).as_table().unwrap_or_else(|| self.misuse("table expected"))
    }

    /// Replaces the value at a valid index.
    #[inline(always)]
    pub fn replace(&mut self, index: c_int, value: Value) {
        if let Some(slot) = self.stack.values().get(self.place(index)) {
            return slot.set(value);
        }
        self.upvalue_slot(index).unwrap_or_else(|| self.misuse("invalid index")).set(value);
        let function = self.stack.function();
        self.objects.barrier(function, value);
    }

    /// The `N` values on top, lowest first.
    #[inline(always)]
    pub fn last<const N: usize>(&self) -> [Value; N] {
        let slots = self.stack.values().last_chunk().unwrap_or_else(|| self.misuse("not enough elements in the stack"));
        slots.each_ref().map(Slot::get)
    }

    /// Drops the `count` values on top, which are not to be closed.
    #[inline(always)]
    pub fn discard(&mut self, count: c_int) {
        let rest = self.place_of_last(count);
        self.stack.truncate(rest);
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

    /// Pushes a value, and gives its type.
    #[inline(always)]
    pub fn push_typed(&mut self, value: Value) -> c_int {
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
