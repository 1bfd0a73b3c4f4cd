//! Tables that each iteration of a loop replaces with a new one, as in `position = position + velocity`.
//!
//! If only its variable ever leads to such a table, no script can tell the new one from the old with its values changed. So
//! the new one takes the old one's number at the back edge, and it goes round the loop as a virtual object.

use perilune_vm::bytecode::RegisterSet;
use perilune_vm::compiled::{Place, VirtualObject};

use super::objects::same_form;
use super::state::State;
use super::{Builder, Effort};

/// A virtual table at the start of a loop, and the register that the loop writes which holds it.
#[derive(Clone, Copy)]
pub(super) struct Renewed {
    pub register: u16,
    pub number: u32,
}

impl Builder<'_> {
    /// How many live places name an object.
    fn references_to(&self, number: u32) -> usize {
        let places = self.positions(&self.state).0.into_iter().map(|position| self.state.at(position));
        places.chain(self.outer_places()).filter(|&place| place == Place::Object(number)).count()
    }

    /// The number of the virtual table that a register alone holds.
    fn sole_table(&self, register: u16) -> Option<u32> {
        let Place::Object(number) = self.get(register) else { return None };
        let is_table = matches!(self.state.objects.get(number), Some(VirtualObject::Table { .. }));
        (is_table && !self.origins[number as usize].is_metatable && self.references_to(number) == 1).then_some(number)
    }

    /// The tables that a loop which starts here may be hoped to renew.
    pub(super) fn renewable_objects(&self, written: RegisterSet) -> Vec<Renewed> {
        let live = self.unit().proto.prototype.live_in(self.unit().pc);
        let registers = written.iter().filter(|&it| self.request.effort == Effort::Thorough && live.contains(it));
        registers.filter_map(|register| Some(Renewed { register, number: self.sole_table(register)? })).collect()
    }

    /// At a back edge, makes the register's table be the one that it held at the `header`. Says whether that could be done.
    pub(super) fn renew(&mut self, Renewed { register, number }: Renewed, header: &State) -> bool {
        let Some(new) = self.sole_table(register) else { return false };
        if new == number {
            return true;
        }
        let is_replaceable = header.objects.get(new).is_none()
            && same_form(header.objects.get(number), self.state.objects.get(new))
            && !self.origins[number as usize].is_metatable
            && self.references_to(number) == 0;
        if let Some(table) = self.state.objects.get(new).filter(|_| is_replaceable).cloned() {
            self.state.objects.insert(number, table);
            self.set(register, Place::Object(number));
        }
        is_replaceable
    }
}
