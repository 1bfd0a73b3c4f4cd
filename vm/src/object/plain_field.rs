//! Fields of a host's values that compiled code loads and stores itself.

use std::cell::Cell;
use std::ptr::NonNull;

/// How the payload of a userdata of [`Borrowable::KIND`] starts.
#[repr(C)]
pub struct Borrowable {
    /// Stands for the type of the value.
    pub key: u64,
    /// The value may be read while this is not negative, and written while it is 0.
    pub borrows: Cell<isize>,
    pub value: Cell<NonNull<()>>,
}

impl Borrowable {
    pub const KIND: u8 = 1;
}

/// The Rust type of a [`PlainField`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    U8,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// What an accessor does, if that is only to read or to write one number or boolean in a [`Borrowable`] value.
#[derive(Clone, Copy, Debug)]
pub struct PlainField {
    key: u64,
    offset: i32,
    scalar: Scalar,
    is_written: bool,
}

impl PlainField {
    /// # Safety
    /// Every value with this `key` has such a `scalar` at `offset`, which may be given any value of its type.
    pub unsafe fn new(key: u64, offset: i32, scalar: Scalar, is_written: bool) -> Self {
        Self { key, offset, scalar, is_written }
    }

    pub fn key(self) -> u64 {
        self.key
    }

    pub fn offset(self) -> i32 {
        self.offset
    }

    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    pub fn is_written(self) -> bool {
        self.is_written
    }
}
