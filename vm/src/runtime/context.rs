//! The state of one runtime. The interpreter and compiled code share it.

use std::marker::PhantomPinned;
use std::mem::MaybeUninit;

use super::owner::Allocation;
use super::{Extensions, Stress};
use crate::debugger::DebuggerLink;
use crate::exec::{Dispatchers, JitLink};
use crate::gc::GcState;
use crate::interrupts::{Interrupts, SharedInterrupts};
use crate::limits::Limits;
use crate::object::{Slot, Value};
use crate::objects::Objects;
use crate::reload::Journal;
use crate::signal::SignalSlot;
use crate::stack::Stack;

/// The parts of one runtime. It never moves, and one thread uses it at a time.
///
/// An operation is a method of the least part that it needs. So only the methods of the context itself can
/// run script code, and only they and its [`Collector`](crate::gc::Collector) can collect.
///
/// Host code that the vm calls comes back by the host's own pointer, while the vm's `&mut Context` waits. So the type is not
/// `Unpin`, which keeps the compiler from assuming exclusive access, and no reference to a part is in use during such a call.
#[repr(C)]
pub struct Context {
    pub stack: Stack,
    pub pending: SignalSlot,
    pub objects: Objects,
    pub dispatchers: Dispatchers,
    pub limits: Limits,
    pub gc: GcState,
    pub jit: JitLink,
    pub debugger: DebuggerLink,
    pub extensions: Extensions,
    pub stress: Stress,
    /// Where warnings go, piece by piece. The flag says that more of the message follows.
    pub warn: Option<WarnFn>,
    /// Open during a reload.
    pub(crate) journal: Option<Box<Journal>>,
    /// The first result of an interpreted frame, on its way from the last handler to `interpret`.
    #[cfg(threaded)]
    pub(crate) returned: crate::object::Returned,
    pub(crate) shared_interrupts: SharedInterrupts,
    _reentered: PhantomPinned,
}

/// See [`Context::warn`].
pub type WarnFn = Box<dyn FnMut(&[u8], bool)>;

impl Context {
    /// Where its [`Interrupts`] lie, which is before its start.
    pub const INTERRUPTS_OFFSET: isize = Allocation::CONTEXT_TO_INTERRUPTS;

    /// Makes a context of new `objects` in its place.
    #[inline(never)]
    #[allow(clippy::boxed_local, reason = "they are too large to pass on the stack")]
    pub(super) fn init(place: &mut MaybeUninit<Self>, mut objects: Box<Objects>, interrupts: SharedInterrupts) {
        let main_thread = objects.new_thread(Value::NIL);
        let well_known = [main_thread.into(), objects.globals().into()].map(Slot::new);
        objects.set_list(objects.registry(), 0, &well_known).expect("there is no limit yet");
        place.write(Self {
            stack: Stack::new(main_thread),
            pending: SignalSlot::empty(),
            dispatchers: Dispatchers::default(),
            limits: Limits::new(interrupts.clone()),
            gc: GcState::default(),
            jit: JitLink::default(),
            debugger: DebuggerLink::default(),
            extensions: Extensions::default(),
            stress: Stress::default(),
            warn: None,
            journal: None,
            #[cfg(threaded)]
            returned: crate::object::Returned(crate::object::Value::NIL),
            shared_interrupts: interrupts,
            _reentered: PhantomPinned,
            // Any call after this would keep a second copy of them on the native stack.
            objects: *objects,
        });
    }

    /// The words that other threads write. They are found by their offset, so that a poll is one load.
    #[inline(always)]
    pub fn interrupts(&self) -> &Interrupts {
        let address = std::ptr::from_ref(self).addr().wrapping_add_signed(Self::INTERRUPTS_OFFSET);
        // SAFETY: a context is used only in its `Allocation`, whose provenance has been exposed.
        unsafe { &*std::ptr::with_exposed_provenance(address) }
    }

    /// Closes the main thread's variables and runs every finalizer, as the runtime is about to be dropped.
    pub fn shut_down(&mut self) {
        self.limits.begin_closing();
        self.close_abandoned(None);
        self.finalize_all();
        self.limits.end_entry();
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this is the last use of the context.
        unsafe { self.drop_all_objects() };
    }
}
