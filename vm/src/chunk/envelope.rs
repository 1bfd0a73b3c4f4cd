//! What surrounds a chunk's payload: Lua 5.4's header, our marker, the format's version, a length and a checksum.

use std::borrow::Cow;
use std::fmt;

pub(super) const SIGNATURE: &[u8] = b"\x1bLua";
const LUA_VERSION: &[u8] = b"\x54";
/// The official format, bytes that a text conversion would change, and the sizes of an instruction and of numbers.
const LAYOUT: &[u8] = b"\0\x19\x93\r\n\x1a\n\x04\x08\x08";
const SAMPLE_INTEGER: &[u8] = &0x5678_i64.to_le_bytes();
const SAMPLE_FLOAT: &[u8] = &370.5_f64.to_le_bytes();
const MARKER: &[u8] = b"Perilune";
const FORMAT_VERSION: u8 = 1;

/// Keeps the indices of a tree's nodes within 32 bits.
const MAX_PAYLOAD_SIZE: u64 = 1 << 30;

/// Why a chunk is refused.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    NotAChunk,
    OtherLuaVersion,
    FromPucLua,
    NewerFormat(u8),
    Truncated,
    TooLarge,
    Damaged(Cow<'static, str>),
}

pub(super) fn damaged(detail: &'static str) -> Flaw {
    Flaw::Damaged(detail.into())
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAChunk => write!(out, "not a binary chunk"),
            Self::OtherLuaVersion => write!(out, "version mismatch: made by another version of Lua; load its source"),
            Self::FromPucLua => write!(out, "made by PUC Lua; load its source"),
            Self::NewerFormat(version) => {
                write!(out, "newer format {version}; this release reads up to format {FORMAT_VERSION}")
            }
            Self::Truncated => write!(out, "truncated chunk"),
            Self::TooLarge => write!(out, "chunk is too large; the limit is 1 GiB"),
            Self::Damaged(detail) => write!(out, "damaged chunk: {detail}"),
        }
    }
}

pub(super) fn seal(payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(payload).to_le_bytes();
    let version = [FORMAT_VERSION];
    [SIGNATURE, LUA_VERSION, LAYOUT, SAMPLE_INTEGER, SAMPLE_FLOAT, MARKER, &version, &length, &checksum, payload]
        .concat()
}

/// Gives the payload of a chunk whose envelope is intact.
pub(super) fn open(mut rest: &[u8]) -> Result<&[u8], Flaw> {
    let fixed_parts = [
        (SIGNATURE, Flaw::NotAChunk),
        (LUA_VERSION, Flaw::OtherLuaVersion),
        (LAYOUT, damaged("bad header")),
        (SAMPLE_INTEGER, damaged("integer format mismatch")),
        (SAMPLE_FLOAT, damaged("float format mismatch")),
        (&MARKER[..1], Flaw::FromPucLua),
        (&MARKER[1..], damaged("bad marker")),
    ];
    for (expected, flaw) in fixed_parts {
        let Some(after) = rest.strip_prefix(expected) else {
            return Err(if expected.starts_with(rest) { Flaw::Truncated } else { flaw });
        };
        rest = after;
    }
    match take(&mut rest)? {
        [FORMAT_VERSION] => {}
        [0] => return Err(damaged("bad format version")),
        [version] => return Err(Flaw::NewerFormat(version)),
    }
    let length = u64::from_le_bytes(take(&mut rest)?);
    let checksum = u32::from_le_bytes(take(&mut rest)?);
    match rest.len() as u64 {
        found if found < length => Err(Flaw::Truncated),
        found if found > length => Err(damaged("bytes after its end")),
        found if found > MAX_PAYLOAD_SIZE => Err(Flaw::TooLarge),
        _ if crc32fast::hash(rest) != checksum => Err(damaged("checksum mismatch")),
        _ => Ok(rest),
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Flaw> {
    let (bytes, after) = rest.split_first_chunk().ok_or(Flaw::Truncated)?;
    *rest = after;
    Ok(*bytes)
}
