//! Machine code as text.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::assembler::INSTRUCTION;

pub fn disassemble(code: &[u8]) -> Option<(String, usize)> {
    let instruction = InstDecoder::default().decode(&mut U8Reader::new(code)).ok()?;
    Some((instruction.to_string(), INSTRUCTION))
}
