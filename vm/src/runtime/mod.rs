//! The context of a runtime, and the operations on objects that never run script code.

mod allocate;
mod context;
mod frame;
mod grow;
mod journal;
mod link;
mod metatable;
mod roots;
mod signal;
mod stack;
mod stress;
mod strings;
mod supersede;
mod tables;
mod traverse;

pub use context::Context;
pub use frame::{FRAME_HEADER, Frame, FrameHeader, Point};
pub use grow::MAX_ARRAY_LENGTH;
pub use roots::{Root, Roots};
pub use signal::{Halt, Signal, SignalSlot};
pub use stack::{MAX_FRAME_BYTES, MAX_RESULTS, MAX_STACK_BYTES};
pub use stress::{IS_CHECKED, Stress};
pub(crate) use tables::find_in;
pub use traverse::Cursor;
