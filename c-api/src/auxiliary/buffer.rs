//! `luaL_Buffer`. Modules have its fields compiled in, and add to it without a call while there is room.
//!
//! A buffer takes one place on the stack. Once it has outgrown its own bytes, that holds the userdata with its text.

use std::ffi::{c_char, c_int};

use memchr::memmem;
use perilune_vm::object::{Pending, Value};

use crate::abi::*;
use crate::api::Api;
use crate::basic::read::memory_of;
use crate::export::{Out, escaping, fallible, infallible};
use crate::state::State;

infallible!(
    fn luaL_buffinit(lua: &mut Api, buffer: *mut luaL_Buffer) {
        buffer.start(lua);
    }
);

fallible!(
    fn luaL_buffinitsize(lua: &mut Api, buffer: *mut luaL_Buffer, size: usize) -> Result<*mut c_char, Pending> {
        buffer.start(lua);
        buffer.room(lua, -1, size)
    }

    fn luaL_gsub(
        lua: &mut Api,
        text: *const c_char,
        old: *const c_char,
        new: *const c_char,
    ) -> Result<*const c_char, Pending> {
        lua.push_text(&replaced(text.bytes(), old.bytes(), new.bytes()))
    }
);

escaping!(
    fn luaL_prepbuffsize(buffer: *mut luaL_Buffer, size: usize) -> *mut c_char {
        buffer.state().outcome("luaL_prepbuffsize", |lua| buffer.room(lua, -1, size))
    }

    fn luaL_addlstring(buffer: *mut luaL_Buffer, text: *const c_char, length: usize) -> () {
        buffer.state().outcome("luaL_addlstring", |lua| buffer.add(lua, -1, text.prefix(length)))
    }

    fn luaL_addstring(buffer: *mut luaL_Buffer, text: *const c_char) -> () {
        buffer.state().outcome("luaL_addstring", |lua| buffer.add(lua, -1, text.bytes()))
    }

    fn luaL_addgsub(buffer: *mut luaL_Buffer, text: *const c_char, old: *const c_char, new: *const c_char) -> () {
        buffer
            .state()
            .outcome("luaL_addgsub", |lua| buffer.add(lua, -1, &replaced(text.bytes(), old.bytes(), new.bytes())))
    }

    fn luaL_addvalue(buffer: *mut luaL_Buffer) -> () {
        buffer.state().outcome("luaL_addvalue", |lua| {
            lua.text_at(-1, Out::NOWHERE)?;
            let string = lua.value(-1).as_string();
            buffer.add(lua, -2, string.as_deref().map_or(&[], |string| string.bytes())).map(|()| lua.discard(1))
        })
    }

    fn luaL_pushresult(buffer: *mut luaL_Buffer) -> () {
        buffer.state().outcome("luaL_pushresult", |lua| buffer.finish(lua))
    }

    fn luaL_pushresultsize(buffer: *mut luaL_Buffer, size: usize) -> () {
        buffer.n += size;
        buffer.state().outcome("luaL_pushresultsize", |lua| buffer.finish(lua))
    }
);

fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::new(), 0);
    for found in memmem::find_iter(text, old).take_while(|_| !old.is_empty()) {
        result.extend([&text[copied..found], new].into_iter().flatten());
        copied = found + old.len();
    }
    [&result, &text[copied..]].concat()
}

impl luaL_Buffer {
    fn start(&mut self, lua: &mut Api) {
        (self.b, self.size, self.n, self.L) = (self.init.as_mut_ptr(), LUAL_BUFFERSIZE, 0, lua.state.as_ptr());
        lua.push(Value::light_userdata(std::ptr::from_mut(self).addr()));
    }

    #[inline(always)]
    fn state<'a>(&self) -> &'a State {
        // SAFETY: a buffer is used only while its state lives.
        unsafe { State::at(self.L) }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: that many have been added.
        unsafe { std::slice::from_raw_parts(self.b.cast(), self.n) }
    }

    /// Where `size` more bytes can go. The buffer's place on the stack is `index`. It may collect.
    #[inline(always)]
    fn room(&mut self, lua: &mut Api, index: c_int, size: usize) -> Result<*mut c_char, Pending> {
        if self.size - self.n < size {
            self.grow(lua, index, size)?;
        }
        Ok(self.b.wrapping_add(self.n))
    }

    #[cold]
    fn grow(&mut self, lua: &mut Api, index: c_int, more: usize) -> Result<(), Pending> {
        let index = self.own_index(lua).unwrap_or(index);
        let size =
            self.n.checked_add(more).ok_or_else(|| lua.error("buffer too large"))?.max(self.size.saturating_mul(2));
        let owner = lua.new_block(size, 0)?.into();
        let memory = memory_of(owner).cast::<c_char>();
        // SAFETY: the block is new, and larger than the text.
        unsafe { memory.copy_from_nonoverlapping(self.b, self.n) };
        (self.b, self.size) = (memory, size);
        lua.replace(index, owner);
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, lua: &mut Api, index: c_int, bytes: &[u8]) -> Result<(), Pending> {
        let room = self.room(lua, index, bytes.len())?;
        // SAFETY: there is room for them.
        unsafe { room.copy_from(bytes.as_ptr().cast(), bytes.len()) };
        self.n += bytes.len();
        Ok(())
    }

    fn finish(&mut self, lua: &mut Api) -> Result<(), Pending> {
        let string = lua.new_string(self.bytes())?;
        lua.replace(-1, string.into());
        lua.poll_quietly()
    }

    /// Where it is on the stack. Some modules leave their input above it, which must not be replaced while they read it.
    fn own_index(&self, lua: &Api) -> Option<c_int> {
        let own = if self.size > LUAL_BUFFERSIZE { self.b.addr() } else { std::ptr::from_ref(self).addr() };
        lua.stack.values().iter().rposition(|slot| slot.get().to_pointer() == Some(own)).map(|place| place as c_int + 1)
    }
}
