//! The variables of a call in progress, as a debugger reads and writes them.
//!
//! A script never sees a cell or a register that the collector does not scan. It cannot change what the runtime relies
//! on: a loop's state, a table under construction, or the values of a native function that has started.

use std::ptr::NonNull;

use super::hook::{HookEvent, hook_in};
use crate::Context;
use crate::bytecode::{Opcode, Prototype, Register};
use crate::heap::Gc;
use crate::object::{Event, Slot, Status, Tag, Thread, Value};
use crate::stack::{Activation, Frame, Point, Stack};

/// A variable or a temporary of a call. It is stale once script code runs or the stack moves.
pub struct Local {
    /// What `debug.getlocal` calls it.
    pub name: Vec<u8>,
    pub value: Value,
    thread: Gc<Thread>,
    /// Where a new value goes, if it may have one.
    slot: Option<NonNull<Slot>>,
}

/// What the frame above a call says about it.
struct Inspected {
    thread: Gc<Thread>,
    /// How many of the frame's slots are its own, and not its callee's.
    size: usize,
    is_waiting: bool,
    above: Option<Frame>,
}

impl Activation {
    fn hidden_registers(&self) -> impl Iterator<Item = Register> {
        let locals = self.script.iter().flat_map(|(proto, pc)| proto.prototype.locals_at(*pc));
        locals.filter(|local| local.is_hidden).map(|local| local.register)
    }
}

impl Stack {
    /// The local that `debug.getlocal` gives for this number. `activation` comes from [`Context::interpreted_activation`].
    pub fn local(&self, thread: Gc<Thread>, activation: Activation, number: i64) -> Option<Local> {
        let skip = |number: i64, hidden: Register| number.saturating_add((i64::from(hidden) < number).into());
        self.local_in_slot(thread, activation, activation.hidden_registers().fold(number, skip))
    }

    /// The local in the slot with this number, counting from 1, or with a negative number the vararg.
    pub(crate) fn local_in_slot(&self, thread: Gc<Thread>, activation: Activation, number: i64) -> Option<Local> {
        let call = self.inspect(thread, activation);
        let index = usize::try_from(number.unsigned_abs().checked_sub(1)?).ok()?;
        if number < 0 {
            return Some(call.writable(b"(vararg)", activation.frame.varargs().get(index)?));
        }
        let unnamed: &[u8] = if activation.script.is_some() { b"(temporary)" } else { b"(C temporary)" };
        if index >= call.size {
            let (_, results) = call.hook().filter(|hook| hook.0 == HookEvent::Return)?;
            return Some(call.writable(unnamed, results.get(index - call.size)?));
        }
        let Some((proto, pc)) = activation.script else {
            let local = call.writable(unnamed, activation.frame.slot(index));
            let has_started = !matches!(call.hook(), Some((HookEvent::Call, _)));
            return Some(if has_started { Local { slot: None, ..local } } else { local });
        };
        let register = index as Register;
        let variable = proto.prototype.locals_at(pc).find(|variable| variable.register == register);
        let name = variable.and_then(|variable| variable.name.as_deref()).unwrap_or(unnamed);
        if !proto.live_registers(pc, call.is_waiting).any(|live| live == register) {
            return Some(Local { name: name.to_vec(), value: Value::NIL, thread, slot: None });
        }
        let local = call.writable(name, activation.frame.slot(index));
        let first = variable.map(|variable| proto.prototype.code[variable.start as usize]);
        Some(match first {
            Some(prepare) if matches!(prepare.opcode, Opcode::ForPrep | Opcode::ForInPrep) && register >= prepare.a => {
                let is_cursor = register == prepare.a + 3 && local.value.tag() == Tag::Integer;
                Local { value: if is_cursor { Value::NIL } else { local.value }, slot: None, ..local }
            }
            None if holds_new_table(&proto.prototype, pc, register) => Local { slot: None, ..local },
            _ => local,
        })
    }

