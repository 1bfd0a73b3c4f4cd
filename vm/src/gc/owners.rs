//! The objects that own Rust data, which has to be dropped when they die.

use super::Collector;
use super::work::Work;
use crate::heap::Gc;
use crate::object::{Foreign, Kind, Proto, Value};

impl Collector<'_> {
    /// Takes the data out of dead userdata and native functions, and says whether all have been looked at.
    pub(super) fn sweep_owners(&mut self, work: &mut Work) -> bool {
        while let Some(owner) = self.state.owners.next_dead(&self.objects.heap, work) {
            let data = self.dismantle(owner);
            self.state.undropped.extend(data);
            work.spend(Work::FREE);
        }
        self.state.owners.is_sorted()
    }

    /// Takes the Rust data out of a dead object. No script can reach the object again, but the JIT may yet name it in a guard,
    /// so it stays fit to be scanned.
    pub(super) fn dismantle(&mut self, owner: Value) -> Option<Box<dyn Foreign>> {
        match owner.kind() {
            // SAFETY: the object is dead, so nothing borrows its data.
            Kind::Native(native) => unsafe { self.objects.take_owned(&native.owned) },
            Kind::Userdata(userdata) => {
                userdata.kind().set(0);
                // SAFETY: as above.
                unsafe { self.objects.take_data(userdata) }
            }
            _ => None,
        }
    }

    /// Drops the dead prototypes: among all of them, or only the young. Feedback can name one until then, so the script must
    /// not run between the end of marking and this.
    pub(super) fn sweep_protos(&mut self, all: bool) {
        let first = if all { 0 } else { self.state.old_protos };
        let mut protos = std::mem::take(&mut self.objects.lists.protos);
        let dead: Vec<_> = protos.extract_if(first.., |proto| !self.objects.heap.is_marked(proto.address())).collect();
        // SAFETY: they are dead, and have left the list.
        dead.into_iter().for_each(|proto| unsafe { self.drop_proto(proto) });
        self.state.old_protos = protos.len();
        self.objects.lists.protos = protos;
    }

    /// # Safety
    /// The prototype is never used again, and is no longer listed.
    pub(super) unsafe fn drop_proto(&mut self, proto: Gc<Proto>) {
        self.objects.unlink(proto);
        // SAFETY: as the caller promises.
        unsafe { (proto.address() as *mut Proto).drop_in_place() };
    }
}
