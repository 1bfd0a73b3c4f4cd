//! The WebAssembly half of the npm package. `package/src` wraps it in the API that users see.
//!
//! Plain values are copied across. Anything else stays on its own side, and the other holds a stand-in for it.

mod bridge;
mod host;
mod runtime;
