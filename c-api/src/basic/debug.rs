//! Describing functions and the calls in progress.

use std::ffi::{c_char, c_int};

use perilune_vm::bytecode::{Prototype, short_name};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Pending, Proto, Value};
use perilune_vm::runtime::Activation;
use perilune_vm::stdlib::debug::active_lines;

use crate::abi::*;
use crate::api::Api;
use crate::export::{fallible, infallible};

const C_SOURCE: &std::ffi::CStr = c"=[C]";

infallible!(
    fn lua_getstack(lua: &mut Api, level: c_int, record: *mut lua_Debug) -> c_int {
        let Ok(level) = u32::try_from(level) else { return 0 };
        record.call = lua.call_id(level);
        lua.activations().nth(level as usize).is_some().into()
    }
);

fallible!(
    fn lua_getinfo(lua: &mut Api, options: *const c_char, record: *mut lua_Debug) -> Result<c_int, Pending> {
        let (subject, options) = match options.bytes() {
            [b'>', options @ ..] => (Subject::on_top(lua), options),
            options => (Subject::in_progress(lua, record.call, options.contains(&b'f')), options),
        };
        let valid = options.iter().filter(|&&option| subject.describe(lua, option, record)).count();
        if options.contains(&b'f') {
            lua.push(subject.function);
        }
        if options.contains(&b'L') {
            let lines = subject.proto.map(|proto| active_lines(lua, &proto.prototype)).transpose()?;
            lua.push(lines);
        }
        Ok((valid == options.len()).into())
    }
);

impl Api<'_> {
    pub(crate) fn call_id(&self, level: u32) -> CallId {
        CallId { frame: self.stack.frame_position(), level }
    }

    /// The level that a call has now.
    pub(crate) fn level_of(&self, call: CallId) -> usize {
        self.calls_above(call.frame) + call.level as usize
    }
}

/// The function that is asked about.
struct Subject {
    function: Value,
    proto: Option<Gc<Proto>>,
    activation: Option<Activation>,
    caller: Option<Activation>,
}

impl Subject {
    fn on_top(lua: &mut Api) -> Self {
        let function = lua.pop();
        lua.require(function.is_function(), "function expected");
        let proto = function.as_closure().map(|closure| lua.current_proto(closure));
        Self { function, proto, activation: None, caller: None }
    }

    fn in_progress(lua: &mut Api, call: CallId, needs_function: bool) -> Self {
        let (level, thread) = (lua.level_of(call), lua.state.thread);
        if needs_function && lua.activations().nth(level).is_some_and(|activation| activation.function.is_nil()) {
            lua.interpreted_activation(thread, level);
        }
        let mut activations = lua.activations();
        let activation = activations.nth(level).unwrap_or_else(|| lua.misuse("the call has ended"));
        let proto = activation.script.map(|(proto, _)| proto);
        Self { function: activation.function, proto, activation: Some(activation), caller: activations.next() }
    }

    /// Fills in the fields of one option, and says whether there is such an option.
    fn describe(&self, lua: &Api, option: u8, record: &mut lua_Debug) -> bool {
        let (texts, prototype) = (&lua.global().texts, self.proto.as_deref().map(|proto| &*proto.prototype));
        match option {
            b'S' => describe_source(lua, prototype, record),
            b'l' => record.currentline = self.activation.and_then(|call| call.line()).map_or(-1, |line| line as c_int),
            b'u' => {
                let native_count = self.function.as_native().map_or(0, |native| native.values().len());
                record.nups = prototype.map_or(native_count, |prototype| prototype.upvalues.len()).min(255) as u8;
                record.nparams = prototype.map_or(0, |prototype| prototype.parameters as u8);
                record.isvararg = prototype.is_none_or(|prototype| prototype.is_vararg).into();
            }
            b'n' => {
                let name = self.activation.and_then(|call| call.name(self.caller.as_ref()));
                record.name = name.as_ref().map_or(std::ptr::null(), |name| texts.name(&name.name));
                record.namewhat = texts.name(name.map_or("", |name| name.kind).as_bytes());
            }
            b'r' => {
                let transferred = self.activation.map(|call| lua.stack.transferred_locals(lua.state.thread, call));
                let (first, count) = transferred.unwrap_or_default();
                (record.ftransfer, record.ntransfer) = (first as u16, count as u16);
            }
            b't' => record.istailcall = self.activation.is_some_and(|call| call.is_tail).into(),
            b'f' | b'L' => {}
            _ => return false,
        }
        true
    }
}

fn describe_source(lua: &Api, prototype: Option<&Prototype>, record: &mut lua_Debug) {
    let name = prototype.map_or(C_SOURCE.to_bytes(), |prototype| prototype.source.name());
    record.source = prototype.map_or(C_SOURCE.as_ptr(), |prototype| lua.global().texts.source(&prototype.source));
    record.srclen = name.len();
    let short = short_name(name);
    for (place, &byte) in record.short_src.iter_mut().zip(short.iter().take(LUA_IDSIZE - 1).chain(&[0])) {
        *place = byte as c_char;
    }
    record.linedefined = prototype.map_or(-1, |prototype| prototype.first_line as c_int);
    record.lastlinedefined = prototype.map_or(-1, |prototype| prototype.last_line as c_int);
    record.what = match record.linedefined {
        -1 => c"C".as_ptr(),
        0 => c"main".as_ptr(),
        _ => c"Lua".as_ptr(),
    };
}
