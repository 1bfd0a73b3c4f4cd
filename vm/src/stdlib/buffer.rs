//! Building a string whose length a script chose, within the memory limit.

use std::ops::Range;

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Kind, LuaStr, MAX_STRING_LENGTH, Pending, Value};
use crate::packed::{self, Packed};

/// Below this size a buffer counts as one of the small allocations that no limit refuses.
const UNRESERVED: usize = 64 << 10;
/// The longest text of a number.
const MAX_NUMBER_TEXT: usize = 32;

/// Bytes on their way to being a string. Growing may collect, so what is appended must be rooted.
#[derive(Default)]
pub(super) struct Buffer(Vec<u8>);

impl Buffer {
    /// An empty buffer, on the context's scratch memory if that is free.
    #[inline]
    pub fn new(context: &mut Context) -> Self {
        Self(context.objects.take_buffer())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// The bytes, with room for `extra` more, and for appending the last of those as a [`Packed`].
    #[inline(always)]
    pub fn room(&mut self, context: &mut Context, extra: usize) -> Result<&mut Vec<u8>, Pending> {
        if extra.saturating_add(Packed::CAPACITY) > self.0.capacity() - self.0.len() {
            self.grow(context, extra)?;
        }
        Ok(&mut self.0)
    }

    #[cold]
    fn grow(&mut self, context: &mut Context, extra: usize) -> Result<(), Pending> {
        let needed = self.0.len().saturating_add(extra);
        if needed > MAX_STRING_LENGTH {
            return Err(context.out_of_memory());
        }
        if needed > UNRESERVED {
            context.check_halt()?;
            // Enough for the buffer to fill up, and no more than the string and its copy will need in any case.
            context.reserve(2 * needed)?;
        }
        let capacity = needed.max(2 * self.0.len()).clamp(512, MAX_STRING_LENGTH) + Packed::CAPACITY;
        self.0.try_reserve_exact(capacity - self.0.len()).map_err(|_| context.out_of_memory())
    }

    #[inline(always)]
    pub fn append(&mut self, context: &mut Context, bytes: &[u8]) -> Result<(), Pending> {
        packed::append(self.room(context, bytes.len())?, bytes);
        Ok(())
    }

    /// Appends part of a string, with no branch on its length if it is short.
    #[inline(always)]
    pub fn append_part(&mut self, context: &mut Context, string: &LuaStr, part: Range<usize>) -> Result<(), Pending> {
        let out = self.room(context, part.len())?;
        string.append_part(part, out);
        Ok(())
    }

    /// Appends a string, or a number as text. Says whether `value` was one.
    #[inline(always)]
    pub fn append_text(&mut self, context: &mut Context, value: Value) -> Result<bool, Pending> {
        let version = context.objects.version;
        match value.kind() {
            Kind::String(string) => Ok(value.append_to(self.room(context, string.bytes().len())?, version)),
            _ => Ok(value.append_to(self.room(context, MAX_NUMBER_TEXT)?, version)),
        }
    }

    /// Makes the string, and leaves the buffer empty. It may collect.
    #[inline]
    pub fn finish(&mut self, context: &mut Context) -> Result<Gc<LuaStr>, Pending> {
        if self.0.len() > UNRESERVED {
            context.reserve(2 * self.0.len())?;
        }
        let string = context.new_string(&self.0);
        self.discard(context);
        string
    }

    /// Returns the string as the call's one result.
    #[inline]
    pub fn ret(&mut self, call: &mut Call) -> NativeResult {
        let string = self.finish(call)?;
        call.ret(string)
    }

    /// Gives the memory back without making a string.
    #[inline]
    pub fn discard(&mut self, context: &mut Context) {
        context.objects.recycle_buffer(std::mem::take(&mut self.0));
    }
}
