//! Replacing the code of a function without finding its closures: each moves to the new code when it is next called.
//!
//! A superseded prototype is neither plain nor compiled, so every call of it takes the slow path.

use std::cell::Cell;
use std::rc::Rc;

use super::journal::Undo;
use crate::Context;
use crate::compiled::Watch;
use crate::heap::Gc;
use crate::object::{Claim, Closure, LuaCell, Pending, Proto, Revision, Value};
use crate::objects::Objects;

/// The newest revision of a function. The revisions of a retired function may lead on to those of another.
pub(super) fn newest(mut proto: Gc<Proto>) -> Gc<Proto> {
    while proto.is_superseded.get()
        && let Some(newer) = proto.revision.get().and_then(|revision| revision.newest.get().as_proto())
        && newer != proto
    {
        proto = newer;
    }
    proto
}

impl Objects {
    /// Makes `proto` reloadable. If it is a function's first revision, it is also the newest.
    pub(crate) fn give_revision(&mut self, proto: Gc<Proto>, revision: Revision) {
        if revision.newest.get().is_nil() {
            self.set_cell(revision.newest, proto.into());
        }
        proto.revision.get_or_init(|| Box::new(revision));
        self.remember(proto.into());
    }

    /// Gives `proto` the place of `other`, so that the feedback which names one revision leads to the newest.
    pub(super) fn make_newest(&mut self, proto: Gc<Proto>, other: Gc<Proto>) {
        self.protos.swap(proto, other);
        proto.is_superseded.set(false);
        proto.refresh_plain();
        if let Some(revision) = proto.revision.get() {
            proto.takes_old_closures.set(true);
            self.set_cell(revision.newest, proto.into());
        }
    }

    /// Gives a closure at least `count` upvalues. No code reads a new one before it is set.
    fn widen(&mut self, closure: Gc<Closure>, count: usize) {
        if count <= closure.cells().len() {
            return;
        }
        if closure.cells.get() as usize != closure.address() + size_of::<Closure>() {
            // A loop of an old frame may hold the address of the buffer that is about to become garbage.
            self.code.invalidate_superseded();
        }
        let filler = self.new_cell(Value::NIL);
        let buffer = self.allocate(count * size_of::<usize>()).cast::<Cell<Gc<LuaCell>>>();
        for index in 0..count {
            // SAFETY: the buffer is fresh, and has room for `count` cells.
            unsafe { buffer.add(index).write(Cell::new(closure.cells().get(index).map_or(filler, Cell::get))) };
        }
        closure.cells.set(buffer.as_ptr());
        closure.set_count(u16::try_from(count).expect("an instruction can name each upvalue"));
    }
}

impl Context {
    /// Makes the closures of `old` take the code of `new`, which is the revision after it. The compiled code that uses
    /// `old` must be invalidated before any script runs.
    pub(crate) fn supersede(&mut self, old: Gc<Proto>, new: Gc<Proto>) -> Result<(), Pending> {
        self.record(|journal| journal.push(Undo::Succession(old, new)))?;
        self.objects.make_newest(new, old);
        old.is_superseded.set(true);
        old.refresh_plain();
        match old.sole_closure.get() {
            Some(closure) if closure.proto.get().is_superseded.get() => _ = self.current_proto(closure),
            // The JIT must not rely on the first closure that happens to be called.
            _ if old.closures.get() > 0 => self.objects.count_closure(new, None),
            _ => {}
        }
        Ok(())
    }

    /// The code that a call of `closure` runs. It may invalidate compiled code.
    #[inline(always)]
    pub fn current_proto(&mut self, closure: Gc<Closure>) -> Gc<Proto> {
        if closure.proto.get().is_superseded.get() {
            self.forward(closure);
        }
        closure.proto.get()
    }

    #[cold]
    fn forward(&mut self, closure: Gc<Closure>) {
        let old = closure.proto.get();
        let new = newest(old);
        let (Some(before), Some(after)) = (old.revision.get(), new.revision.get()) else { return };
        if let Some(mut journal) = self.recorder() {
            journal.push_without_limit(Undo::Forwarded(closure, old));
        }
        self.objects.widen(closure, after.claims.len());
        for (index, claim) in after.claims.iter().enumerate() {
            let had = before.claims.get(index).and_then(Option::as_ref);
            if let Some(claim) = claim.as_ref().filter(|claim| !had.is_some_and(|had| Rc::ptr_eq(had, claim)))
                && let Claim::TopLevel(cell) = **claim
            {
                closure.cells()[index].set(cell);
            }
        }
        closure.proto.set(new);
        self.objects.remember(closure.into());
        if new.closures.get() < 2 && new.sole_closure.get() != Some(closure) {
            self.objects.count_closure(new, Some(closure));
        }
        let mut lineage = std::iter::successors(Some(old), |proto| proto.parent.get());
        if lineage.any(|proto| proto.has_joined.get()) && !new.has_joined.replace(true) {
            self.objects.code.fire(Watch::Upvalues(new));
        }
    }
}
