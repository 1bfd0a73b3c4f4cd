//! What a debugger needs of the vm: to be called at breakpoints, steps and uncaught errors, and to look at the stack.
//!
//! The debugger is a function of the host's, which **attends** to each [`Event`] on top of the frames that caused it. To stop the
//! script, it does not return. Meanwhile no limit on time runs, no hook is called, and what it evaluates causes no event.
//!
//! Breakpoints and steps are traps (`objects/traps.rs`) in the functions concerned, so all others stay compiled.

mod errors;
mod step;
mod variables;

use std::rc::Rc;

use errors::Rethrower;
pub use step::Step;
use step::Stepping;
pub use variables::{Variable, VariableKind};

use crate::Context;
use crate::heap::Gc;
use crate::interrupts::Request;
use crate::object::{HookState, Pending, Proto, Status, Thread, Value};
pub use crate::objects::BreakpointLines;
use crate::objects::Traps;

/// Why the debugger is called.
pub enum Event {
    /// Another thread has made a [`Request::Debugger`].
    Requested,
    /// The top frame is about to run an instruction at which a step ends, or which has the breakpoints of these lines.
    Trap { ends_step: bool, breakpoints: Vec<u32> },
    /// No script will catch this error. The frames that threw it are still there.
    Error(Value),
}

/// The debugger of a runtime, if it has one.
#[derive(Default)]
pub struct DebuggerLink {
    pub attend: Option<Rc<dyn Fn(Event)>>,
    pub wants_errors: bool,
    is_attending: bool,
    stepping: Option<Stepping>,
    rethrowers: Vec<Rethrower>,
}

impl Context {
    /// Replaces all breakpoints. They hold for the functions that are loaded later too. `None` also ends a step.
    pub fn set_breakpoints(&mut self, lines: Option<BreakpointLines>) {
        match lines {
            Some(lines) => self.change_traps(|traps| traps.breakpoint_lines = lines),
            None => {
                self.end_step();
                self.objects.remove_traps();
            }
        }
    }

    fn change_traps(&mut self, change: impl FnOnce(&mut Traps)) {
        self.objects.change_traps(change);
        self.with_compiler(|compiler, context| compiler.start_over(context));
    }

    /// The running coroutines, innermost first, and then the others that have calls in progress. They are not rooted, and some
    /// may be garbage. It may collect.
    pub fn live_coroutines(&mut self) -> Vec<Gc<Thread>> {
        // Until a collection ends, the list has coroutines whose values may be half destroyed.
        self.collector().finish_collection();
        let mut threads: Vec<_> = self.stack.running_threads().collect();
        let running = threads.clone();
        for status in [Status::Active, Status::Yielded] {
            threads.extend(self.coroutines().filter(|thread| thread.status() == status && !running.contains(thread)));
        }
        threads
    }

    pub(crate) fn is_debugger_due(&self) -> bool {
        self.interrupts().is_requested(Request::Debugger) && !self.debugger.is_attending
    }

    /// Calls the debugger if another thread has asked for that.
    pub(crate) fn answer_debugger(&mut self) {
        if self.is_debugger_due() && self.interrupts().take(Request::Debugger) {
            self.attend(Event::Requested);
        }
    }

    /// The event of instruction `pc`, which the top frame is about to run, if it has one.
    pub(crate) fn trap_at(&mut self, proto: Gc<Proto>, pc: usize) -> Option<Event> {
        let traps = self.objects.traps.as_ref().filter(|_| !self.debugger.is_attending)?;
        let breakpoints = traps.breakpoints_at(proto, pc);
        let ends_step = proto.prototype.is_stopping_place(pc) && self.ends_step(proto, pc);
        (ends_step || !breakpoints.is_empty()).then_some(Event::Trap { ends_step, breakpoints })
    }

    /// Calls the debugger from a trap. It may collect, move the stack and invalidate code.
    pub(crate) fn spring_trap(&mut self, event: Event) -> Result<(), Pending> {
        self.attend(event);
        self.raise_if_interrupted()
    }

    fn attend(&mut self, event: Event) {
        // A script that is being ended is past debugging.
        let Some(attend) = self.debugger.attend.clone().filter(|_| self.limits.halt().is_none()) else { return };
        let (entry, paused, thread) = (self.open_entry(), self.limits.pause(), self.stack.thread());
        let hook_state = thread.set_hook_state(HookState::Muted);
        self.debugger.is_attending = true;
        attend(event);
        self.debugger.is_attending = false;
        thread.set_hook_state(hook_state);
        self.objects.code.resync.add(thread.resync.get());
        self.limits.resume(paused);
        self.close_entry(entry);
        // The polls of what it has evaluated have left a request waiting.
        if self.is_debugger_due() {
            self.interrupts().request_poll();
        }
    }
}
