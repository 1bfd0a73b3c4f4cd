//! How native functions are written.
//!
//! A native function gets a [`Call`]: the context, with the function's own frame on top. The frame starts out holding the
//! arguments, and the function may push more. All that it holds is rooted. Anything else that the function has is good
//! only until it calls something that may collect.
//!
//! ```
//! use perilune_vm::native::{Call, NativeResult};
//! use perilune_vm::object::Builtin;
//!
//! static TWICE: Builtin = Builtin::new("twice", twice);
//!
//! fn twice(call: &mut Call) -> NativeResult {
//!     let number = call.integer(1)?;
//!     call.ret(number.wrapping_mul(2))
//! }
//! ```
//!
//! # Calling script code
//!
//! Any signal may interrupt script code, and drop the native function's Rust frame on its way. So before the function calls
//! script code, directly or through a metamethod, it stores its state in its frame and names a continuation:
//!
//! ```
//! # use perilune_vm::native::{Call, NativeResult};
//! fn first_item(call: &mut Call) -> NativeResult {
//!     let list = call.any(1)?;
//!     let item = call.then(first_item_resumed).index(list, 1.into())?;
//!     call.ret(item)
//! }
//!
//! fn first_item_resumed(call: &mut Call) -> NativeResult {
//!     let item = call.take_result();
//!     call.ret(item)
//! }
//! ```
//!
//! Usually the call simply returns, and the continuation never runs. If it was interrupted, the continuation runs in its
//! place, with the callee's results pushed on the frame. For a comparison it must take the result's truth itself.

mod arguments;
mod call;
mod library;

pub use call::Call;

use crate::object::{Pending, Returned};

/// What a native function gives.
pub type NativeResult = Result<Returned, Pending>;
