//! What the vm knows of compiled code: how to enter it, how to read its frames, and when it stops being right.
//!
//! The JIT itself is behind [`Compiler`]. It describes each place where its code can stop with a [`Site`], and the vm scans,
//! walks and rewrites compiled frames from those alone.

mod link;
mod registry;
mod rewrite;
mod site;
mod watch;

pub use link::{Compiler, JitLink, RawResult, Trampoline};
pub use registry::{Code, CodeId, Compiled};
pub use site::{Body, Catch, FrameState, InlinedFrame, Location, Place, Site, VirtualObject};
pub use watch::Watch;
