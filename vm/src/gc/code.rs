//! What compiled frames keep alive, and what becomes of code whose objects have died.

use crate::Context;
use crate::compiled::{Body, VirtualObject, Watch};
use crate::object::Value;
use crate::runtime::Frame;

impl Context {
    /// Shades what a compiled frame holds.
    pub(super) fn scan_compiled(&mut self, frame: Frame, site: u32) {
        let mut values = std::mem::take(&mut self.compiled.scanned);
        let reader = self.reader(frame, site);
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
        values.drain(..).for_each(|value| self.shade(value));
        self.compiled.scanned = values;
        self.compiled.note_frame_of(code);
    }

    /// Near the end of a major collection: invalidates the code that refers to dead objects, and frees what is unused.
    pub(super) fn sweep_code(&mut self) {
        for id in self.compiled.ids() {
            let Some(code) = self.compiled.get(id) else { continue };
            // Even dead code may have given its shapes to a table that was scanned before.
            for &shape in &code.shapes {
                self.shapes.mark(shape);
            }
            for string in code.kept.iter().filter_map(|string| string.as_string()) {
                for address in string.shared_buffer().into_iter().chain([string.address()]) {
                    self.heap.mark(address);
                }
            }
            let is_dead = |&object: &Value| !self.is_marked(object);
            // The objects of invalid code may have been freed long ago.
            if self.compiled.is_valid(id) && (is_dead(&code.proto.into()) || code.objects.iter().any(is_dead)) {
                self.invalidate(id);
                *self.compiled.invalidations.entry("an object was collected").or_default() += 1;
            }
            let has_native_frames = self.depth > 1 || self.depth == 1 && self.pending.resync.is_needed();
            let freed = self.compiled.free_if_unused(id, has_native_frames);
            self.heap.refund(freed.map_or(0, |code| code.size));
        }
        self.sweep_watches();
    }

    fn sweep_watches(&mut self) {
        let mut watchers = std::mem::take(&mut self.compiled.watchers);
        let mut broken = std::mem::take(&mut self.compiled.broken);
        let is_live = |watch: &Watch| watch.objects().into_iter().all(|object| self.is_marked(object));
        watchers.retain(|watch, codes| {
            codes.retain(|&code| self.compiled.is_valid(code));
            !codes.is_empty() && is_live(watch)
        });
        broken.retain(is_live);
        (self.compiled.watchers, self.compiled.broken) = (watchers, broken);
    }
}
