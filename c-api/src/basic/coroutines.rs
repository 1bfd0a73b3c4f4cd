//! Making, resuming and closing coroutines.

use std::ffi::c_int;

use perilune_vm::exec::{Failure, Resumed};
use perilune_vm::object::{Pending, Status, Value};

use super::calls::status_of;
use crate::abi::*;
use crate::api::Api;
use crate::export::{Out, escaping, fallible, safety};
use crate::gate::Outcome;
use crate::state::State;

fallible!(
    fn lua_newthread(lua: &mut Api) -> Result<*mut lua_State, Pending> {
        let thread = lua.objects.new_thread(Value::NIL);
        lua.push_new(thread)?;
        let (parent, state) = (lua.state, State::of(lua, thread));
        state.try_with("lua_newthread", |lua| {
            lua.stack.truncate(0);
            lua.inherit_hook(parent).map(|()| state.as_ptr())
        })
    }
);

escaping!(
    fn lua_resume(state: *mut lua_State, _from: *mut lua_State, arguments: c_int, results: *mut c_int) -> c_int {
        let arguments = state.with("lua_resume", |lua| lua.take_last(arguments));
        from_outside(&state, "lua_resume", |lua| resume(lua, &state, &arguments, results))
    }

    fn lua_closethread(state: *mut lua_State, _from: *mut lua_State) -> c_int {
        from_outside(&state, "lua_closethread", |lua| close(lua, &state))
    }

    fn lua_resetthread(state: *mut lua_State) -> c_int {
        from_outside(&state, "lua_resetthread", |lua| close(lua, &state))
    }
);

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lua_status(state: *mut lua_State) -> c_int {
    // SAFETY: the caller follows the manual.
    let thread = unsafe { State::at(state) }.thread;
    match thread.status() {
        Status::Yielded => LUA_YIELD,
        Status::Failed => status_of(thread.error.get()),
        Status::Fresh | Status::Active | Status::Finished => LUA_OK,
    }
}

#[doc = safety!()]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lua_isyieldable(state: *mut lua_State) -> c_int {
    // SAFETY: the caller follows the manual.
    let state = unsafe { State::at(state) };
    // SAFETY: the runtime outlives its states.
    unsafe { &*state.context }.stack.is_yieldable(state.thread).into()
}

/// Runs `body` on the stack of the running coroutine. The failure that it may give goes on the stack of `state`.
fn from_outside(
    state: &State,
    name: &'static str,
    body: impl FnOnce(&mut Api) -> Result<Result<c_int, Failure>, Pending>,
) -> Outcome {
    // SAFETY: as for any function of the API.
    let context = unsafe { &mut *state.context };
    if context.stack.thread() == state.thread && context.dispatchers.is_idle() && state.is_main() {
        context.retire_main_thread();
    }
    State::of(context, context.stack.thread()).outcome(name, |lua| {
        // The entry keeps the coroutine alive, and keeps a task from being suspended under C.
        let entry = lua.open_entry();
        lua.push(state.thread);
        let outcome = body(lua);
        lua.close_entry(entry);
        outcome?.or_else(|failure| state.try_with(name, |lua| lua.report(failure)))
    })
}

fn resume(
    lua: &mut Api,
    state: &State,
    arguments: &[Value],
    results: Out<c_int>,
) -> Result<Result<c_int, Failure>, Pending> {
    arguments.iter().for_each(|&argument| lua.push(argument));
    let resumed = lua.resume(state.thread, 1)?;
    let count = lua.stack.result_count() as c_int;
    let outcome = match resumed {
        // What is yielded stays on top of the coroutine's stack.
        Resumed::Yielded(_) => Ok(LUA_YIELD),
        Resumed::Finished(returned) => {
            // SAFETY: nothing has run since the resume.
            unsafe { lua.push_results(returned) }?;
            lua.move_last(count, state);
            Ok(LUA_OK)
        }
        Resumed::Failed(failure) => Err(failure),
        Resumed::Refused(reason) => Err(Failure::Error(lua.objects.string(reason.message()).into())),
    };
    results.set(if outcome.is_ok() { count } else { 1 });
    Ok(outcome)
}

fn close(lua: &mut Api, state: &State) -> Result<Result<c_int, Failure>, Pending> {
    if state.thread.status() == Status::Active {
        lua.misuse("cannot close a running coroutine");
    }
    Ok(lua.close_thread(state.thread).map_or(Ok(LUA_OK), Err))
}
