//! Hot reload: bringing a running module up to a new version of its source, and keeping its state.
//!
//! A [`Version`] is a compiled source with its *outline*: its functions, and the definitions and effects of its top level.
//! Running it through its [`loader`] makes an *instance*, in which the top-level locals are cells that outlive the run.
//!
//! [`reload`] works in two stages. The first changes nothing that a script can see: `matching` pairs the old outline with
//! the new, `plan` decides what must run, and `layout` links the new functions. The second is a transaction under the
//! `journal`: `undo` takes back old statements, each old function is superseded or `retire`d, `update` removes and runs
//! definitions one at a time, and `follow` carries what has changed to the other modules. Once that has succeeded, running
//! `frames` are shown their way to the new code.
//!
//! Nothing here walks the heap. A closure of a superseded function moves to the new code when it is next called.
//!
//! `docs/hot-reload.md` has the rules as a user sees them.

mod change;
mod follow;
mod frames;
mod inputs;
mod instance;
mod journal;
mod layout;
mod matching;
mod observe;
mod outline;
mod pairing;
mod plan;
mod report;
mod retire;
mod supersede;
mod transaction;
mod undo;
mod update;
mod version;

pub use frames::{RESTARTABLE, restart_point};
pub use instance::{export, loaded_version, loaded_versions, loader, set_variable, unload, variable};
pub(crate) use journal::Journal;
pub use report::{Note, Report};
pub use transaction::{ReloadError, reload};
pub use undo::add_undo;
pub use version::Version;
