//! What a host function returns, while host code may still run.
//!
//! A body does not end when it has its results: its locals are dropped, and so is its future. Any such `Drop` may call
//! scripts and collect. The vm's own `Returned` survives neither, so a body can only give [`Results`], which does.

use perilune_vm::native::{Call, NativeResult};

use crate::state::{Raw, Session};

/// The results of the running host function. Each one that could be collected lies at the end of its frame.
pub struct Results {
    count: usize,
    /// A copy of the result, if there is just one.
    only: Raw,
}

impl Results {
    pub(crate) const NONE: Self = Self { count: 0, only: Raw::NIL };

    #[inline(always)]
    pub(crate) fn one(session: &Session, only: Raw) -> Self {
        if only.is_collectable() {
            session.with(|context| context.push(only));
        }
        Self { count: 1, only }
    }

    /// The values of the frame but the first `skipped`.
    #[inline(always)]
    pub(crate) fn after(session: &Session, skipped: usize) -> Self {
        Self { count: session.count() - skipped, only: session.arg(skipped + 1) }
    }

    /// Returns them to the vm, once all host code has ended.
    #[inline(always)]
    pub(crate) fn hand_over(self, call: &mut Call) -> NativeResult {
        match self.count {
            0 => call.ret_none(),
            1 => call.ret(self.only),
            count => call.ret_from(call.count() - count),
        }
    }
}
