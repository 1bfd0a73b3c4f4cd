//! The slot through which every non-local exit travels. To raise a signal is to fill the slot and return [`Pending`].

use super::Context;
use crate::object::{Pending, Resync, Slot, Value};

/// What the slot holds. The three that a script can catch come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Signal {
    /// An error. The frames that it passes stay until its catcher drops them.
    Throw,
    /// An error that has been through its message handler.
    Handled,
    /// An error that no message handler sees.
    OutOfMemory,
    /// The top frame is that of a yield, and the context's results are what it yields.
    Yield,
    /// The host's entry must return, and may later start the top frame again.
    Suspend,
    /// The outermost entry must return. [`Context::halt`] says why.
    Halt,
    /// Native frames must go. The dispatcher then starts the top frame where it stands.
    Resync,
    /// Native frames must go. The dispatcher then hands the top frame its results, of which the payload is the first.
    Redeliver,
    Empty,
}

impl Signal {
    /// Whether `pcall` stops it.
    #[inline(always)]
    pub fn is_error(self) -> bool {
        self as u8 <= Self::OutOfMemory as u8
    }
}

/// Why the outermost call must end.
#[derive(Debug)]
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
    /// A host function panicked. The host keeps the payload.
    Panic,
}

impl Halt {
    /// The error that a `__close` is given.
    pub(crate) fn message(&self) -> &'static str {
        match self {
            Self::Exit { .. } => "exiting",
            Self::Interrupt => "interrupted",
            Self::Deadline => "time limit exceeded",
            Self::Memory => "not enough memory",
            Self::Cancelled => "cancelled",
            Self::Panic => "a host function panicked",
        }
    }

    /// Whether it must not be lost behind an earlier reason. A deadline or a cancellation may end less than the whole call.
    fn outranks(&self, earlier: &Self) -> bool {
        match self {
            Self::Panic => !matches!(earlier, Self::Panic),
            Self::Interrupt => matches!(earlier, Self::Deadline | Self::Cancelled),
            _ => false,
        }
    }
}

/// A kind beside a payload, since nil can be thrown.
#[repr(C)]
pub struct SignalSlot {
    pub signal: Signal,
    pub resync: Resync,
    pub payload: Slot,
}

impl SignalSlot {
    #[allow(clippy::declare_interior_mutable_const, reason = "it is only ever assigned")]
    pub(crate) const EMPTY: Self = Self { signal: Signal::Empty, resync: Resync::NONE, payload: Slot::new(Value::NIL) };
}

impl Context {
    /// Fills the slot.
    #[inline]
    pub fn raise(&mut self, signal: Signal, payload: Value) -> Pending {
        debug_assert_eq!(self.pending.signal, Signal::Empty, "a signal was dropped");
        self.pending.signal = signal;
        self.pending.payload.set(payload);
        Pending(())
    }

    /// Empties the slot.
    #[inline]
    pub fn take_signal(&mut self, _pending: Pending) -> (Signal, Value) {
        let taken = (self.pending.signal, self.pending.payload.get());
        self.pending.signal = Signal::Empty;
        self.pending.payload.set(Value::NIL);
        taken
    }

    /// Throws `value` as it is.
    #[inline]
    pub fn throw(&mut self, value: Value) -> Pending {
        self.raise(Signal::Throw, value)
    }

    /// Throws `message` as it is.
    #[cold]
    pub fn throw_message(&mut self, message: impl AsRef<[u8]>) -> Pending {
        let message = self.string(message);
        self.throw(message.into())
    }

    /// Throws "not enough memory".
    #[cold]
    pub fn out_of_memory(&mut self) -> Pending {
        let message = self.string("not enough memory");
        self.raise(Signal::OutOfMemory, message.into())
    }

    /// Makes every poll raise a halt from now on. The first reason given is usually the one that the call reports.
    #[cold]
    pub fn set_halt(&mut self, reason: Halt) {
        self.timer.is_wary |= matches!(reason, Halt::Interrupt);
        if self.halt.as_ref().is_none_or(|earlier| reason.outranks(earlier)) {
            self.halt = Some(reason);
        }
        self.request_poll();
    }

    /// Ends the outermost call.
    #[cold]
    pub fn raise_halt(&mut self, reason: Halt) -> Pending {
        self.set_halt(reason);
        self.raise(Signal::Halt, Value::NIL)
    }

    /// The proof for a signal that compiled code has seen, if the slot holds one.
    #[inline]
    pub fn signal_in_flight(&self) -> Option<Pending> {
        (self.pending.signal != Signal::Empty).then_some(Pending(()))
    }
}
