//! Calls, errors and yields.
//!
//! A yield drops the frames of C, so a call that allows one keeps a [`Continuation`] in the value stack, which runs in their
//! place. Nothing else drops them unless the function has failed: the callee runs on a dispatcher of its own.

use std::ffi::c_int;

use perilune_vm::exec::{AfterYield, Failure};
use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::{Builtin, Pending, Value};
use perilune_vm::runtime::Signal;

use crate::abi::*;
use crate::api::Api;
use crate::export::fallible;

static YIELD: Builtin = Builtin::hidden("yield", |call| Err(call.yield_values()));

/// What is left to do of a C function once its call has ended.
#[derive(Clone, Copy)]
struct Continuation {
    /// The address of its `lua_KFunction`, or 0 if it just returns the results.
    function: usize,
    context: lua_KContext,
    wanted: c_int,
    is_protected: bool,
}

impl Continuation {
    const SIZE: usize = 4;

    fn new(function: Option<lua_KFunction>, context: lua_KContext, wanted: c_int, is_protected: bool) -> Self {
        Self { function: function.map_or(0, |function| function as usize), context, wanted, is_protected }
    }

    fn values(self) -> [Value; Self::SIZE] {
        [self.function as i64, self.context as i64, self.wanted.into(), self.is_protected.into()].map(Value::from)
    }

    /// Removes the one that lies at `place`.
    fn take(lua: &mut Api, place: usize) -> Self {
        let [function, context, wanted, is_protected] = [1, 2, 3, 4].map(|number| lua.arg(place + number).bits());
        lua.remove(place, Self::SIZE);
        Self {
            function: function as usize,
            context: context as isize,
            wanted: wanted as c_int,
            is_protected: is_protected != 0,
        }
    }

    /// Makes the call at `place`, which may yield.
    fn call(self, lua: &mut Api, place: usize, handler: Option<Value>) -> Result<(), Pending> {
        lua.call_nested(place, handler, Some(AfterYield { continuation: after_yield, kept: &self.values() }))
    }

    fn run(self, lua: &mut Api, status: c_int) -> NativeResult {
        // SAFETY: it was given as a `lua_KFunction`.
        unsafe { lua.run_and_return(self.function, status as usize, self.context as usize) }
    }

    /// Has it run when the frame is next started, which is after a signal has dropped the frames of C.
    fn run_later(self, lua: &mut Api, status: c_int) {
        self.values().into_iter().chain([i64::from(status).into()]).for_each(|value| lua.push(value));
        lua.then_yieldable(|call| {
            let lua = &mut Api::of(call);
            let status = lua.pop().bits() as c_int;
            Self::take(lua, lua.count() - Self::SIZE).run(lua, status)
        });
    }
}

fn after_yield(call: &mut Call) -> NativeResult {
    let lua = &mut Api::of(call);
    let place = lua.count() - lua.stack.result_count() as usize;
    let continuation = Continuation::take(lua, place);
    if continuation.function == 0 {
        return lua.finish(lua.count() - place);
    }
    let status = settle(lua, place, continuation.wanted, continuation.is_protected);
    continuation.run(lua, if status == LUA_OK { LUA_YIELD } else { status })
}

/// Turns the results from `place` on into those that C wants, and gives their status. If the call was protected, they
/// start with whether it returned.
#[inline(always)]
fn settle(lua: &mut Api, place: usize, wanted: c_int, is_protected: bool) -> c_int {
    if is_protected {
        let has_returned = lua.arg(place + 1).is_truthy();
        lua.remove(place, 1);
        if !has_returned {
            return status_of(lua.arg(place + 1));
        }
    }
    match usize::try_from(wanted) {
        Ok(wanted) => lua.resize(place + wanted),
        Err(_) => lua.allow(0),
    }
    LUA_OK
}

/// The status of an error. As in PUC Lua, those of the runtime's own are known by their messages.
pub fn status_of(error: Value) -> c_int {
    match error.as_string().as_deref().map(|message| message.bytes()) {
        Some(b"not enough memory") => LUA_ERRMEM,
        Some(b"error in error handling") => LUA_ERRERR,
        _ => LUA_ERRRUN,
    }
}

