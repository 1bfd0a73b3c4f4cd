//! Stores in captured variables, and in the slots of userdata and native functions.

use super::Objects;
use crate::compiled::Watch;
use crate::heap::{Gc, Header};
use crate::object::{Closure, LuaCell, Slot, Userdata, Value};

impl Objects {
    /// Stores in a cell. It may invalidate compiled code.
    #[inline(always)]
    pub(crate) fn set_cell(&mut self, cell: Gc<LuaCell>, value: Value) {
        if !cell.takes_plain_stores() {
            self.before_cell_store(cell);
        }
        cell.slot().set(value);
        self.barrier(cell.into(), value);
    }

    #[inline(never)]
    fn before_cell_store(&mut self, cell: Gc<LuaCell>) {
        if !cell.get().is_nil() || cell.header.has(Header::OBSERVED) {
            cell.header.set(Header::OVERWRITTEN);
        }
        if cell.header.has(Header::OBSERVED) {
            cell.header.clear(Header::OBSERVED);
            self.code.fire(Watch::Cell(cell));
        }
    }

    /// Makes an upvalue of `closure` another variable. It may invalidate compiled code.
    pub fn join_upvalue(&mut self, closure: Gc<Closure>, index: usize, cell: Gc<LuaCell>) {
        closure.cells()[index].set(cell);
        self.barrier(closure.into(), cell.into());
        closure.proto.get().has_joined.set(true);
        self.code.fire(Watch::Upvalues(closure.proto.get()));
        // A loop in an old frame of this closure watches the prototype that it had then.
        if closure.proto.get().revision.get().is_some() {
            self.code.invalidate_superseded();
        }
    }

    /// Sets a user value of a userdata, counting from 0.
    pub fn set_user_value(&mut self, userdata: Gc<Userdata>, index: usize, value: Value) {
        self.store(userdata.into(), &userdata.values()[index], value);
    }

    /// Stores in a slot of `owner`, which is a userdata or a native function.
    #[inline]
    pub(crate) fn store(&mut self, owner: Value, slot: &Slot, value: Value) {
        slot.set(value);
        self.barrier(owner, value);
    }
}
