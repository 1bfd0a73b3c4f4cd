//! Watchpoints: what compiled code assumes without checking, and the runtime tells it when that ends.

use super::CodeId;
use crate::Context;
use crate::heap::{Gc, Header};
use crate::object::{ClassId, LuaCell, LuaStr, Proto, Table, Value};

/// Something that is assumed not to change. It holds its objects weakly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watch {
    /// The value under a short string, which may be nil.
    Field(Gc<Table>, Gc<LuaStr>),
    /// Which metatable a table has.
    Metatable(Gc<Table>),
    /// The content of a cell.
    Cell(Gc<LuaCell>),
    /// The metamethods of a class.
    Class(ClassId),
    /// That a prototype has only one closure.
    SoleClosure(Gc<Proto>),
    /// Which cells the closures of a prototype have.
    Upvalues(Gc<Proto>),
    /// That a function has no variable to close.
    NothingToClose(Gc<Proto>),
    /// The metatables of strings, numbers and the like.
    TypeMetatables,
}

impl Watch {
    /// What has happened when it fires.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Field(..) => "a constant field was changed",
            Self::Metatable(_) | Self::TypeMetatables => "a metatable was replaced",
            Self::Cell(_) => "a constant upvalue was changed",
            Self::Class(_) => "a metamethod was changed",
            Self::SoleClosure(_) => "a second closure was made",
            Self::Upvalues(_) => "an upvalue was joined",
            Self::NothingToClose(_) => "a variable had to be closed",
        }
    }

    fn objects(self) -> [Value; 2] {
        match self {
            Self::Field(table, key) => [table.into(), key.into()],
            Self::Metatable(table) => [table.into(), Value::NIL],
            Self::Cell(cell) => [cell.into(), Value::NIL],
            Self::SoleClosure(proto) | Self::Upvalues(proto) | Self::NothingToClose(proto) => {
                [proto.into(), Value::NIL]
            }
            Self::Class(_) | Self::TypeMetatables => [Value::NIL; 2],
        }
    }
}

impl Context {
    /// Whether this assumption has been made before, and has failed.
    pub fn is_broken(&self, watch: Watch) -> bool {
        self.compiled.broken.contains(&watch)
    }

    /// Whether a store under `key` could end an assumption.
    pub(crate) fn is_watched(&self, table: Gc<Table>, key: Gc<LuaStr>) -> bool {
        key.event().is_some() || self.compiled.watchers.contains_key(&Watch::Field(table, key))
    }

    pub(super) fn watch(&mut self, watch: Watch, code: CodeId) {
        for object in watch.objects() {
            self.shade(object);
            if let Some(header) = object.header().filter(|_| object.as_proto().is_none()) {
                header.set(Header::OBSERVED);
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

    pub(super) fn sweep_watches(&mut self) {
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
