//! Machine code as text.

use std::fmt::Write;

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::InstDecoder;

/// One line for each instruction, with its offset.
pub fn disassemble(code: &[u8]) -> String {
    let (decoder, mut text, mut offset) = (InstDecoder::default(), String::new(), 0);
    while let Ok(instruction) = decoder.decode_slice(&code[offset..]) {
        writeln!(text, "{offset:6x}  {instruction}").expect("a string takes any text");
        offset += instruction.len().to_const() as usize;
    }
    text
}
