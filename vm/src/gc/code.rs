//! What compiled frames keep alive, and what becomes of code whose objects have died.

use super::Collector;
use crate::compiled::{Body, VirtualObject};
use crate::object::Value;
use crate::stack::Frame;

impl Collector<'_> {
    /// Shades what a compiled frame holds.
    pub(super) fn scan_compiled(&mut self, frame: Frame, site: u32) {
        let mut values = std::mem::take(&mut self.state.scanned);
        let reader = self.objects.code.reader(frame.base(), site);
        let (state, code) = (&reader.site.state, reader.site.code);
        values.extend(state.places().filter_map(|&place| reader.read(place).ok()));
        for inlined in state.innermost.outwards() {
            if let Body::Script { proto, .. } = inlined.body {
                values.push(proto.into());
            }
        }
        for (_, object) in &state.objects {
            if let VirtualObject::Closure { proto, .. } = *object {
                values.push(proto.into());
            }
        }
        values.drain(..).for_each(|value| self.objects.shade(value));
        self.state.scanned = values;
        self.objects.code.note_frame_of(code);
    }

    /// At the start of a major collection: shades what only code holds.
    pub(super) fn shade_kept(&mut self) {
        let code = &self.objects.code;
        let kept: Vec<Value> = code.ids().filter_map(|id| code.get(id)).flat_map(|code| &code.kept).copied().collect();
        kept.into_iter().for_each(|value| self.objects.shade(value));
    }

    /// Near the end of a major collection: invalidates the code that refers to dead objects, and frees what is unused.
    pub(super) fn sweep_code(&mut self) {
        let held = self.objects.code.valid_code().flat_map(|code| &code.objects);
        let unmarked: Vec<Value> = held.copied().filter(|&object| !self.objects.is_marked(object)).collect();
        unmarked.into_iter().for_each(|object| self.objects.keep_if_shared_metatable(object));
        for id in self.objects.code.ids() {
            let Some(code) = self.objects.code.get(id) else { continue };
            // Even dead code may have given its shapes to a table that was scanned before.
            for &shape in &code.shapes {
                self.objects.shapes.mark(shape);
            }
            let is_dead = |&object: &Value| !self.objects.is_marked(object);
            // The objects of invalid code may have been freed long ago.
            if self.objects.code.is_valid(id) && (is_dead(&code.proto.into()) || code.objects.iter().any(is_dead)) {
                self.objects.code.invalidate(id);
                self.objects.code.count_invalidation("an object was collected");
            }
            let has_native_frames =
                self.dispatchers > 1 || self.dispatchers == 1 && self.objects.code.resync.is_needed();
            let freed = self.objects.code.free_if_unused(id, has_native_frames);
            self.objects.heap.refund(freed.map_or(0, |code| code.size));
        }
        let heap = &self.objects.heap;
        self.objects.code.sweep_watches(|value| value.is_marked_in(heap));
    }
}
