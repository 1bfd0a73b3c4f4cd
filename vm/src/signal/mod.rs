//! The slot through which every non-local exit travels. To raise a signal is to fill the slot and return [`Pending`].

mod errors;
mod stores;

use std::mem::offset_of;

pub(crate) use errors::Culprit;

use crate::object::{Pending, Slot, Value};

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
    /// The top frame is that of a yield, and the stack's results are what it yields.
    Yield,
    /// The host's entry must return, and may later start the top frame again.
    Suspend,
    /// The outermost entry must return. [`Limits::halt`](crate::limits::Limits::halt) says why.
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

/// How a call failed. Its value is not rooted.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Error(Value),
    OutOfMemory(Value),
    /// [`Limits::halt`](crate::limits::Limits::halt) says why. It stays in force until the outermost entry takes it.
    Halt,
}

impl Failure {
    /// What a script would catch.
    pub fn value(self) -> Value {
        match self {
            Self::Error(value) | Self::OutOfMemory(value) => value,
            Self::Halt => Value::NIL,
        }
    }
}

/// A kind beside a payload, since nil can be thrown.
#[repr(C)]
pub struct SignalSlot {
    payload: Slot,
    /// Makes the signal the last byte. What follows it in the context is the [`Resync`](crate::object::Resync).
    _padding: [u8; 7],
    signal: Signal,
}

impl SignalSlot {
    pub const SIGNAL_OFFSET: usize = offset_of!(Self, signal);
    pub const PAYLOAD_OFFSET: usize = offset_of!(Self, payload);

    pub(crate) fn empty() -> Self {
        Self { payload: Slot::new(Value::NIL), _padding: [0; 7], signal: Signal::Empty }
    }

    #[inline(always)]
    pub fn signal(&self) -> Signal {
        self.signal
    }

    /// The value that goes with the signal, or nil.
    #[inline]
    pub fn payload(&self) -> Value {
        self.payload.get()
    }

    /// Fills the slot.
    #[inline]
    pub fn raise(&mut self, signal: Signal, payload: Value) -> Pending {
        debug_assert_eq!(self.signal, Signal::Empty, "a signal was dropped");
        self.signal = signal;
        self.payload.set(payload);
        Pending(())
    }

    /// Empties the slot.
    #[inline]
    pub fn take(&mut self, _pending: Pending) -> (Signal, Value) {
        let taken = (self.signal, self.payload.get());
        self.signal = Signal::Empty;
        self.payload.set(Value::NIL);
        taken
    }

    /// Throws `value` as it is.
    #[inline]
    pub fn throw(&mut self, value: Value) -> Pending {
        self.raise(Signal::Throw, value)
    }

    /// The proof for a signal that compiled code has seen, if the slot holds one.
    #[inline]
    pub fn in_flight(&self) -> Option<Pending> {
        (self.signal != Signal::Empty).then_some(Pending(()))
    }

    /// Puts a failure back in the slot.
    pub fn raise_failure(&mut self, failure: Failure) -> Pending {
        match failure {
            Failure::Error(value) => self.throw(value),
            Failure::OutOfMemory(value) => self.raise(Signal::OutOfMemory, value),
            Failure::Halt => self.raise(Signal::Halt, Value::NIL),
        }
    }
}
