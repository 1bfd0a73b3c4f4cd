//! Virtual tables that take each other's place: where paths meet that have each made one, and where each iteration of a loop
//! replaces one with a new one, as in `position = position + velocity`.
//!
//! If only one variable ever leads to such a table, no script can tell the new one from the old with its values changed. So
//! the new one takes the old one's number, and stays virtual.

use perilune_vm::bytecode::RegisterSet;
use perilune_vm::compiled::{Place, VirtualObject};

use super::merge::Position;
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
    pub(super) fn references_to(&self, number: u32) -> usize {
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

    /// Gives one number to the tables that `states` hold at a position, if they are alike and each path has made its own.
    pub(super) fn unify(&mut self, states: &mut [State], position: Position) -> bool {
        let Position::Register(register) = position else { return false };
        let sole = |state: &mut State| self.on_path(state, |builder| builder.sole_table(register));
        let Some(numbers) = states.iter_mut().map(sole).collect::<Option<Vec<u32>>>() else { return false };
        let paths = || states.iter().zip(&numbers);
        let is_fit = |(state, &number): (&State, &u32)| {
            same_form(states[0].objects.get(numbers[0]), state.objects.get(number))
                && paths().all(|(other, &its)| its == number || other.objects.get(number).is_none())
        };
        let can_unify = paths().all(is_fit);
        for (state, &number) in states.iter_mut().zip(&numbers).filter(|_| can_unify) {
            let table = state.objects.get(number).expect("the table is virtual").clone();
            state.objects.insert(numbers[0], table);
            state.put(position, Place::Object(numbers[0]));
        }
        can_unify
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
