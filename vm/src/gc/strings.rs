//! Making strings of a length that a script chose, with a collection if that is what it takes.

use std::ops::Range;

use crate::Context;
use crate::bytecode::MAX_SHORT_STRING;
use crate::heap::{Gc, OutOfMemory};
use crate::object::{LuaStr, Pending};

/// How much of a string is built between two looks at the deadline.
const BUILD_PIECE: usize = 32 << 10;

impl Context {
    /// A string of a length that a script chose. It may collect, so `bytes` must not lie in an unrooted object.
    #[inline]
    pub fn new_string(&mut self, bytes: &[u8]) -> Result<Gc<LuaStr>, Pending> {
        self.retry_after_collecting(|context| context.objects.try_string(bytes))
    }

    /// Part of a string, which is rooted. It may collect.
    #[inline(always)]
    pub fn new_substring(&mut self, string: Gc<LuaStr>, part: Range<usize>) -> Result<Gc<LuaStr>, Pending> {
        match self.objects.try_substring(string, part.clone()) {
            Ok(part) => Ok(part),
            Err(OutOfMemory) => self.new_string(&string.bytes()[part]),
        }
    }

    /// A string of a length that a script chose, written in place: `fill` gets each piece and its offset, in order. It may
    /// collect, before the first piece.
    #[inline]
    pub fn build_string(
        &mut self,
        length: usize,
        mut fill: impl FnMut(usize, &mut [u8]),
    ) -> Result<Gc<LuaStr>, Pending> {
        if length <= MAX_SHORT_STRING {
            let bytes = &mut [0; MAX_SHORT_STRING][..length];
            if length > 0 {
                fill(0, bytes);
            }
            return Ok(self.objects.string(bytes));
        }
        let string = self.retry_after_collecting(|context| context.objects.long_string(&[], length, 0))?;
        for offset in (0..length).step_by(BUILD_PIECE) {
            let size = BUILD_PIECE.min(length - offset);
            // SAFETY: the piece lies in the string, which nothing else has seen yet, and it is zeroed before it is lent.
            let piece = unsafe {
                let start = string.data().add(offset);
                start.write_bytes(0, size);
                std::slice::from_raw_parts_mut(start, size)
            };
            fill(offset, piece);
            self.check_halt()?;
        }
        Ok(string)
    }
}
