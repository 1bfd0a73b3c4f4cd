//! The records of compiled code: where each value of its frames is, and what it assumes. None of it needs a context.
//!
//! The JIT describes each safepoint of its code with a [`Site`], and the vm scans, walks and deoptimises compiled frames
//! from those alone.

mod invalidate;
mod origin;
mod registry;
mod result;
mod site;
mod text;
mod watch;

pub use origin::{InlinedCall, Origin, Origins};
pub use registry::{Code, CodeId, Compiled, Tiering};
pub use result::RawResult;
pub(crate) use site::Reader;
pub use site::{Body, Catch, FrameState, InlinedFrame, Location, MACHINE_REGISTERS, Place, Site, Var, VirtualObject};
pub use text::Assembly;
pub(crate) use text::write_formatted;
pub use watch::Watch;
