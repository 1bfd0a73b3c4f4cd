//! Hot reload: bringing a running module up to a new version of its source, and keeping its state.
//!
//! A [`Version`] is a compiled source with its *outline*: its functions, and the definitions and effects of its top level.
//! Running it through its [`loader`] makes an *instance*, in which the top-level locals are cells that outlive the run.
//!
//! [`reload`] works in two stages. The first changes nothing that a script can see: `matching` pairs the old outline with
//! the new, `plan` decides what must run, and `layout` links the new functions. The second is a transaction under the
//! `journal`: each old function is superseded, and `update` removes and runs definitions one at a time.
//!
//! Nothing here walks the heap. A closure of a superseded function moves to the new code when it is next called.
//!
//! `docs/hot-reload.md` has the rules as a user sees them.

mod instance;
mod journal;
mod layout;
mod matching;
mod observe;
mod outline;
mod pairing;
mod plan;
mod report;
mod supersede;
mod transaction;
mod update;
mod version;

pub use instance::{export, loaded_version, loaded_versions, loader, unload};
pub(crate) use journal::Journal;
pub use report::{Note, Report};
pub use transaction::{ReloadError, reload};
pub use version::Version;
