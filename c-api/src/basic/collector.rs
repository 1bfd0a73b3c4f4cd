//! `lua_gc`, which is `collectgarbage` by numbers.

use std::ffi::c_int;

use perilune_vm::object::{Builtin, Kind, Pending};
use perilune_vm::stdlib::base::collectgarbage;

use crate::abi::*;
use crate::api::Api;
use crate::export::fallible;

static COLLECT_GARBAGE: Builtin = Builtin::hidden("collectgarbage", collectgarbage);

fallible!(
    /// It is variadic, but both processors pass such integers as they do named ones.
    fn lua_gc(lua: &mut Api, what: c_int, first: c_int, second: c_int, third: c_int) -> Result<c_int, Pending> {
        let (request, count) = match what {
            LUA_GCSTOP => ("stop", 0),
            LUA_GCRESTART => ("restart", 0),
            LUA_GCCOLLECT => ("collect", 0),
            LUA_GCCOUNT | LUA_GCCOUNTB => ("count", 0),
            LUA_GCSTEP => ("step", 1),
            LUA_GCSETPAUSE => ("setpause", 1),
            LUA_GCSETSTEPMUL => ("setstepmul", 1),
            LUA_GCISRUNNING => ("isrunning", 0),
            LUA_GCGEN => ("generational", 2),
            LUA_GCINC => ("incremental", 3),
            _ => return Ok(-1),
        };
        let request = lua.objects.string(request);
        lua.push(&COLLECT_GARBAGE);
        lua.push(request);
        [first, second, third][..count].iter().for_each(|&argument| lua.push(i64::from(argument)));
        lua.call_last(count as c_int + 1, 1)?;
        Ok(match lua.pop().kind() {
            Kind::Float(kilobytes) if what == LUA_GCCOUNTB => (kilobytes.fract() * 1024.0) as c_int,
            Kind::Float(kilobytes) => kilobytes as c_int,
            Kind::Integer(setting) => setting as c_int,
            Kind::Boolean(truth) => truth.into(),
            Kind::String(mode) if mode.bytes() == b"generational" => LUA_GCGEN,
            Kind::String(_) => LUA_GCINC,
            // A finalizer is running.
            _ => -1,
        })
    }
);
