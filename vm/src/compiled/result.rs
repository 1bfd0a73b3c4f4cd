//! How compiled code gives and takes the outcome of a call.

use crate::object::{Pending, Returned, Tag, Value};

/// A function's first result, or the mark of a signal, in two registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawResult {
    pub(crate) tag: u64,
    pub(crate) bits: u64,
}

impl RawResult {
    /// The tag that says that the slot holds a signal.
    pub const SIGNAL: u8 = 0xFF;

    #[inline(always)]
    pub fn unpack(self) -> Result<Returned, Pending> {
        if self.tag as u8 == Self::SIGNAL {
            return Err(Pending(()));
        }
        debug_assert!(self.tag as u8 <= Tag::Proto as u8, "compiled code gave no value");
        // SAFETY: compiled code returns a value's tag and payload, or the mark.
        Ok(Returned(unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>(self.tag as u8), self.bits) }))
    }
}

impl From<Value> for RawResult {
    #[inline(always)]
    fn from(value: Value) -> Self {
        Self { tag: value.tag() as u64, bits: value.bits() }
    }
}

impl From<Returned> for RawResult {
    #[inline(always)]
    fn from(returned: Returned) -> Self {
        returned.0.into()
    }
}

impl<T: Into<RawResult>> From<Result<T, Pending>> for RawResult {
    #[inline(always)]
    fn from(result: Result<T, Pending>) -> Self {
        result.map_or(Self { tag: Self::SIGNAL.into(), bits: 0 }, Into::into)
    }
}
