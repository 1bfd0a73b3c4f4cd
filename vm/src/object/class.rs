//! The class of a metatable: its metamethods, compared by content.

use std::hash::{Hash, Hasher};

use super::{Closure, Event, ShapeId, Tag, Value};

/// The identifier of a [`Class`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub u32);

impl ClassId {
    /// Of tables without a metatable.
    pub const NONE: Self = Self(0);
    /// Of tables whose metatable must be asked each time.
    pub const OPAQUE: Self = Self(1);
}

/// What a class knows of one metamethod.
#[derive(Clone, Copy, Debug)]
pub enum Metamethod {
    Value(Value),
    /// Some closure of the prototype that had this identifier. So objects that each have closures of their own share a class.
    Family(u32),
    /// Some table. So objects that each have a record of their own for a parent, as scopes and proxies do, share a class.
    Table,
}

impl Metamethod {
    /// The value, if every metatable of the class has the same.
    pub fn value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn is_nil(self) -> bool {
        self.value().is_some_and(Value::is_nil)
    }
}

impl From<Value> for Metamethod {
    fn from(value: Value) -> Self {
        match value.as_closure() {
            Some(closure) if closure.family != Closure::FIRST => Self::Family(closure.family),
            _ => Self::Value(value),
        }
    }
}

impl PartialEq for Metamethod {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Value(left), Self::Value(right)) => left.is_identical(right),
            (Self::Family(left), Self::Family(right)) => left == right,
            (Self::Table, Self::Table) => true,
            _ => false,
        }
    }
}

impl Hash for Metamethod {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match *self {
            Self::Value(value) => {
                (value.tag() as u8, if value.tag() > Tag::True { value.bits() } else { 0 }).hash(hasher)
            }
            Self::Family(family) => family.hash(hasher),
            Self::Table => {}
        }
    }
}

/// What a shape says about the metatable of its tables.
pub struct Class {
    /// Held weakly: the metatables hold them.
    pub(crate) entries: Box<[(Event, Metamethod)]>,
    /// A bit for each event that a table of this class may have a metamethod for.
    pub(crate) possible: u32,
    /// Whether `entries` can be trusted. It ends when a metatable of the class changes, or an entry dies.
    pub(crate) is_known: bool,
    /// The number of the shape that the last of its metatables had, as a hint.
    pub(crate) metatable_shape: u32,
    pub(crate) empty_shape: ShapeId,
    pub(crate) dictionary_shape: ShapeId,
}

impl Class {
    /// The metamethod, which is nil if there is none. `None` if only the metatable can say.
    pub fn metamethod(&self, event: Event) -> Option<Metamethod> {
        let entry = self.entries.iter().find(|entry| entry.0 == event);
        self.is_known.then(|| entry.map_or(Value::NIL.into(), |entry| entry.1))
    }

    pub fn usual_metatable_shape(&self) -> u32 {
        self.metatable_shape
    }

    /// Whether it is certain that there is no such metamethod.
    #[inline(always)]
    pub fn lacks(&self, event: Event) -> bool {
        self.possible & (1 << event as u8) == 0
    }

    pub fn is_known(&self) -> bool {
        self.is_known
    }
}
