//! The reasons for which running code must go back to the dispatcher.

/// Why no native frame may be returned to: a set of reasons, which is usually empty.
///
/// Whoever finds a reason in the set raises a signal instead of returning, and leaves errors for the dispatcher to catch. The
/// dispatcher then carries on from the script frames, and clears all but [`Resync::HOOK`]. The set is one byte, which compiled
/// code tests in one load with the signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Resync(u8);

impl Resync {
    pub const NONE: Self = Self(0);
    /// A protected call cannot take its error in place: it has variables to close, or its message handler was interrupted.
    pub const CATCH: Self = Self(1);
    /// The same as a byte, for compiled code, which stores this one itself.
    pub const CATCH_BYTE: u8 = Self::CATCH.0;
    /// Code has been invalidated, and native frames may belong to it.
    pub const INVALIDATED: Self = Self(2);
    /// A debugger has deoptimised frames that native frames still take for compiled ones.
    pub const DEOPTIMISED: Self = Self(4);
    /// The running coroutine has a hook, or a hook has just been set. Every call and return then takes its slow path.
    pub const HOOK: Self = Self(8);
    /// A test has asked for it.
    pub const STRESS: Self = Self(16);
    /// A profile or a debugger has started, and needs the interpreter that is observed.
    pub const OBSERVED: Self = Self(32);

    /// Whether there is any reason.
    #[inline(always)]
    pub fn is_needed(self) -> bool {
        self != Self::NONE
    }

    #[inline(always)]
    pub fn add(&mut self, reasons: Self) {
        self.0 |= reasons.0;
    }
}
