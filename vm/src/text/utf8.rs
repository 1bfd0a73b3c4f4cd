//! UTF-8 as first defined: up to six bytes and 31 bits. Strict decoding accepts only Unicode's scalar values.

/// The greatest code that can be encoded.
pub const MAX_CODE: u32 = 0x7fff_ffff;

/// The least code that needs each number of continuation bytes.
const LEAST_CODE: [u32; 6] = [0, 0x80, 0x800, 0x1_0000, 0x20_0000, 0x400_0000];

/// Whether `byte` continues a sequence.
#[inline]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Appends `code`, which is at most [`MAX_CODE`].
pub fn encode(out: &mut Vec<u8>, code: u32) {
    if code < 0x80 {
        return out.push(code as u8);
    }
    let continuations = LEAST_CODE[1..].iter().filter(|&&least| code >= least).count();
    out.push(!(0x7f >> continuations) | (code >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|place| 0x80 | (code >> (6 * place)) as u8 & 0x3f));
}

/// The code that starts `bytes` and its length, unless it is malformed or overlong.
#[inline]
pub fn decode(bytes: &[u8], strict: bool) -> Option<(u32, usize)> {
    let &first = bytes.first()?;
    let length = match first.leading_ones() as usize {
        0 => return Some((u32::from(first), 1)),
        length @ 2..=6 => length,
        _ => return None,
    };
    let code = bytes.get(1..length)?.iter().try_fold(u32::from(first & 0x7f >> length), |code, &byte| {
        is_continuation(byte).then_some(code << 6 | u32::from(byte & 0x3f))
    })?;
    (code >= LEAST_CODE[length - 1] && (!strict || char::from_u32(code).is_some())).then_some((code, length))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::random::Xoshiro256;

    #[test]
    fn codes_round_trip_and_agree_with_unicode() {
        let mut random = Xoshiro256::new(3, 4);
        for _ in 0..20_000 {
            let code = random.up_to(u64::from(MAX_CODE)) as u32 >> random.up_to(30);
            let mut bytes = Vec::new();
            encode(&mut bytes, code);
            assert_eq!(decode(&bytes, false), Some((code, bytes.len())));
            assert_eq!(decode(&bytes[..bytes.len() - 1], false), None);
            assert_eq!(decode(&bytes, true).is_some(), str::from_utf8(&bytes).is_ok());
            assert_eq!(str::from_utf8(&bytes).ok().and_then(|text| text.chars().next()), char::from_u32(code));
        }
    }

    #[test]
    fn overlong_sequences_are_refused() {
        for bytes in
            [&b"\xc0\x80"[..], b"\xc1\xbf", b"\xe0\x9f\xbf", b"\xf0\x8f\xbf\xbf", b"\xfe\x80\x80\x80\x80\x80\x80"]
        {
            assert_eq!(decode(bytes, false), None);
        }
    }
}
