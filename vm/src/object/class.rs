//! The class of a metatable: its metamethods, compared by content.

use super::{Event, ShapeId, Value};

/// The identifier of a [`Class`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub u32);

impl ClassId {
    /// Of tables without a metatable.
    pub const NONE: Self = Self(0);
    /// Of tables whose metatable must be asked each time.
    pub const OPAQUE: Self = Self(1);
}

/// What a shape says about the metatable of its tables.
pub struct Class {
    /// Held weakly: the metatables hold them.
    pub(crate) entries: Box<[(Event, Value)]>,
    /// A bit for each event that a table of this class may have a metamethod for.
    pub(crate) possible: u32,
    /// Whether `entries` can be trusted. It ends when a metatable of the class changes, or an entry dies.
    pub(crate) is_known: bool,
    pub(crate) empty_shape: ShapeId,
    pub(crate) dictionary_shape: ShapeId,
}

impl Class {
    /// The metamethod, which is nil if there is none. `None` if only the metatable can say.
    pub fn metamethod(&self, event: Event) -> Option<Value> {
        self.is_known.then(|| self.entries.iter().find(|entry| entry.0 == event).map_or(Value::NIL, |entry| entry.1))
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
