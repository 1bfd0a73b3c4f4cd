//! The bytes of a name or a string literal, which a tree shares with the functions that are compiled from it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use triomphe::ThinArc;

/// The most bytes that fit in place, beside their count and the tag.
const MAX_INLINE: usize = 14;

/// Bytes that are cheap to clone. Most are short and lie in place. The clones of a longer one have the same address.
#[derive(Clone, PartialEq, Eq)]
pub struct Spelling(Storage);

#[derive(Clone, PartialEq, Eq)]
enum Storage {
    /// Padded with zeros.
    Inline {
        length: u8,
        bytes: [u8; MAX_INLINE],
    },
    Shared(ThinArc<(), u8>),
}

impl Deref for Spelling {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline { length, bytes } => &bytes[..usize::from(*length)],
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
        Self(Storage::Inline { length: text.len() as u8, bytes })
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
