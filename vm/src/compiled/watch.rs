//! Watchpoints: what compiled code assumes without checking, and the runtime tells it when that ends.

use crate::heap::Gc;
use crate::object::{ClassId, Event, LuaCell, LuaStr, Proto, Table, Value};

/// Something that is assumed not to change. It holds its objects weakly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watch {
    /// The value under a short string, which may be nil.
    Field(Gc<Table>, Gc<LuaStr>),
    /// That no field with this key is watched in a table that has a shape, so that stores to such fields need not look.
    Unwatched(Gc<LuaStr>),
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
    /// That no table or userdata has ever had a metatable with this metamethod.
    Unused(Event),
    /// That nobody asks for the metatables that compiled code has made one for all.
    SharedMetatables,
}

impl Watch {
    /// What has happened when it fires.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Field(..) => "a constant field was changed",
            Self::Unwatched(_) => "a field of the same name became a constant",
            Self::Metatable(_) | Self::TypeMetatables => "a metatable was replaced",
            Self::Cell(_) => "a constant upvalue was changed",
            Self::Class(_) => "a metamethod was changed",
            Self::Unused(_) => "a metamethod was first used",
            Self::SharedMetatables => "a shared metatable was asked for",
            Self::SoleClosure(_) => "a second closure was made",
            Self::Upvalues(_) => "an upvalue was joined",
            Self::NothingToClose(_) => "a variable had to be closed",
        }
    }

    /// Whether stores to its objects have to look for it.
    pub(crate) fn is_on_stores(self) -> bool {
        matches!(self, Self::Field(..) | Self::Metatable(_) | Self::Cell(_))
    }

    pub(crate) fn objects(self) -> [Value; 2] {
        match self {
            Self::Field(table, key) => [table.into(), key.into()],
            Self::Unwatched(key) => [key.into(), Value::NIL],
            Self::Metatable(table) => [table.into(), Value::NIL],
            Self::Cell(cell) => [cell.into(), Value::NIL],
            Self::SoleClosure(proto) | Self::Upvalues(proto) | Self::NothingToClose(proto) => {
                [proto.into(), Value::NIL]
            }
            Self::Class(_) | Self::TypeMetatables | Self::Unused(_) | Self::SharedMetatables => [Value::NIL; 2],
        }
    }
}
