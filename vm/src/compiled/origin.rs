//! What in the source each stretch of machine code stands for. Only code that is compiled during a profile has this.

use std::rc::Rc;

use super::{Code, Compiled};
use crate::heap::Gc;
use crate::object::{Builtin, Proto};

/// The first marks go round at this, so that any mark, with its tag, is a constant of 31 bits.
const FIRST_MARKS: usize = 1 << 28;

/// One of the calls that a place in compiled code stands for.
#[derive(Clone, Copy)]
pub enum InlinedCall {
    /// A script function, at this instruction.
    Script(Gc<Proto>, usize),
    Builtin(&'static Builtin),
}

/// The calls that a place in compiled code stands for, innermost first.
pub type Origin = Rc<[InlinedCall]>;

/// The origins of one piece of code. A place in it is known by its address, or by its **mark**, which the code can write as
/// a small constant before it has an address: its offset, plus the code's first mark.
pub struct Origins {
    pub first_mark: u32,
    /// The bytes of code.
    pub length: usize,
    /// Each origin with the offset at which it starts to hold, in order.
    pub stretches: Vec<(u32, Origin)>,
}

impl Origins {
    fn at(&self, offset: usize) -> Option<&Origin> {
        let after = self.stretches.partition_point(|stretch| stretch.0 as usize <= offset);
        self.stretches.get(after.saturating_sub(1)).filter(|_| offset < self.length).map(|stretch| &stretch.1)
    }
}

impl Compiled {
    /// The first mark of the next code to be installed, if that is to have origins.
    pub fn next_mark(&self) -> Option<u32> {
        self.wants_origins.then_some((self.marked_bytes % FIRST_MARKS) as u32)
    }

    /// Whether all valid code has origins.
    pub(crate) fn has_all_origins(&self) -> bool {
        self.valid_code().all(|code| code.origins.is_some())
    }

    /// The function whose valid code has an instruction at `address`, and the origin there.
    pub(crate) fn origin_at_address(&self, address: usize) -> Option<(Gc<Proto>, &Origin)> {
        self.find_origin(|code, _| address.wrapping_sub(code.entry))
    }

    /// The same for a mark.
    pub(crate) fn origin_at_mark(&self, mark: u32) -> Option<(Gc<Proto>, &Origin)> {
        self.find_origin(|_, origins| mark.wrapping_sub(origins.first_mark) as usize)
    }

    fn find_origin(&self, offset: impl Fn(&Code, &Origins) -> usize) -> Option<(Gc<Proto>, &Origin)> {
        self.valid_code().find_map(|code| {
            let origins = code.origins.as_ref()?;
            Some((code.proto, origins.at(offset(code, origins))?))
        })
    }
}
