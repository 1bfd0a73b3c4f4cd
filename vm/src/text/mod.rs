//! The engines behind the standard library. They work on byte slices and know nothing of the heap.

pub mod date;
pub mod format;
pub mod pack;
pub mod pattern;
pub mod utf8;
