//! What surrounds a chunk's payload: Lua's header, our marker, the format's version, a length and a checksum.

use std::borrow::Cow;
use std::fmt;

use crate::version::LuaVersion;

pub(super) const SIGNATURE: &[u8] = b"\x1bLua";
const MARKER: &[u8] = b"Perilune";
const NEWEST_FORMAT: u8 = 2;

/// What follows the signature under one version of Lua.
struct Header {
    lua_version: &'static [u8],
    /// The official format, bytes that a text conversion would change, and the sizes of an instruction and of numbers.
    layout: &'static [u8],
    sample_integer: &'static [u8],
    sample_float: &'static [u8],
    /// Ours. Each is the oldest that can hold the version's syntax.
    format: u8,
}

impl Header {
    fn of(version: LuaVersion) -> Self {
        match version {
            LuaVersion::Lua54 => Self {
                lua_version: b"\x54",
                layout: b"\0\x19\x93\r\n\x1a\n\x04\x08\x08",
                sample_integer: const { &0x5678_i64.to_le_bytes() },
                sample_float: const { &370.5_f64.to_le_bytes() },
                format: 1,
            },
            // Each sample follows its size, and there are two more: an `int` and an instruction.
            LuaVersion::Lua55 => Self {
                lua_version: b"\x55",
                layout: b"\0\x19\x93\r\n\x1a\n\x04\x88\xa9\xff\xff\x04\x78\x56\x34\x12\x08",
                sample_integer: b"\x88\xa9\xff\xff\xff\xff\xff\xff\x08",
                sample_float: const { &(-370.5_f64).to_le_bytes() },
                format: 2,
            },
        }
    }
}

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
                write!(out, "newer format {version}; this release reads up to format {NEWEST_FORMAT}")
            }
            Self::Truncated => write!(out, "truncated chunk"),
            Self::TooLarge => write!(out, "chunk is too large; the limit is 1 GiB"),
            Self::Damaged(detail) => write!(out, "damaged chunk: {detail}"),
        }
    }
}

pub(super) fn seal(payload: &[u8], version: LuaVersion) -> Vec<u8> {
    let length = (payload.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(payload).to_le_bytes();
    let Header { lua_version, layout, sample_integer, sample_float, format } = Header::of(version);
    [SIGNATURE, lua_version, layout, sample_integer, sample_float, MARKER, &[format], &length, &checksum, payload]
        .concat()
}

/// Gives the payload of a chunk whose envelope is intact.
pub(super) fn open(mut rest: &[u8], version: LuaVersion) -> Result<&[u8], Flaw> {
    let header = Header::of(version);
    let fixed_parts = [
        (SIGNATURE, Flaw::NotAChunk),
        (header.lua_version, Flaw::OtherLuaVersion),
        (header.layout, damaged("bad header")),
        (header.sample_integer, damaged("integer format mismatch")),
        (header.sample_float, damaged("float format mismatch")),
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
        [format] if format == header.format => {}
        [..=NEWEST_FORMAT] => return Err(damaged("bad format version")),
        [format] => return Err(Flaw::NewerFormat(format)),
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
