//! Hooks that are written in C. To the vm, each is the one builtin that calls the hook of its state.

use std::ffi::c_int;

use perilune_vm::object::{Builtin, HookEvents, Pending, Value};

use crate::abi::*;
use crate::api::Api;
use crate::export::{fallible, infallible};
use crate::gate::call_c;
use crate::state::State;

/// By their codes.
const EVENTS: [&[u8]; 5] = [b"call", b"return", b"line", b"count", b"tail call"];

/// It is hidden, so that level 0 is the function that raised the event.
static HOOK: Builtin = Builtin::hidden("hook", |call| {
    let lua = &mut Api::of(call);
    let (state, event, line) = (lua.state, lua.text(1)?, lua.arg(2));
    let Some(hook) = state.hook.get() else { return lua.ret_none() };
    // SAFETY: every field is a number or a raw pointer.
    let mut record: lua_Debug = unsafe { std::mem::zeroed() };
    record.event = EVENTS.iter().position(|&name| name == event.bytes()).unwrap_or(0) as c_int;
    record.currentline = line.as_integer().unwrap_or(-1) as c_int;
    record.call = lua.call_id(0);
    lua.stack.truncate(0);
    let arguments = [state.as_ptr().addr(), (&raw mut record).expose_provenance(), 0, 0];
    // SAFETY: those are the arguments of a hook.
    unsafe { call_c(lua, state, hook as usize, arguments) }?;
    lua.finish(0)
});

fallible!(
    fn lua_sethook(lua: &mut Api, hook: Option<lua_Hook>, mask: c_int, count: c_int) -> Result<(), Pending> {
        let [calls, returns, lines, counts] =
            [LUA_MASKCALL, LUA_MASKRET, LUA_MASKLINE, LUA_MASKCOUNT].map(|bit| hook.is_some() && mask & bit != 0);
        let period = if counts { count.max(0) as u32 } else { 0 };
        lua.set_c_hook(hook, HookEvents { calls, returns, lines, period, is_approximate: false })
    }
);

infallible!(
    fn lua_gethook(lua: &mut Api) -> Option<lua_Hook> {
        let state = lua.state;
        c_hook(lua, state)
    }

    fn lua_gethookmask(lua: &mut Api) -> c_int {
        let HookEvents { calls, returns, lines, period, .. } = lua.state.thread.hook.events();
        let bits = [(calls, LUA_MASKCALL), (returns, LUA_MASKRET), (lines, LUA_MASKLINE), (period != 0, LUA_MASKCOUNT)];
        bits.into_iter().map(|(is_set, bit)| if is_set { bit } else { 0 }).sum()
    }

    fn lua_gethookcount(lua: &mut Api) -> c_int {
        lua.state.thread.hook.events().period as c_int
    }
);

/// The hook of a state, unless a script or the host has set another since.
fn c_hook(lua: &mut Api, state: &State) -> Option<lua_Hook> {
    state.hook.get().filter(|_| lua.hook_function(state.thread).is_identical((&HOOK).into()))
}

impl Api<'_> {
    pub(super) fn is_in_hook(&self) -> bool {
        self.stack.function().is_identical((&HOOK).into())
    }

    fn set_c_hook(&mut self, hook: Option<lua_Hook>, events: HookEvents) -> Result<(), Pending> {
        let (state, hook) = (self.state, hook.filter(|_| events != HookEvents::default()));
        state.hook.set(hook);
        self.set_hook(state.thread, Value::from(hook.map(|_| &HOOK)), events)
    }

    /// Gives a new coroutine the C hook of the one that made it.
    pub(super) fn inherit_hook(&mut self, parent: &State) -> Result<(), Pending> {
        c_hook(self, parent).map_or(Ok(()), |hook| self.set_c_hook(Some(hook), parent.thread.hook.events()))
    }
}
