//! The instructions before which a debugger is asked whether to stop.
//!
//! A **trap** is an instruction that has been given the handler which runs it in full, where an observed interpreter looks for
//! traps. A function that has one is **trapped**: it is neither compiled nor inlined. No other function is affected.

use std::sync::Arc;

use foldhash::HashMap;

use super::Objects;
use crate::bytecode::{Prototype, Source};
use crate::heap::Gc;
use crate::object::{Handler, Proto, Resync};

/// Gives the lines of a chunk that have breakpoints.
pub type BreakpointLines = Box<dyn Fn(&Source) -> Vec<u32>>;

/// The functions in which a step may end, so that each of their instructions is a trap.
pub(crate) enum Stepped {
    Only(Vec<Arc<Prototype>>),
    All,
}

/// What a debugger has asked for.
pub(crate) struct Traps {
    pub breakpoint_lines: BreakpointLines,
    pub stepped: Stepped,
    trapped: HashMap<Gc<Proto>, Trapped>,
}

struct Trapped {
    /// Each instruction that has a breakpoint, with the line that this was set on.
    breakpoints: Vec<(usize, u32)>,
    /// The handlers that linking chose.
    handlers: Box<[Handler]>,
}

impl Default for Traps {
    fn default() -> Self {
        Self { breakpoint_lines: Box::new(|_| Vec::new()), stepped: Stepped::NONE, trapped: HashMap::default() }
    }
}

impl Stepped {
    pub const NONE: Self = Self::Only(Vec::new());

    fn contains(&self, proto: Gc<Proto>) -> bool {
        match self {
            Self::Only(prototypes) => prototypes.iter().any(|it| Arc::ptr_eq(it, &proto.prototype)),
            Self::All => true,
        }
    }
}

impl Traps {
    /// The lines of the breakpoints at an instruction.
    pub fn breakpoints_at(&self, proto: Gc<Proto>, pc: usize) -> Vec<u32> {
        let breakpoints = self.trapped.get(&proto).into_iter().flat_map(|trapped| &trapped.breakpoints);
        breakpoints.filter(|breakpoint| breakpoint.0 == pc).map(|breakpoint| breakpoint.1).collect()
    }

    /// Sets the traps of a function, in instructions that have none.
    pub(super) fn set(&mut self, proto: Gc<Proto>) {
        let (prototype, is_stepped) = (&proto.prototype, self.stepped.contains(proto));
        let places = |line: u32| prototype.breakpoint_places(line).into_iter().map(move |pc| (pc, line));
        let mut breakpoints: Vec<_> = (self.breakpoint_lines)(&prototype.source).into_iter().flat_map(places).collect();
        breakpoints.dedup();
        self.trapped.remove(&proto);
        proto.is_trapped.set(is_stepped || !breakpoints.is_empty());
        if proto.is_trapped() {
            let handlers = proto.ops().iter().map(|op| op.handler.get()).collect();
            let stepped = 0..if is_stepped { proto.ops().len() } else { 0 };
            breakpoints.iter().map(|breakpoint| breakpoint.0).chain(stepped).for_each(|pc| proto.run_in_full(pc));
            self.trapped.insert(proto, Trapped { breakpoints, handlers });
        }
    }

    /// Forgets a function that has died.
    pub(super) fn forget(&mut self, proto: Gc<Proto>) {
        self.trapped.remove(&proto);
    }

    fn clear(&mut self) {
        for (proto, Trapped { handlers, .. }) in self.trapped.drain() {
            proto.is_trapped.set(false);
            // A reload changes the handlers of what it replaces, and those must stay.
            if !proto.is_superseded.get() {
                proto.ops().iter().zip(handlers).for_each(|(op, handler)| op.handler.set(handler));
            }
        }
    }
}

impl Objects {
    /// Changes what is trapped, and takes those functions out of compiled code.
    pub(crate) fn change_traps(&mut self, change: impl FnOnce(&mut Traps)) {
        let traps = self.traps.get_or_insert_default();
        traps.clear();
        change(traps);
        self.protos.iter().filter(|proto| !proto.ops().is_empty()).for_each(|proto| traps.set(proto));
        self.code.invalidate_users(|proto| proto.is_trapped(), "a debugger may stop in a function");
        self.code.resync.add(Resync::OBSERVED);
    }

    pub(crate) fn remove_traps(&mut self) {
        self.traps.take().into_iter().for_each(|mut traps| traps.clear());
    }
}
