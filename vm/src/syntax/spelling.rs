//! The bytes of a name or a string literal, which a tree shares with the functions that are compiled from it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use triomphe::ThinArc;

/// Shared bytes. It is one word wide, since a program has one for each of its constants and variables.
#[derive(Clone, PartialEq, Eq)]
pub struct Spelling(ThinArc<(), u8>);

impl Deref for Spelling {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.slice
    }
}

impl AsRef<[u8]> for Spelling {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Spelling {
    fn from(bytes: &[u8]) -> Self {
        Self(ThinArc::from_header_and_slice((), bytes))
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
