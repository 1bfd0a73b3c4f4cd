//! The bytes of a name or a string literal, which a tree shares with the functions that are compiled from it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use triomphe::ThinArc;

/// The most bytes that fit in place, beside their count.
const MAX_INLINE: usize = 15;

/// Bytes that are cheap to clone. Most are short and lie in place. The clones of a longer one have the same address.
#[derive(Clone, PartialEq, Eq)]
pub struct Spelling(Storage);

#[derive(Clone, PartialEq, Eq)]
enum Storage {
    Inline(Inline),
    Shared(ThinArc<(), u8>),
}

/// It fills all of a [`Spelling`], so that a clone is one move.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
struct Inline {
    /// Padded with zeros.
    bytes: [u8; MAX_INLINE],
    length: Length,
}

/// A number up to [`MAX_INLINE`]. Its byte's other values tell the variants of the enums around it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
enum Length { L0, L1, L2, L3, L4, L5, L6, L7, L8, L9, L10, L11, L12, L13, L14, L15 }

const LENGTHS: [Length; MAX_INLINE + 1] = {
    use Length::*;
    [L0, L1, L2, L3, L4, L5, L6, L7, L8, L9, L10, L11, L12, L13, L14, L15]
};

impl Deref for Spelling {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(Inline { bytes, length }) => &bytes[..*length as usize],
            Storage::Shared(shared) => &shared.slice,
        }
    }
}

impl AsRef<[u8]> for Spelling {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Spelling {
    #[inline]
    fn from(text: &[u8]) -> Self {
        if text.len() > MAX_INLINE {
            return Self(Storage::Shared(ThinArc::from_header_and_slice((), text)));
        }
        let mut bytes = [0; MAX_INLINE];
        bytes[..text.len()].copy_from_slice(text);
        Self(Storage::Inline(Inline { bytes, length: LENGTHS[text.len()] }))
    }
}

impl Default for Spelling {
    fn default() -> Self {
        Self::from(&[][..])
    }
}

impl Hash for Spelling {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Spelling {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "\"{}\"", self.escape_ascii())
    }
}
