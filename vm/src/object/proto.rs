//! A prototype as one runtime sees it: shared bytecode, linked on its first call.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use super::{Closure, Handler, LuaStr, Op, Revision};
use crate::bytecode::{Opcode, Prototype, Register};
use crate::heap::{Gc, Header};

/// What linking adds to a prototype.
pub struct Linked {
    /// What `Proto::code` points to. Empty once they have been discarded.
    pub(crate) ops: Cell<Box<[Op]>>,
    /// Keeps alive the constants that the instructions hold.
    pub strings: Box<[Gc<LuaStr>]>,
    pub children: Box<[Gc<Proto>]>,
}

/// The code of a script function.
#[repr(C)]
pub struct Proto {
    pub header: Header,
    /// What feedback knows it by. The revisions of a function share one.
    pub id: u32,
    /// Where native code calls it: compiled code, or a stub that enters the interpreter.
    pub(crate) entry: Cell<usize>,
    /// The first instruction, or null while there are none.
    pub(crate) code: Cell<*const Op>,
    pub frame_bytes: u32,
    pub parameters: u16,
    /// Whether a call can skip linking, varargs and compiled code.
    pub(crate) is_plain: Cell<bool>,
    pub(crate) is_compiled: Cell<bool>,
    /// Counts down with calls. The JIT is asked when it passes zero.
    pub heat: Cell<i32>,
    /// The same for its compiled code, which counts it down itself.
    pub code_heat: Cell<i32>,
    /// How often the interpreter has started it while gathering feedback, up to the most that fits.
    pub calls: Cell<u16>,
    /// How many closures have been made of it: 0, 1, or 2 for more.
    pub closures: Cell<u8>,
    /// Whether it has ever had a variable to close.
    pub has_closed: Cell<bool>,
    /// Whether a collection has met a frame that interprets it.
    pub(crate) has_had_frame: Cell<bool>,
    pub(crate) is_trapped: Cell<bool>,
    /// Its closure while there has been only one, held weakly.
    pub sole_closure: Cell<Option<Gc<Closure>>>,
    /// Whether one of its closures has had an upvalue replaced, and so may not share it with the enclosing function.
    pub has_joined: Cell<bool>,
    /// Whether a reload has replaced it. Only frames that were running then still run it, so it is never a callee.
    pub is_superseded: Cell<bool>,
    /// Whether its frames move to other code at one of its back edges. It is then only interpreted.
    pub(crate) has_routes: Cell<bool>,
    /// Whether closures of its other revisions may come to run it.
    pub(crate) takes_old_closures: Cell<bool>,
    /// Its index in the table of prototypes, which is its identifier unless it is superseded.
    pub(crate) place: Cell<u32>,
    /// Set if it belongs to a reloadable module.
    pub(crate) revision: OnceCell<Box<Revision>>,
    /// The function that it is nested in, whose closures make all of its own.
    pub parent: Cell<Option<Gc<Proto>>>,
    /// What the JIT remembers of it.
    pub jit_history: OnceCell<Box<dyn std::any::Any>>,
    pub prototype: Arc<Prototype>,
    pub linked: OnceCell<Linked>,
}

impl Proto {
    /// Whether its entry is compiled code.
    #[inline(always)]
    pub fn is_compiled(&self) -> bool {
        self.is_compiled.get()
    }

    /// Whether a debugger may stop in it, so that it must be interpreted.
    #[inline(always)]
    pub fn is_trapped(&self) -> bool {
        self.is_trapped.get()
    }

    /// What the source calls it where it is defined.
    pub fn defined_name(&self) -> Option<Vec<u8>> {
        self.parent.get()?.prototype.name_of_child(&self.prototype)
    }

    /// Counts a call that the interpreter runs.
    #[inline(always)]
    pub(crate) fn count_call(&self) {
        self.heat.set(self.heat.get() - 1);
        self.calls.set(self.calls.get().saturating_add(1));
    }

    /// Whether each closure that runs it has its upvalues straight after itself. Only a reload moves them.
    pub fn has_inline_upvalues(&self) -> bool {
        !self.takes_old_closures.get() && !self.is_superseded.get()
    }

    /// The index of the instruction at `op`.
    #[inline]
    pub(crate) fn pc_of(&self, op: *const Op) -> usize {
        (op as usize - self.code.get() as usize) / size_of::<Op>()
    }

    /// The linked instructions, if it has them. They last until the next collection, or for as long as a frame runs them,
    /// and for good once it has a `jit_history`.
    pub fn ops(&self) -> &[Op] {
        let first = self.code.get();
        // SAFETY: `linked` owns them, one for each instruction, for as long as `code` points to them.
        if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, self.prototype.code.len()) } }
    }

    /// A function that is nested in this one, which is linked.
    #[inline]
    pub fn child(&self, index: u32) -> Gc<Proto> {
        self.linked.get().expect("a function that runs is linked").children[index as usize]
    }

    /// The registers that a frame at `pc` holds values in. One that waits for a callee has given up those of the call.
    pub fn live_registers(&self, pc: usize, is_waiting: bool) -> impl Iterator<Item = Register> + use<> {
        let instruction = self.prototype.code[pc];
        let end = match instruction.opcode {
            Opcode::Call | Opcode::TailCall if is_waiting => instruction.a,
            _ => Register::MAX,
        };
        self.prototype.live_in(pc).iter().take_while(move |&register| register < end)
    }

    /// Has the instruction at `pc` always run in full, and never as a leaf or fused with the one before.
    pub(crate) fn run_in_full(&self, pc: usize) {
        for op in &self.ops()[pc.saturating_sub(1)..=pc] {
            op.handler.set(Handler::checkpoint(op.opcode()));
        }
    }

    pub(crate) fn refresh_plain(&self) {
        let is_special = self.prototype.is_vararg || self.is_compiled.get() || self.is_superseded.get();
        self.is_plain.set(!self.code.get().is_null() && !is_special);
    }
}
