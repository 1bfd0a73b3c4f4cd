//! Text whose lines end in CRLF, as C's text mode reads and writes it on Windows.

use std::ops::Range;

/// Puts a CR before each LF.
pub fn expand(bytes: &[u8]) -> Vec<u8> {
    bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}

/// Takes the first line from a range of `buffer`, with an LF in place of its CRLF. Nothing moves, so positions stay those of the
/// file. A CR at the very end is left, since an LF may follow it.
pub fn take_line(buffer: &mut [u8], raw: &mut Range<usize>) -> Range<usize> {
    let (start, bytes) = (raw.start, &mut buffer[raw.clone()]);
    let line_end = memchr::memchr_iter(b'\r', bytes).find(|&at| bytes.get(at + 1).is_none_or(|&next| next == b'\n'));
    let (length, taken) = match line_end {
        Some(at) if at + 1 < bytes.len() => {
            bytes[at] = b'\n';
            (at + 1, at + 2)
        }
        Some(at) => (at, at),
        None => (bytes.len(), bytes.len()),
    };
    raw.start += taken;
    start..start + length
}
