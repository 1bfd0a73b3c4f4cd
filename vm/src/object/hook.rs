//! What a coroutine knows of its debug hook. The function itself is in the registry, where Lua keeps it too.

use std::cell::Cell;

/// The events that a hook asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HookEvents {
    pub calls: bool,
    pub returns: bool,
    pub lines: bool,
    /// How many instructions lie between two count events, or 0 for none.
    pub period: u32,
    /// Whether a count event may come a loop iteration or a call late, so that counting need not keep code interpreted.
    pub is_approximate: bool,
}

impl HookEvents {
    /// Whether only the interpreter's loop for hooks can raise them.
    pub(crate) fn need_tracing(self) -> bool {
        self.calls || self.returns || self.lines || self.period != 0 && !self.is_approximate
    }
}

/// How far a coroutine is with a yield that its hook has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Pause {
    #[default]
    None,
    Wanted,
    /// Its top frame is interpreted, and stands before an instruction whose events have been raised.
    Taken,
}

/// Whether a hook may run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum HookState {
    #[default]
    Ready,
    /// It is running, or a finalizer is.
    Muted,
    /// It has thrown an error, and its frames may still be there for a message handler to see.
    Failed,
}

/// The hook of one coroutine.
pub struct Hook {
    pub(crate) events: Cell<HookEvents>,
    /// The instructions that are left before the next count event. Without a period, it never runs out.
    pub(crate) countdown: Cell<i64>,
    /// The last instruction of the top frame that could have raised a line event, or `u32::MAX` in a new frame.
    pub(crate) last_pc: Cell<u32>,
    pub(crate) pause: Cell<Pause>,
}

impl Default for Hook {
    fn default() -> Self {
        Self { events: Cell::default(), countdown: i64::MAX.into(), last_pc: 0.into(), pause: Cell::default() }
    }
}

impl Hook {
    pub fn events(&self) -> HookEvents {
        self.events.get()
    }

    /// Runs code that does not count: the hook itself, or a finalizer. A count that it starts afresh stands.
    pub(crate) fn uncounted<T>(&self, action: impl FnOnce() -> T) -> T {
        let left = self.countdown.replace(i64::MAX);
        let outcome = action();
        if self.events().period != 0 && self.countdown.get() > u32::MAX.into() {
            self.countdown.set(left);
        }
        outcome
    }

    /// Counts one, and says whether a count event is due.
    #[inline(always)]
    pub(crate) fn count_instruction(&self) -> bool {
        self.countdown.replace(self.countdown.get() - 1) <= 1
    }
}
