//! Searching for plain text.

use super::set::ByteSet;
use crate::packed::equal_bytes;

/// Setting up a vectorised search costs about as much as looking at so many places a word at a time.
const NEAR: usize = 128;
/// Setting up a substring search costs about as much as trying so many occurrences of the first byte.
const DIRECT_TRIES: usize = 8;
const WORD: usize = size_of::<u64>();

/// Whether `pattern` matches only itself, so that a substring search can stand in for it.
pub fn is_plain(pattern: &[u8]) -> bool {
    const SPECIAL: ByteSet = ByteSet::of(b"^$*+?.([%-");
    !pattern.iter().any(|&byte| SPECIAL.contains(byte))
}

/// The offset of the first occurrence of `needle`.
#[inline]
pub fn find_plain(subject: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(0),
        [byte] => memchr::memchr(byte, subject),
        _ => {
            let places = subject.len().checked_sub(needle.len())? + 1;
            match find_near(subject, needle, places.min(NEAR)) {
                None if places > NEAR => Some(NEAR + find_far(&subject[NEAR..], needle)?),
                found => found,
            }
        }
    }
}

/// Tries the first `places`, at each of which the needle fits. It compares only where the first and last bytes agree.
#[inline]
fn find_near(subject: &[u8], needle: &[u8], places: usize) -> Option<usize> {
    let last = needle.len() - 1;
    let is_at = |&place: &usize| subject[place] == needle[0] && subject[place..].starts_with(needle);
    let Some(last_start) = places.checked_sub(WORD) else { return (0..places).find(is_at) };
    let word_at = |offset: usize| u64::from_le_bytes(*subject[offset..].first_chunk().expect("the needle fits here"));
    for start in (0..places).step_by(WORD).map(|start| start.min(last_start)) {
        let mut candidates = equal_bytes(word_at(start), needle[0]) & equal_bytes(word_at(start + last), needle[last]);
        while candidates != 0 {
            let place = start + candidates.trailing_zeros() as usize / 8;
            if last == 1 || is_at(&place) {
                return Some(place);
            }
            candidates &= candidates - 1;
        }
    }
    None
}

fn find_far(subject: &[u8], needle: &[u8]) -> Option<usize> {
    let mut from = 0;
    for _ in 0..DIRECT_TRIES {
        from += memchr::memchr(needle[0], &subject[from..])?;
        if subject[from..].starts_with(needle) {
            return Some(from);
        }
        from += 1;
    }
    Some(from + memchr::memmem::find(&subject[from..], needle)?)
}
