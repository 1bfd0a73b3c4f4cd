//! Running frames, and their way from old code to new.
//!
//! A frame changes code only where nothing but its locals is live: at the start of an iteration. Each revision has a `map` of
//! its loops and locals. When a reload has succeeded, `survey` looks at every coroutine, and gives each old function that still
//! has a frame a `route` from each of its loops to the newest revision. The back edge of such a loop runs in full, and there
//! `transfer` moves the frame. If the new code has locals that the frame lacks, it gets there by way of a `bridge`, a small
//! function that runs their initialisers.
//!
//! `restart` uses the same routes to rewind frames that an error has stopped.
//!
//! A route is good until the next reload succeeds, which replaces the routes of every function that has a frame. No frame can
//! enter an old function in between, except from a bridge, and the survey counts a frame in a bridge as one of its target.

mod bridge;
mod map;
mod restart;
mod route;
mod survey;
mod transfer;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use restart::{RESTARTABLE, restart_point};
pub(super) use survey::{Stuck, Survey};

use self::map::Map;
use self::route::Route;
use super::version::{Code, Version};
use crate::bytecode::Prototype;
use crate::object::Proto;

/// What a revision keeps for its frames.
#[derive(Default)]
pub(super) struct Frames {
    pub map: Map,
    /// Each with the back edge that it starts from, outer loops first.
    routes: RefCell<Vec<(usize, Rc<Route>)>>,
    /// For a bridge, the route that it is part of.
    bridged: Option<Rc<Route>>,
    /// For a main chunk that a frame has moved to, the checkpoint at which it came in.
    pub entered_at: Cell<Option<u32>>,
}

impl Frames {
    /// Those of a function of `code`, which is of `version`.
    pub fn of(version: &Version, code: &Code, prototype: &Prototype) -> Box<dyn Any> {
        Box::new(Self { map: Map::new(version, code, prototype), ..Self::default() })
    }

    /// Those of a function that does nothing.
    pub fn of_stub() -> Box<dyn Any> {
        Box::new(Self { map: Map { is_stub: true, ..Map::default() }, ..Self::default() })
    }

    /// `None` unless the function belongs to a reloadable module.
    pub fn of_proto(proto: &Proto) -> Option<&Self> {
        proto.revision.get()?.frames.downcast_ref()
    }
}

pub(super) use bridge::stub;