    /// The number of the first local that a call or return hook on `activation` finds in transit, and how many there are.
    pub fn transferred_locals(&self, thread: Gc<Thread>, activation: Activation) -> (usize, usize) {
        let call = self.inspect(thread, activation);
        match call.hook() {
            Some((HookEvent::Return, results)) => {
                (call.size + 1 - activation.hidden_registers().count(), results.len())
            }
            Some((HookEvent::Call | HookEvent::TailCall, _)) => {
                (1, activation.script.map_or(call.size, |(proto, _)| proto.parameters.into()))
            }
            _ => (0, 0),
        }
    }

    fn inspect(&self, thread: Gc<Thread>, activation: Activation) -> Inspected {
        self.save_thread();
        let above = thread.top_frame().downwards().take_while(|&frame| frame > activation.frame).last();
        let is_waiting = above.map_or(thread.status.get() == Status::Failed, |above| !above.has(Frame::BOUNDARY));
        let size = match (activation.script, activation.frame.point()) {
            (Some((proto, pc)), _) => usize::from(match proto.prototype.code[pc] {
                call if is_waiting && matches!(call.opcode, Opcode::Call | Opcode::TailCall) => call.a,
                step if is_waiting && step.opcode == Opcode::ForIn => step.a + 4,
                _ => proto.prototype.frame_size,
            }),
            (None, Point::Native(count)) => count,
            (None, _) => 0,
        };
        Inspected { thread, size, is_waiting, above }
    }
}

impl Context {
    /// The call at `level` of any coroutine, in a frame of its own that is not compiled.
    pub fn interpreted_activation(&mut self, thread: Gc<Thread>, level: usize) -> Option<Activation> {
        let activation = self.activations_of(thread).nth(level)?;
        let Point::Compiled(_) = activation.frame.point() else { return Some(activation) };
        self.deoptimise_frames(thread, activation.frame);
        self.activations_of(thread).nth(level)
    }

    /// How many arguments `__call` has put before those of an interpreted call. No frame records that, so these are the first
    /// arguments for as long as each has the one before it, or else the function, as its `__call`.
    pub(crate) fn extra_arguments(&mut self, call: Activation) -> usize {
        let Point::Interpreted(_) = call.frame.point() else { return 0 };
        let parameters = call.frame.slots(0, call.frame.proto().parameters.into());
        let live: Vec<_> = call.script.iter().flat_map(|(proto, pc)| proto.live_registers(*pc, true)).collect();
        let parameters = (0..).zip(parameters).map(|(register, slot)| live.contains(&register).then(|| slot.get()));
        let arguments = parameters.chain(call.frame.varargs().iter().map(|slot| Some(slot.get()))).map_while(|it| it);
        let mut handler = call.function;
        let is_extra = |argument: &Value| {
            let argument = argument.as_cell().map_or(*argument, |cell| cell.get());
            self.objects.metamethod(argument, Event::Call).is_identical(std::mem::replace(&mut handler, argument))
        };
        arguments.take_while(is_extra).count()
    }

    /// Assigns to a local, unless the runtime relies on its value. It may invalidate compiled code.
    pub fn set_local(&mut self, local: &Local, value: Value) {
        // SAFETY: a local is not used once it is stale.
        let Some(slot) = local.slot.map(|slot| unsafe { slot.as_ref() }) else { return };
        match slot.get().as_cell() {
            Some(cell) => self.objects.set_cell(cell, value),
            None => self.objects.store(local.thread.into(), slot, value),
        }
    }
}

impl Inspected {
    /// The event that a hook is running for, and the values in transit.
    fn hook(&self) -> Option<(HookEvent, &[Slot])> {
        self.above.as_ref().and_then(hook_in)
    }

    fn writable(&self, name: &[u8], slot: &Slot) -> Local {
        let value = slot.get().as_cell().map_or(slot.get(), |cell| cell.get());
        let value = if value.tag() == Tag::Proto { Value::NIL } else { value };
        Local { name: name.to_vec(), value, thread: self.thread, slot: Some(slot.into()) }
    }
}

/// Whether a constructor made what the temporary `register` holds before instruction `pc`.
fn holds_new_table(prototype: &Prototype, pc: usize, register: Register) -> bool {
    let writer = (0..pc).rev().find(|&earlier| prototype.writes(earlier).contains(register));
    writer.is_some_and(|writer| prototype.code[writer].opcode == Opcode::NewTable)
}
