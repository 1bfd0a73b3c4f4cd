//! What a runtime's thread is doing, in one word that a profile's timer reads.

use std::sync::atomic::Ordering;

use super::Interrupts;

/// See the module. Whoever starts something, or carries on with it, sets the word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// No call is in progress.
    Idle,
    /// The calls in progress say all that is known.
    Native,
    /// Compiled code runs, and only the address of its instruction says which.
    Compiled,
    Collecting,
    Compiling,
    /// The linked instruction at this address runs.
    Interpreting(usize),
    /// Compiled code has called out from the place that has this [mark](crate::compiled::Origins).
    CalledOut(u32),
}

impl Activity {
    /// An instruction's address has zeros in the two low bits.
    #[inline(always)]
    pub const fn encode(self) -> usize {
        match self {
            Self::Idle => 0,
            Self::Native => 2,
            Self::Compiled => 6,
            Self::Collecting => 10,
            Self::Compiling => 14,
            Self::Interpreting(address) => address,
            Self::CalledOut(mark) => (mark as usize) << 2 | 1,
        }
    }

    pub(crate) fn decode(word: usize) -> Self {
        let plain = [Self::Idle, Self::Native, Self::Compiled, Self::Collecting, Self::Compiling];
        let other = if word & 1 == 1 { Self::CalledOut((word >> 2) as u32) } else { Self::Interpreting(word) };
        plain.into_iter().find(|activity| activity.encode() == word).unwrap_or(other)
    }
}

impl Interrupts {
    pub const ACTIVITY_OFFSET: usize = std::mem::offset_of!(Self, activity);

    pub(crate) fn activity(&self) -> Activity {
        Activity::decode(self.activity.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub(crate) fn set_activity(&self, activity: Activity) {
        self.activity.store(activity.encode(), Ordering::Relaxed);
    }

    /// Starts an interlude in what the thread is doing, and gives the activity to set at its end. While no call is in
    /// progress, the time is the host's.
    #[inline]
    pub(crate) fn begin_interlude(&self, activity: Activity) -> Activity {
        let before = self.activity();
        if before != Activity::Idle {
            self.set_activity(activity);
        }
        before
    }
}
