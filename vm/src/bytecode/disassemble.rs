//! Bytecode as text, for people and for tests. The operand table decides how each field is shown.

use std::fmt;

use super::{Capture, Constant, OPEN, Operand, Prototype};

/// Lists a function and all those inside it. Each row has an instruction's index, its line, its opcode and its operands.
pub fn disassemble(prototype: &Prototype) -> String {
    prototype.with_descendants().map(|function| Listing(function).to_string()).collect::<Vec<_>>().join("\n")
}

struct Listing<'a>(&'a Prototype);

impl fmt::Display for Listing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prototype = self.0;
        let Prototype { first_line, last_line, parameters, frame_size, .. } = prototype;
        let dots = if prototype.is_vararg { "+" } else { "" };
        writeln!(out, "function {first_line}-{last_line}: {parameters}{dots} parameters, {frame_size} registers")?;
        for (index, upvalue) in prototype.upvalues.iter().enumerate() {
            let name = upvalue.name.as_deref().unwrap_or(b"?").escape_ascii();
            match upvalue.capture {
                Capture::Local(register) => writeln!(out, "  upvalue u{index} {name} from r{register}")?,
                Capture::Upvalue(outer) => writeln!(out, "  upvalue u{index} {name} from u{outer}")?,
            }
        }
        for local in &prototype.locals {
            let name = local.name.as_deref().unwrap_or(b"?").escape_ascii();
            writeln!(out, "  local r{} {name} in {}..{}", local.register, local.start, local.end)?;
        }
        for pc in 0..prototype.code.len() {
            let line = prototype.lines.get(pc).filter(|&line| line != 0).map_or("-".into(), |line| line.to_string());
            writeln!(out, "{pc:>5} [{line}] {}", Row(prototype, pc))?;
        }
        Ok(())
    }
}

impl Prototype {
    /// Instruction `pc` as text, such as `AddK r1 r0 0 10`.
    pub fn display_instruction(&self, pc: usize) -> impl fmt::Display {
        Row(self, pc)
    }
}

struct Row<'a>(&'a Prototype, usize);

impl fmt::Display for Row<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instruction = self.0.code[self.1];
        write!(out, "{:?}", instruction.opcode)?;
        for (operand, value) in instruction.operands() {
            match operand {
                Operand::Unused => Ok(()),
                Operand::In | Operand::Out | Operand::InOut | Operand::Base => write!(out, " r{value}"),
                Operand::Count if value == u32::from(OPEN) => write!(out, " open"),
                Operand::Count | Operand::Flag | Operand::Integer => write!(out, " {value}"),
                Operand::Upvalue => write!(out, " u{value}"),
                Operand::Child => write!(out, " f{value}"),
                Operand::Target => write!(out, " ->{value}"),
                Operand::Constant => match self.0.constants.get(value as usize) {
                    Some(Constant::Nil) => write!(out, " nil"),
                    Some(Constant::Boolean(boolean)) => write!(out, " {boolean}"),
                    Some(Constant::Integer(integer)) => write!(out, " {integer}"),
                    Some(Constant::Routine(routine)) => write!(out, " {routine:?}"),
                    Some(Constant::Float(float)) => write!(out, " {float:?}"),
                    Some(Constant::String(string)) => write!(out, " \"{}\"", string.escape_ascii()),
                    None => write!(out, " k{value}"),
                },
            }?;
        }
        Ok(())
    }
}
