//! What the JIT remembers of a function between compilations, so that it does not repeat a mistake.

use std::cell::{RefCell, RefMut};

use foldhash::HashMap;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;

use crate::ir::Reason;

/// How often code has been given up because of one instruction.
#[derive(Clone, Copy, Default)]
pub struct Failures {
    pub guards: u8,
    pub unreached: u8,
    pub loop_entry: u8,
}

/// See the module. It lives and dies with its prototype.
#[derive(Default)]
pub struct History {
    failures: HashMap<usize, Failures>,
    /// How often it, or one of its loops, has been compiled.
    pub compilations: u32,
    /// Whether the interpreter has run it for a while since its code was last given up.
    pub is_rested: bool,
    /// Whether its quick code has run for long enough to be worth replacing.
    pub is_very_hot: bool,
    pub is_refused: bool,
}

pub fn history(proto: &Proto) -> RefMut<'_, History> {
    let kept = proto.jit_history.get_or_init(|| Box::new(RefCell::new(History::default())));
    kept.downcast_ref::<RefCell<History>>().expect("only the JIT keeps a history").borrow_mut()
}

pub fn failures(proto: Gc<Proto>, pc: usize) -> Failures {
    proto.jit_history.get().and_then(|_| history(&proto).failures.get(&pc).copied()).unwrap_or_default()
}

pub fn note_failure(proto: Gc<Proto>, pc: usize, reason: Reason) {
    let mut history = history(&proto);
    let failures = history.failures.entry(pc).or_default();
    let count = match reason {
        Reason::Unreached => &mut failures.unreached,
        Reason::LoopEntry => &mut failures.loop_entry,
        _ => &mut failures.guards,
    };
    *count = count.saturating_add(1);
}
