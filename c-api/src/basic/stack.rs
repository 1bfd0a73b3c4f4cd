//! Moving values about the stack, and closing them.

use std::ffi::c_int;

use perilune_vm::native::Call;
use perilune_vm::object::{Event, Pending, Slot, Value};
use smallvec::SmallVec;

use crate::abi::*;
use crate::api::Api;
use crate::export::{fallible, infallible};
use crate::state::State;

infallible!(
    fn lua_absindex(lua: &mut Api, index: c_int) -> c_int {
        if index > 0 || index <= LUA_REGISTRYINDEX { index } else { lua.count() as c_int + index + 1 }
    }

    fn lua_gettop(lua: &mut Api) -> c_int {
        lua.count() as c_int
    }

    fn lua_pushvalue(lua: &mut Api, index: c_int) {
        let value = lua.value(index);
        lua.push(value);
    }

    fn lua_copy(lua: &mut Api, from: c_int, to: c_int) {
        lua.replace(to, lua.value(from));
    }

    fn lua_rotate(lua: &mut Api, index: c_int, steps: c_int) {
        let first = lua.valid_place(index);
        let count = lua.count() - first;
        match steps {
            _ if steps.unsigned_abs() as usize > count => lua.misuse("invalid 'n'"),
            1 => carry(lua.stack.values()[first..].iter(), lua.value(-1)),
            -1 => carry(lua.stack.values()[first..].iter().rev(), lua.arg(first + 1)),
            0.. => lua.rotate(first, steps as usize),
            _ => lua.rotate(first, count.wrapping_add(steps as usize)),
        }
    }

    fn lua_checkstack(lua: &mut Api, count: c_int) -> c_int {
        lua.require(count >= 0, "negative 'n'");
        lua.try_make_room(count).into()
    }

    fn lua_xmove(lua: &mut Api, to: *mut lua_State, count: c_int) {
        if to.thread != lua.state.thread {
            lua.require(to.context == lua.state.context, "moving among independent states");
            lua.move_last(count, &to);
        }
    }
);

fallible!(
    fn lua_settop(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        if index < 0 && lua.try_pop((!index).cast_unsigned()) { Ok(()) } else { set_top(lua, index) }
    }

    fn lua_toclose(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        let number = lua.valid_place(index) + 1;
        if lua.has_closing(number) {
            lua.misuse("given index below or equal a marked one");
        }
        match lua.arg(number) {
            value if !value.is_truthy() => Ok(()),
            value if lua.objects.metamethod(value, Event::Close).is_nil() => {
                Err(lua.runtime_error("variable '(C temporary)' got a non-closable value"))
            }
            _ => lua.close_later(number),
        }
    }

    fn lua_closeslot(lua: &mut Api, index: c_int) -> Result<(), Pending> {
        let number = lua.valid_place(index) + 1;
        lua.require(!lua.has_closing(number + 1), "no variable to close at given level");
        lua.close_nested(number)?;
        lua.set_arg(number, Value::NIL);
        Ok(())
    }
);

/// Puts a value in the first of some slots, and moves what each held to the next.
#[inline(always)]
fn carry<'a>(slots: impl Iterator<Item = &'a Slot>, mut value: Value) {
    for slot in slots {
        let next = slot.get();
        slot.set(value);
        value = next;
    }
}

#[inline(never)]
fn set_top(lua: &mut Call, index: c_int) -> Result<(), Pending> {
    let count = (index as usize).wrapping_add(if index < 0 { lua.count() + 1 } else { 0 });
    if count > LUAI_MAXSTACK as usize {
        Api::of(lua).misuse("invalid new top");
    }
    if lua.has_closing(count + 1) {
        lua.close_nested(count + 1)?;
    }
    lua.resize(count);
    Ok(())
}

impl Api<'_> {
    /// Says whether there is now room for `count` more values.
    #[inline(always)]
    pub(crate) fn try_make_room(&mut self, count: c_int) -> bool {
        let count = count.max(0) as usize;
        self.allow(count);
        self.count() + count <= perilune_vm::runtime::MAX_RESULTS
            && self.make_room(count).unwrap_or_else(|pending| {
                self.pending.take(pending);
                false
            })
    }

    /// Moves the `count` values on top to another coroutine.
    pub(crate) fn move_last(&mut self, count: c_int, to: &State) {
        let values = self.take_last(count);
        to.with("lua_xmove", |lua| values.into_iter().for_each(|value| lua.push(value)));
    }

    pub(crate) fn values_from(&self, place: usize) -> SmallVec<[Value; 8]> {
        self.stack.values()[place..].iter().map(Slot::get).collect()
    }

    /// Pops `count` values, which are no longer rooted.
    pub(crate) fn take_last(&mut self, count: c_int) -> SmallVec<[Value; 8]> {
        let values = self.values_from(self.place_of_last(count));
        self.discard(count);
        values
    }
}
