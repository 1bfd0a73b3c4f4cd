//! Reporting where a script is, and how a request to the system has gone.

use std::ffi::{c_char, c_int};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use perilune_vm::object::{Pending, Value};
use perilune_vm::platform::Exit;
use perilune_vm::stdlib::debug::write_traceback;
use perilune_vm::stdlib::outcome::{exit_values, failure_values};

use crate::abi::*;
use crate::api::Api;
use crate::export::fallible;

fallible!(
    fn luaL_where(lua: &mut Api, level: c_int) -> Result<(), Pending> {
        let mut text = Vec::new();
        if let Some(call) = lua.activations().nth(level as usize).filter(|call| call.line().is_some()) {
            call.write_position(&mut text);
        }
        lua.push_text(&text).map(drop)
    }

    fn luaL_traceback(lua: &mut Api, of: *mut lua_State, message: *const c_char, level: c_int) -> Result<(), Pending> {
        let mut text = message.optional().map(|message| [message, b"\n"].concat()).unwrap_or_default();
        // SAFETY: it is the runtime that is in use here, or one that waits for this call.
        write_traceback(unsafe { &mut *of.context }, of.thread, level as usize, &mut text);
        lua.push_text(&text).map(drop)
    }

    fn luaL_fileresult(lua: &mut Api, has_succeeded: c_int, path: *const c_char) -> Result<c_int, Pending> {
        let error = io::Error::last_os_error();
        if has_succeeded != 0 {
            return Ok(lua.push_all([Value::TRUE]));
        }
        failure_values(lua, &error, path.optional()).map(|values| lua.push_all(values))
    }

    fn luaL_execresult(lua: &mut Api, status: c_int) -> Result<c_int, Pending> {
        let error = io::Error::last_os_error();
        let values = if status != 0 && error.raw_os_error() != Some(0) {
            failure_values(lua, &error, None)?
        } else {
            exit_values(lua, Exit::from(ExitStatus::from_raw(status)))
        };
        Ok(lua.push_all(values))
    }
);

impl Api<'_> {
    fn push_all<const N: usize>(&mut self, values: [Value; N]) -> c_int {
        values.into_iter().for_each(|value| self.push(value));
        N as c_int
    }
}