impl Api<'_> {
    fn may_yield(&self) -> bool {
        self.stack.is_yieldable(self.state.thread)
    }

    /// Runs `action`, which gives a status. If it fails, its error takes the place of the values from `place` on.
    #[inline(always)]
    pub(crate) fn protect(
        &mut self,
        place: usize,
        action: impl FnOnce(&mut Self) -> Result<c_int, Pending>,
    ) -> Result<c_int, Pending> {
        let mark = self.mark(place);
        match action(self) {
            Err(pending) if self.pending.signal().is_error() => {
                let failure = self.recover(mark, pending);
                self.report(failure)
            }
            outcome => outcome,
        }
    }

    /// Pushes an error and gives its status, unless it is a halt, which C can no more catch than a script can.
    pub(crate) fn report(&mut self, failure: Failure) -> Result<c_int, Pending> {
        if self.limits.halt().is_some() {
            return Err(self.pending.raise_failure(Failure::Halt));
        }
        self.push(failure.value());
        Ok(status_of(failure.value()))
    }

    /// Calls the value below the `arguments` on top, which cannot yield. It may collect.
    pub(crate) fn call_last(&mut self, arguments: c_int, wanted: c_int) -> Result<(), Pending> {
        let place = self.place_of_last(arguments + 1);
        self.call_nested(place, None, None)?;
        settle(self, place, wanted, false);
        Ok(())
    }
}

fallible!(
    fn lua_callk(
        lua: &mut Api,
        arguments: c_int,
        wanted: c_int,
        context: lua_KContext,
        continuation: Option<lua_KFunction>,
    ) -> Result<(), Pending> {
        if continuation.is_none() || !lua.may_yield() {
            return lua.call_last(arguments, wanted);
        }
        let place = lua.place_of_last(arguments + 1);
        Continuation::new(continuation, context, wanted, false).call(lua, place, None)?;
        settle(lua, place, wanted, false);
        Ok(())
    }

    fn lua_pcallk(
        lua: &mut Api,
        arguments: c_int,
        wanted: c_int,
        handler: c_int,
        context: lua_KContext,
        continuation: Option<lua_KFunction>,
    ) -> Result<c_int, Pending> {
        let place = lua.place_of_last(arguments + 1);
        let handler = (handler != 0).then(|| lua.arg(lua.valid_place(handler) + 1));
        if continuation.is_none() || !lua.may_yield() {
            return lua.protect(place, |lua| {
                lua.call_nested(place, handler, None)?;
                Ok(settle(lua, place, wanted, handler.is_some()))
            });
        }
        let continuation = Continuation::new(continuation, context, wanted, true);
        let status = lua.protect(place, |lua| {
            continuation.call(lua, place, handler.or(Some(Value::TRUE)))?;
            Ok(settle(lua, place, wanted, true))
        })?;
        if status == LUA_OK {
            return Ok(status);
        }
        // Where a call may yield, Lua gives its error to the continuation too.
        continuation.run_later(lua, status);
        Err(lua.pending.raise(Signal::Resync, Value::NIL))
    }

    fn lua_yieldk(
        lua: &mut Api,
        count: c_int,
        context: lua_KContext,
        continuation: Option<lua_KFunction>,
    ) -> Result<c_int, Pending> {
        if lua.is_in_hook() {
            lua.require(count == 0 && continuation.is_none(), "hooks cannot yield values or continue");
            lua.yield_after_hook();
            return Ok(0);
        }
        let (place, continuation) =
            (lua.place_of_last(count), Continuation::new(continuation, context, LUA_MULTRET, false));
        if !lua.may_yield() {
            // That is an error, unless the host takes it for a suspension.
            let pending = lua.yield_values();
            if lua.pending.signal() == Signal::Suspend && continuation.function != 0 {
                lua.stack.truncate(place);
                continuation.run_later(lua, LUA_YIELD);
            }
            return Err(pending);
        }
        lua.insert(place, &YIELD);
        Err(continuation.call(lua, place, None).expect_err("it yields"))
    }

    fn lua_error(lua: &mut Api) -> Result<c_int, Pending> {
        let [error] = lua.last();
        Err(lua.pending.raise(if status_of(error) == LUA_ERRMEM { Signal::OutOfMemory } else { Signal::Throw }, error))
    }
);
