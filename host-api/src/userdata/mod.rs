//! Rust types in Lua.

use crate::state::Handle;

/// A userdata of any type.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyUserData(pub(crate) Handle);

crate::types::handle_methods!(AnyUserData);
