//! Taking code out of use when what it assumed ends.

use super::{Code, CodeId, Compiled, Watch};
use crate::heap::Gc;
use crate::object::{LuaStr, Proto, Resync, Table, Value};

impl Compiled {
    /// Invalidates code, and says whether it was valid. Each of its frames is deoptimised when it is returned to.
    pub fn invalidate(&mut self, id: CodeId) -> bool {
        let Some((proto, loop_pc)) = self.withdraw(id) else { return false };
        match loop_pc {
            Some(pc) => proto.ops()[pc as usize].set_loop_heat(self.tiering.loop_heat),
            None => {
                proto.entry.set(self.tiering.interpreter_entry);
                proto.is_compiled.set(false);
                proto.heat.set(self.tiering.call_heat);
                proto.refresh_plain();
            }
        }
        self.resync.add(Resync::INVALIDATED);
        true
    }

    /// Invalidates all code.
    pub fn invalidate_all(&mut self) {
        for id in self.ids() {
            self.invalidate(id);
        }
    }

    /// Invalidates the code of a function and of its loops.
    pub fn invalidate_function(&mut self, function: Gc<Proto>) {
        self.invalidate_functions(|proto| proto == function);
    }

    /// Invalidates the loops of superseded functions.
    pub(crate) fn invalidate_superseded(&mut self) {
        self.invalidate_functions(|proto| proto.is_superseded.get());
    }

    fn invalidate_functions(&mut self, is_chosen: impl Fn(Gc<Proto>) -> bool) {
        let chosen = self.current.iter().filter(|&(&(proto, _), _)| is_chosen(proto));
        for id in chosen.map(|(_, &id)| id).collect::<Vec<_>>() {
            self.invalidate(id);
        }
    }

    /// Invalidates the code of the functions that are `outdated`, and all code that calls one by its address, has inlined it
    /// or makes its closures.
    pub(crate) fn invalidate_users(&mut self, is_outdated: impl Fn(Gc<Proto>) -> bool, reason: &'static str) {
        let is_user = |code: &Code| {
            is_outdated(code.proto) || code.objects.iter().filter_map(|object| object.as_proto()).any(&is_outdated)
        };
        let users = self.ids().filter(|&id| self.is_valid(id) && self.get(id).is_some_and(is_user));
        for id in users.collect::<Vec<_>>() {
            self.invalidate(id);
            self.count_invalidation(reason);
        }
    }

    /// Whether this assumption has been made before, and has failed.
    pub fn is_broken(&self, watch: Watch) -> bool {
        self.broken.contains(&watch)
    }

    /// Whether valid code assumes `watch`.
    pub fn is_assumed(&self, watch: Watch) -> bool {
        self.watchers.get(&watch).is_some_and(|codes| codes.iter().any(|&code| self.is_valid(code)))
    }

    /// Whether a store under `key` could end an assumption.
    pub(crate) fn is_watched(&self, table: Gc<Table>, key: Gc<LuaStr>) -> bool {
        key.event().is_some() || self.watchers.contains_key(&Watch::Field(table, key))
    }

    /// Has `code` invalidated when `watch` fires.
    pub(crate) fn add_watcher(&mut self, watch: Watch, code: CodeId) {
        self.watchers.entry(watch).or_default().push(code);
    }

    /// Forgets the assumptions about dead objects, and those that only invalid code has made.
    pub(crate) fn sweep_watches(&mut self, is_marked: impl Fn(Value) -> bool) {
        let is_live = |watch: &Watch| watch.objects().into_iter().all(&is_marked);
        let mut watchers = std::mem::take(&mut self.watchers);
        watchers.retain(|watch, codes| {
            codes.retain(|&code| self.is_valid(code));
            !codes.is_empty() && is_live(watch)
        });
        self.watchers = watchers;
        self.broken.retain(is_live);
    }

    /// Invalidates the code that assumed `watch`.
    pub(crate) fn fire(&mut self, watch: Watch) {
        let Some(codes) = self.watchers.remove(&watch) else { return };
        // A retired class is never known again, but its number may serve another.
        if !matches!(watch, Watch::Class(_)) && !self.is_reloading {
            self.broken.insert(watch);
        }
        for code in codes {
            if self.invalidate(code) {
                self.count_invalidation(watch.reason());
            }
        }
    }

    /// Invalidates all code because the program has changed. Its assumptions do not count as broken.
    pub(crate) fn start_over(&mut self) {
        self.invalidate_all();
        self.watchers.clear();
    }
}
