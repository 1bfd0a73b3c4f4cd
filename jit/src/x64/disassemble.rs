//! Machine code as text.

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::InstDecoder;

pub fn disassemble(code: &[u8]) -> Option<(String, usize)> {
    let instruction = InstDecoder::default().decode_slice(code).ok()?;
    Some((instruction.to_string(), instruction.len().to_const() as usize))
}
