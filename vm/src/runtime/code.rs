//! Putting compiled code to use, and taking it out of use when what it assumed ends.

use super::{Context, Frame};
use crate::compiled::{Code, CodeId, Reader, Watch};
use crate::heap::{Gc, Header};
use crate::object::{LuaStr, Marks, Table};

impl Context {
    /// Puts code to use, until one of its `assumptions` fails. Its sites have been described.
    pub fn install_code(&mut self, code: Code, assumptions: impl IntoIterator<Item = Watch>) -> CodeId {
        if let Some(old) = self.compiled.find(code.proto, code.loop_pc) {
            self.invalidate(old);
        }
        self.shade(code.proto.into());
        code.objects.iter().chain(&code.kept).for_each(|&object| self.shade(object));
        self.charge(code.size);
        if code.loop_pc.is_none() {
            code.proto.entry.set(code.entry);
            code.proto.is_compiled.set(true);
            code.proto.refresh_plain();
        }
        let id = self.compiled.install(code);
        assumptions.into_iter().for_each(|watch| self.watch(watch, id));
        id
    }

    /// Stops using code, and says whether it was in use. Each of its frames is rewritten when it is returned to.
    pub fn invalidate(&mut self, id: CodeId) -> bool {
        let Some((proto, loop_pc)) = self.compiled.withdraw(id) else { return false };
        match loop_pc {
            Some(pc) => proto.ops()[pc as usize].set_loop_heat(self.jit.loop_heat),
            None => {
                proto.entry.set(self.jit.interpreter_entry);
                proto.is_compiled.set(false);
                proto.heat.set(self.jit.call_heat);
                proto.refresh_plain();
            }
        }
        self.pending.is_stale |= self.depth > 0;
        true
    }

    /// Stops using all code.
    pub fn invalidate_all(&mut self) {
        for id in self.compiled.ids() {
            self.invalidate(id);
        }
    }

    /// Stops using all code because the program has changed. Its assumptions do not count as broken.
    pub(crate) fn start_over(&mut self) {
        self.invalidate_all();
        self.compiled.watchers.clear();
        self.with_compiler(|compiler, context| compiler.start_over(context));
    }

    /// Stops using the loops of superseded functions.
    pub(crate) fn invalidate_superseded(&mut self) {
        let superseded = self.compiled.current.iter().filter(|((proto, _), _)| proto.is_superseded.get());
        for id in superseded.map(|(_, &id)| id).collect::<Vec<_>>() {
            self.invalidate(id);
        }
    }

    /// Whether this assumption has been made before, and has failed.
    pub fn is_broken(&self, watch: Watch) -> bool {
        self.compiled.broken.contains(&watch)
    }

    /// Whether valid code assumes `watch`.
    pub fn is_assumed(&self, watch: Watch) -> bool {
        self.compiled.watchers.get(&watch).is_some_and(|codes| codes.iter().any(|&code| self.compiled.is_valid(code)))
    }

    /// Whether a store under `key` could end an assumption.
    pub(crate) fn is_watched(&self, table: Gc<Table>, key: Gc<LuaStr>) -> bool {
        key.event().is_some() || self.compiled.watchers.contains_key(&Watch::Field(table, key))
    }

    fn watch(&mut self, watch: Watch, code: CodeId) {
        for object in watch.objects() {
            self.shade(object);
            if let Some(header) = object.header().filter(|_| watch.is_on_stores()) {
                header.set(Header::OBSERVED);
            }
        }
        if let Watch::Field(table, key) = watch {
            self.field_marks(table, key).inspect(|marks| marks.update(|marks| marks | Marks::WATCHED));
            // A dictionary stays one, and stores to dictionaries always look.
            if !self.shapes.get(table.shape.get()).is_dictionary {
                self.fire(Watch::Unwatched(key));
            }
        }
        self.compiled.watchers.entry(watch).or_default().push(code);
    }

    /// Invalidates the code that assumed `watch`.
    pub fn fire(&mut self, watch: Watch) {
        let Some(codes) = self.compiled.watchers.remove(&watch) else { return };
        // A retired class is never known again, but its number may serve another.
        if !matches!(watch, Watch::Class(_)) {
            self.compiled.broken.insert(watch);
        }
        for code in codes {
            if self.invalidate(code) {
                *self.compiled.invalidations.entry(watch.reason()).or_default() += 1;
            }
        }
    }

    pub(crate) fn reader(&self, frame: Frame, site: u32) -> Reader<'_> {
        Reader { site: self.compiled.site(site), frame: frame.base(), registers: &self.jit.registers }
    }
}
