//! Ending a call that is late, or that the host has interrupted.

use super::Limits;
use crate::Context;
use crate::interrupts::Request;
use crate::object::{Pending, Value};
use crate::signal::Signal;

/// Why the outermost call must end.
#[derive(Clone, Copy, Debug)]
pub enum Halt {
    /// `os.exit`, which says whether the runtime is to be closed first.
    Exit {
        code: i32,
        close: bool,
    },
    Interrupt,
    /// The time limit or a deadline has passed.
    Deadline,
    /// A script has kept catching "not enough memory", and taking more.
    Memory,
    /// The host has dropped a task.
    Cancelled,
    /// The coroutine at this address has closed itself. The halt ends with that coroutine.
    Closed(usize),
    /// A host function panicked. The host keeps the payload.
    Panic,
}

impl Halt {
    /// The error that a `__close` is given.
    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::Exit { .. } => "exiting",
            Self::Interrupt => "interrupted",
            Self::Deadline => "time limit exceeded",
            Self::Memory => "not enough memory",
            Self::Cancelled => "cancelled",
            Self::Closed(_) => "closed",
            Self::Panic => "a host function panicked",
        }
    }

    /// Whether it must not be lost behind an earlier reason. A deadline or a cancellation may end less than the whole call.
    fn outranks(self, earlier: Self) -> bool {
        match self {
            _ if matches!(earlier, Self::Closed(_)) => true,
            Self::Panic => !matches!(earlier, Self::Panic),
            Self::Interrupt => matches!(earlier, Self::Deadline | Self::Cancelled),
            _ => false,
        }
    }
}

impl Limits {
    /// Why the outermost call is ending. It stays set until that call returns.
    #[inline(always)]
    pub fn halt(&self) -> Option<Halt> {
        self.halt
    }

    /// Where script code was, as `chunk:line`, when it last met a deadline or an interrupt.
    pub fn halt_position(&self) -> Option<String> {
        self.halt_position.strip_suffix(b": ").map(|position| String::from_utf8_lossy(position).into_owned())
    }

    /// Makes every poll raise a halt from now on. The first reason given is usually the one that the call reports.
    #[cold]
    pub fn set_halt(&mut self, reason: Halt) {
        self.was_ever_limited |= matches!(reason, Halt::Interrupt);
        if self.halt.is_none() && matches!(reason, Halt::Interrupt | Halt::Deadline) && !self.grace.is_running {
            self.halt_position.clear();
        }
        if self.halt.is_none_or(|earlier| reason.outranks(earlier)) {
            self.halt = Some(reason);
        }
        self.interrupts.request_poll();
    }

    /// Sets a halt if the call is past its time.
    #[inline]
    pub(crate) fn halt_if_late(&mut self) {
        if self.is_late && self.entries > 0 {
            self.set_halt(Halt::Deadline);
        }
    }

    /// Whether the next poll of the interpreter would raise a signal.
    pub(crate) fn is_signal_due(&self) -> bool {
        let is_interrupted =
            self.interrupts.is_requested(Request::Halt) || self.interrupts.is_requested(Request::Error);
        is_interrupted || self.halt.is_some() || self.is_late || self.must_suspend()
    }

    /// Puts the halt aside and gives it, if it is that of `os.exit(code, true)`, which lets variables be closed first.
    pub(crate) fn postpone_exit(&mut self) -> Option<Halt> {
        self.halt.take_if(|halt| matches!(halt, Halt::Exit { close: true, .. }))
    }

    /// Ends the halt of a coroutine that has closed itself, and says whether there was one.
    pub(crate) fn take_closing(&mut self, thread: usize) -> bool {
        self.halt.take_if(|halt| matches!(*halt, Halt::Closed(closed) if closed == thread)).is_some()
    }

    /// Puts back what [`Limits::postpone_exit`] gave, unless there has been another halt since.
    pub(crate) fn resume_exit(&mut self, exit: Halt) {
        self.halt.get_or_insert(exit);
        self.interrupts.request_poll();
    }
}

impl Context {
    /// Ends the outermost call.
    #[cold]
    pub fn raise_halt(&mut self, reason: Halt) -> Pending {
        self.limits.set_halt(reason);
        self.pending.raise(Signal::Halt, Value::NIL)
    }

    /// [`Context::poll`] for a loop that cannot let anything else run: it only ends the call if the host has asked for that.
    #[inline(always)]
    pub fn check_halt(&mut self) -> Result<(), Pending> {
        if self.interrupts().wants_poll() { self.count_and_check_halt() } else { Ok(()) }
    }

    #[inline(never)]
    fn count_and_check_halt(&mut self) -> Result<(), Pending> {
        self.limits.tick();
        self.raise_if_interrupted()
    }

    #[cold]
    fn note_halt_position(&mut self) {
        if self.limits.halt_position.is_empty() && matches!(self.limits.halt, Some(Halt::Interrupt | Halt::Deadline)) {
            let innermost = self.activations().find(|call| call.script.is_some());
            innermost.inspect(|call| call.write_position(&mut self.limits.halt_position));
        }
    }

    #[inline]
    pub(crate) fn raise_if_interrupted(&mut self) -> Result<(), Pending> {
        if self.interrupts().take(Request::Halt) {
            self.limits.set_halt(Halt::Interrupt);
        }
        self.limits.halt_if_late();
        if self.limits.halt().is_some() {
            self.note_halt_position();
            self.interrupts().request_poll();
            return Err(self.pending.raise(Signal::Halt, Value::NIL));
        }
        if self.interrupts().take(Request::Error) {
            // A collection that is due must not be forgotten if a script catches this.
            self.interrupts().request_poll();
            return Err(self.throw_message("interrupted!"));
        }
        Ok(())
    }
}
