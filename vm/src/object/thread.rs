//! A coroutine: a stack of values, which holds its frames too.

use std::cell::Cell;

use super::{Hook, HookEvents, HookState, Pause, Resync, Slot, Table, Userdata};
use crate::heap::{Gc, Header};

/// Where a coroutine is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    /// Its function has not started.
    Fresh,
    /// Stopped in a yield.
    Yielded,
    /// Running, or waiting for a coroutine that it resumed.
    Active,
    Finished,
    /// Killed by an error. Its frames remain.
    Failed,
}

/// A coroutine. Positions in its stack are byte offsets, since the stack may move.
#[repr(C)]
pub struct Thread {
    pub header: Header,
    pub(crate) status: Cell<Status>,
    /// What stays in force for as long as it runs: [`Resync::HOOK`] if it has a hook, and otherwise nothing.
    pub(crate) resync: Cell<Resync>,
    pub(crate) hook_state: Cell<HookState>,
    /// Whether a reload records its writes, which it does where a hook would be called.
    pub(crate) is_journalled: Cell<bool>,
    /// The stack, a buffer in the heap.
    pub(crate) stack: Cell<*const Slot>,
    /// The size of the stack in bytes.
    pub(crate) capacity: Cell<u32>,
    /// The top frame. `Stack` has the truth while the coroutine runs.
    pub(crate) frame: Cell<u32>,
    /// The position of the highest to-be-closed variable, or 0.
    pub(crate) close_top: Cell<u32>,
    /// No frame below this refuses a yield.
    pub(crate) unyieldable_from: Cell<u32>,
    /// The position and the value of each to-be-closed variable, lowest first.
    pub(crate) closing: Cell<Option<Gc<Table>>>,
    /// The coroutine that waits for this one.
    pub(crate) resumer: Cell<Option<Gc<Thread>>>,
    /// The coroutine that this one was resuming when its task was suspended.
    pub(crate) suspended_callee: Cell<Option<Gc<Thread>>>,
    /// What stands for it in C, once that has been asked for.
    pub(crate) companion: Cell<Option<Gc<Userdata>>>,
    /// What killed it, if it has failed.
    pub error: Slot,
    pub hook: Hook,
}

impl Thread {
    #[inline(always)]
    pub fn status(&self) -> Status {
        self.status.get()
    }

    #[inline(always)]
    pub fn companion(&self) -> Option<Gc<Userdata>> {
        self.companion.get()
    }

    /// Whether its code raises hook events now, and so must be interpreted.
    #[inline(always)]
    pub(crate) fn has_hook(&self) -> bool {
        self.resync.get().is_needed()
    }

    /// Gives the state that it replaces.
    pub(crate) fn set_hook_state(&self, state: HookState) -> HookState {
        let has_events =
            state != HookState::Muted && (self.hook.events().need_tracing() || self.hook.pause.get() != Pause::None);
        self.resync.set(if has_events || self.is_journalled.get() { Resync::HOOK } else { Resync::NONE });
        self.hook_state.replace(state)
    }

    pub(crate) fn set_hook_events(&self, events: HookEvents) {
        self.hook.events.set(events);
        self.hook.countdown.set(if events.period == 0 { i64::MAX } else { events.period.into() });
        self.set_hook_state(self.hook_state.get());
    }

    pub(crate) fn set_pause(&self, pause: Pause) {
        self.hook.pause.set(pause);
        self.set_hook_state(self.hook_state.get());
    }

    pub(crate) fn set_journalled(&self, is_journalled: bool) {
        self.is_journalled.set(is_journalled);
        self.set_hook_state(self.hook_state.get());
    }
}
