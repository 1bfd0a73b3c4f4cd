//! Tells an open journal what the top frame is about to write.

use super::journal::Recorder;
use crate::Context;
use crate::bytecode::Opcode;
use crate::heap::{Gc, OutOfMemory};
use crate::object::{Event, Pending, Slot, Table, Value, Writes};
use crate::objects::MAX_CHAIN;

impl Context {
    /// The top frame is about to run an instruction.
    #[cold]
    pub(crate) fn observe_instruction(&mut self) -> Result<(), Pending> {
        let frame = self.stack.frame();
        let op = frame.op();
        let instruction = frame.proto().prototype.code[frame.proto().pc_of(op)];
        let register = |index: u16| frame.slot(index.into()).get();
        let upvalue = || frame.function().as_closure().map(|closure| closure.cells()[usize::from(instruction.b)].get());
        let (object, key) = match instruction.opcode {
            Opcode::SetCell => {
                return register(instruction.a)
                    .as_cell()
                    .map_or(Ok(()), |cell| self.record(|journal| journal.cell(cell)));
            }
            Opcode::SetUpvalue => return upvalue().map_or(Ok(()), |cell| self.record(|journal| journal.cell(cell))),
            Opcode::SetGlobal => (upvalue().map_or(Value::NIL, |cell| cell.get()), op.key().into()),
            Opcode::SetField => (register(instruction.b), op.key().into()),
            Opcode::SetItem => (register(instruction.b), i64::from(instruction.x).into()),
            Opcode::SetIndex => (register(instruction.b), register(instruction.c)),
            _ => return Ok(()),
        };
        self.observe_receivers(object, |journal, table| journal.entry(table, key))
    }

    /// The top frame is about to start a function, which may be a builtin that writes. To record too much does no harm.
    #[cold]
    pub(crate) fn observe_call(&mut self) -> Result<(), Pending> {
        let Some(writes) = self.stack.frame().function().as_builtin().and_then(|builtin| builtin.writes) else {
            return Ok(());
        };
        let count = self.stack.values().len();
        let [first, second, .., fifth] =
            [0, 1, 2, 3, 4].map(|index| self.stack.values().get(index).map_or(Value::NIL, Slot::get));
        let plain = first.as_table().filter(|table| table.metatable.get().is_none());
        match (writes, plain) {
            (Writes::Entry, _) => {
                first.as_table().map_or(Ok(()), |table| self.record(|journal| journal.entry(table, second)))
            }
            (Writes::Metatable, _) => {
                first.as_table().map_or(Ok(()), |table| self.record(|journal| journal.metatable(table)))
            }
            (Writes::Insertion, Some(list)) if count == 2 => {
                self.record(|journal| journal.entry(list, (list.border() + 1).into()))
            }
            (Writes::Removal, Some(list)) if count == 1 => {
                self.record(|journal| journal.entry(list, list.border().into()))
            }
            (Writes::Destination, _) if !fifth.is_nil() => {
                self.observe_receivers(fifth, |journal, table| journal.table(table))
            }
            _ => self.observe_receivers(first, |journal, table| journal.table(table)),
        }
    }

    /// Visits each table that a store in `object` may end up in.
    fn observe_receivers(
        &mut self,
        mut object: Value,
        mut visit: impl FnMut(&mut Recorder, Gc<Table>) -> Result<(), OutOfMemory>,
    ) -> Result<(), Pending> {
        for _ in 0..MAX_CHAIN {
            object.as_table().map_or(Ok(()), |table| self.record(|journal| visit(journal, table)))?;
            object = self.objects.metamethod(object, Event::NewIndex);
            if object.is_nil() || object.is_function() {
                break;
            }
        }
        Ok(())
    }
}
