//! A runtime as a whole: the [`Context`] that holds its parts, and the [`Runtime`] that owns that.
//!
//! The parts that have no public module of their own are exported from here.

mod context;
mod extensions;
mod owner;
mod stress;

pub use context::{Context, WarnFn};
pub use extensions::Extensions;
pub use owner::Runtime;
pub use stress::Stress;

pub use crate::interrupts::{Activity, Interrupts, Request, SharedInterrupts};
pub use crate::objects::{
    Cursor, Directory, Indexed, MAX_ARRAY_LENGTH, MAX_QUICK_CHAIN, Member, Objects, Protos, Root, Roots,
};
pub use crate::signal::{Signal, SignalSlot};
pub use crate::stack::{
    Activation, FRAME_HEADER, Frame, FrameHeader, MAX_FRAME_BYTES, MAX_RESULTS, MAX_STACK_BYTES, Point, Stack,
    UNCHECKED_STACK_BYTES,
};
