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
#[derive(Default)]
pub struct Hook {
    pub(crate) events: Cell<HookEvents>,
    /// The instructions that are left before the next count event.
    pub(crate) countdown: Cell<u32>,
    /// The last instruction of the top frame that could have raised a line event, or `u32::MAX` in a new frame.
    pub(crate) last_pc: Cell<u32>,
}

impl Hook {
    pub fn events(&self) -> HookEvents {
        self.events.get()
    }
}
