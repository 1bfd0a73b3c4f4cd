//! What the JIT remembers of a function between compilations, so that it does not repeat a mistake.

use std::cell::{RefCell, RefMut};

use foldhash::HashMap;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;

use crate::branches::Branches;
use crate::ir::Reason;

/// After this many failures of any kind an instruction speculates no more, and after one more it is left to the vm.
const MAX_FAILURES: u8 = 4;

/// How often code has been given up because of one instruction.
#[derive(Clone, Copy, Default)]
pub struct Failures {
    by_reason: [u8; Reason::COUNT],
    /// Of its own guards.
    total: u8,
}

impl Failures {
    fn add(&mut self, reason: Reason) {
        self.by_reason[reason as usize] = self.by_reason[reason as usize].saturating_add(1);
        self.total = self.total.saturating_add((!reason.is_of_flow()).into());
    }

    /// Whether the instruction may be built with a guard that exits for this reason, where there is another way.
    pub fn may_speculate(self, reason: Reason) -> bool {
        self.by_reason[reason as usize] < reason.attempts() && (self.total < MAX_FAILURES || reason.is_of_flow())
    }

    /// Whether even the guards that there is no way around keep failing.
    pub fn is_hopeless(self) -> bool {
        self.total > MAX_FAILURES
    }
}

/// See the module. It lives and dies with its prototype.
#[derive(Default)]
pub struct History {
    failures: HashMap<usize, Failures>,
    /// Those of all its instructions.
    all_failures: Failures,
    pub branches: Branches,
    /// How often it, or one of its loops, has been compiled.
    pub compilations: u32,
    /// The address of the table that was its first argument when it was last compiled.
    pub receiver: Option<usize>,
    /// Whether the interpreter has run it for a while since its code was last given up.
    pub is_rested: bool,
    /// Whether its quick code has run for long enough to be worth replacing.
    pub is_very_hot: bool,
    /// How often a hot loop has been passed over for one around it since the last compilation.
    pub deferrals: u32,
    pub is_refused: bool,
}

pub fn history(proto: &Proto) -> RefMut<'_, History> {
    let kept = proto.jit_history.get_or_init(|| Box::new(RefCell::new(History::default())));
    kept.downcast_ref::<RefCell<History>>().expect("only the JIT keeps a history").borrow_mut()
}

pub fn failures(proto: Gc<Proto>, pc: usize) -> Failures {
    proto.jit_history.get().and_then(|_| history(&proto).failures.get(&pc).copied()).unwrap_or_default()
}

/// Whether no instruction of a function should try a speculation any more.
pub fn has_given_up(proto: Gc<Proto>, reason: Reason) -> bool {
    reason.attempts_in_function().is_some_and(|most| history(&proto).all_failures.by_reason[reason as usize] >= most)
}

pub fn note_failure(proto: Gc<Proto>, pc: usize, reason: Reason) {
    let mut history = history(&proto);
    history.all_failures.add(reason);
    // Code that has never run may be behind any branch.
    history.branches.forget_one_sided(|branch| branch == pc || reason == Reason::Unreached);
    history.failures.entry(pc).or_default().add(reason);
}
