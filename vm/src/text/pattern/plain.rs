//! Searching for plain text.

use super::set::ByteSet;

/// Setting up a substring search costs about as much as trying so many occurrences of the first byte.
const DIRECT_TRIES: usize = 8;

/// Whether `pattern` matches only itself, so that a substring search can stand in for it.
pub fn is_plain(pattern: &[u8]) -> bool {
    const SPECIAL: ByteSet = ByteSet::of(b"^$*+?.([%-");
    !pattern.iter().any(|&byte| SPECIAL.contains(byte))
}

/// The offset of the first occurrence of `needle`.
#[inline]
pub fn find_plain(subject: &[u8], needle: &[u8]) -> Option<usize> {
    let [first, .., last] = *needle else {
        return needle.first().map_or(Some(0), |&byte| memchr::memchr(byte, subject));
    };
    let starts = &subject[..subject.len().checked_sub(needle.len() - 1)?];
    let mut from = 0;
    for _ in 0..DIRECT_TRIES {
        from += memchr::memchr(first, &starts[from..])?;
        // The last byte settles most tries without a call.
        if subject[from + needle.len() - 1] == last && subject[from..].starts_with(needle) {
            return Some(from);
        }
        from += 1;
    }
    Some(from + memchr::memmem::find(&subject[from..], needle)?)
}
