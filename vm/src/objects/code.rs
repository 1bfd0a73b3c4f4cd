//! Putting compiled code to use, and flagging the objects that it makes assumptions about.

use super::Objects;
use crate::compiled::{Code, CodeId, Watch};
use crate::heap::Header;

impl Objects {
    /// Puts code to use, until one of its `assumptions` fails. Its sites have been described.
    pub fn install_code(&mut self, code: Code, assumptions: impl IntoIterator<Item = Watch>) -> CodeId {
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
            if let Some(header) = object.header().filter(|_| object.as_proto().is_none()) {
                header.set(Header::OBSERVED);
            }
        }
        self.code.add_watcher(watch, code);
    }
}
