//! Loading and dumping functions.

use std::ffi::{c_char, c_int, c_void};

use perilune_vm::chunk::dump_metered;
use perilune_vm::object::Pending;
use perilune_vm::stdlib::base::{LoadError, Loaded, compile_chunk};
use perilune_vm::syntax::Meter;

use crate::abi::*;
use crate::api::Api;
use crate::export::{Argument, Text, fallible};
use crate::gate::call_c;

fallible!(
    fn lua_load(
        lua: &mut Api,
        reader: lua_Reader,
        data: *mut c_void,
        name: *const c_char,
        mode: *const c_char,
    ) -> Result<c_int, Pending> {
        lua.load_with(|lua| {
            let text = read_all(lua, reader, data)?;
            lua.compile(&text, name, mode)
        })
    }

    fn lua_dump(lua: &mut Api, writer: lua_Writer, data: *mut c_void, strip: c_int) -> Result<c_int, Pending> {
        let ([function], state) = (lua.last(), lua.state);
        let proto = function.as_closure().map(|closure| lua.current_proto(closure));
        let chunk = proto.and_then(|proto| dump_metered(&proto.prototype, strip != 0, &Meter::default()));
        let Some(chunk) = chunk else { return Ok(1) };
        let arguments =
            [state.as_ptr().addr(), chunk.as_ptr().expose_provenance(), chunk.len(), data.expose_provenance()];
        // SAFETY: those are the arguments of a writer.
        unsafe { call_c(lua, state, writer as usize, arguments) }.map(|status| status as c_int)
    }
);

fn read_all(lua: &mut Api, reader: lua_Reader, data: *mut c_void) -> Result<Vec<u8>, Pending> {
    let (state, mut text) = (lua.state, Vec::new());
    loop {
        let mut size = 0_usize;
        let arguments = [state.as_ptr().addr(), data.expose_provenance(), (&raw mut size).expose_provenance(), 0];
        // SAFETY: those are the arguments of a reader, which gives null or text of that size.
        let piece = unsafe { (call_c(lua, state, reader as usize, arguments)? as *const c_char).trust() };
        if piece.as_ptr().is_null() || size == 0 {
            return Ok(text);
        }
        text.try_reserve(size).map_err(|_| lua.out_of_memory())?;
        text.extend_from_slice(piece.prefix(size));
        lua.check_halt()?;
        lua.reserve(text.len())?;
    }
}

/// The kinds of chunk that a load accepts.
pub fn mode_of(mode: &Text) -> &[u8] {
    mode.optional().unwrap_or(b"bt")
}

impl Api<'_> {
    pub(crate) fn compile(&mut self, text: &[u8], name: Text, mode: Text) -> Result<Loaded<LoadError>, Pending> {
        Ok(compile_chunk(self, text, name.optional().unwrap_or(b"?"), mode_of(&mode))?.map_err(LoadError::Compile))
    }

    /// Pushes the function that `compile` gives, or else the error, and gives the status.
    pub(crate) fn load_with(
        &mut self,
        compile: impl FnOnce(&mut Self) -> Result<Loaded<LoadError>, Pending>,
    ) -> Result<c_int, Pending> {
        self.protect(self.count(), |lua| match compile(lua)? {
            Ok(prototype) => {
                let globals = lua.globals();
                let function = lua.objects.instantiate(prototype, globals);
                lua.push_new(function).map(|()| LUA_OK)
            }
            Err(error) => {
                let status = if matches!(error, LoadError::File(_)) { LUA_ERRFILE } else { LUA_ERRSYNTAX };
                lua.push_text(&error.into_message()).map(|_| status)
            }
        })
    }
}
