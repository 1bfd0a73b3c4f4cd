//! What a function of a reloadable module knows of its other versions.
//!
//! The revisions of a function never point to each other, only to the newest. So an old one dies with its last closure and
//! its last frame, however many have come since.

use std::any::Any;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::{LuaCell, Value};
use crate::heap::Gc;
use crate::syntax::Spelling;

/// One version of a function.
pub(crate) struct Revision {
    /// Holds the prototype of the newest revision, or for a main chunk its closure. They all share it.
    pub(crate) newest: Gc<LuaCell>,
    /// What each upvalue stands for, or `None` if the code does not use it.
    pub(crate) claims: Box<[Option<Rc<Claim>>]>,
    /// The claim that any living revision has on each index. They all share it.
    pub(crate) taken: Rc<RefCell<Vec<Weak<Claim>>>>,
    /// What a reload knows of its loops and locals.
    pub(crate) frames: Box<dyn Any>,
}

/// The variable that an upvalue stands for.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Claim {
    /// One of the module, which any closure can be given.
    TopLevel(Gc<LuaCell>),
    /// A local of an enclosing function or block, which a closure has only if it captured it.
    Enclosing(Spelling),
}

impl Revision {
    /// The objects that it keeps alive.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Value> {
        let cells = self.claims.iter().filter_map(|claim| match **claim.as_ref()? {
            Claim::TopLevel(cell) => Some(cell),
            Claim::Enclosing(_) => None,
        });
        cells.chain([self.newest]).map(Value::from)
    }
}
