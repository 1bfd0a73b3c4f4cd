//! Putting compiled code to use, and flagging the objects that it makes assumptions about.

use super::Objects;
use crate::compiled::{Code, CodeId, Watch};
use crate::heap::Header;
use crate::object::Marks;

impl Objects {
    /// Puts code to use, until one of its `assumptions` fails. Its sites have been described.
    ///
    /// # Safety
    /// `code.entry` is machine code that does what its function or loop does while the assumptions hold, and its sites
    /// locate every value of its frames.
    pub unsafe fn install_code(&mut self, code: Code, assumptions: impl IntoIterator<Item = Watch>) -> CodeId {
        if let Some(old) = self.code.find(code.proto, code.loop_pc) {
            self.code.invalidate(old);
        }
        self.shade(code.proto.into());
        code.objects.iter().chain(&code.kept).for_each(|&object| self.shade(object));
        self.charge(code.size);
        if code.loop_pc.is_none() {
            code.proto.entry.set(code.entry);
            code.proto.is_compiled.set(true);
            code.proto.refresh_plain();
        }
        let id = self.code.install(code);
        assumptions.into_iter().for_each(|watch| self.watch(watch, id));
        id
    }

    fn watch(&mut self, watch: Watch, code: CodeId) {
        for object in watch.objects() {
            self.shade(object);
            if let Some(header) = object.header().filter(|_| watch.is_on_stores()) {
                header.set(Header::OBSERVED);
            }
        }
        if let Watch::Field(table, key) = watch {
            self.field_marks(&table, key).inspect(|marks| marks.update(|marks| marks | Marks::WATCHED));
            // A dictionary stays one, and stores to dictionaries always look.
            if !self.shapes.get(table.shape()).is_dictionary {
                self.code.fire(Watch::Unwatched(key));
            }
        }
        self.code.add_watcher(watch, code);
    }
}
