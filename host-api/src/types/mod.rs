//! Lua's values as a host holds them. Each handle keeps its object alive, and is cheap to clone.

mod format;
pub mod function;
mod native_fn;
pub(crate) mod operations;
pub(crate) mod preview;
pub mod string;
pub mod table;
pub mod thread;
pub(crate) mod thread_events;
pub(crate) mod value;

/// Adds the methods that every handle has.
macro_rules! handle_methods {
    ($handle:ty) => {
        impl $handle {
            /// The object's address, which tells it from every other live object.
            pub fn to_pointer(&self) -> *const std::ffi::c_void {
                self.0.to_pointer()
            }

            /// The runtime that it belongs to.
            pub fn weak_lua(&self) -> &$crate::WeakLua {
                self.0.lua()
            }
        }
    };
}

pub(crate) use handle_methods;
