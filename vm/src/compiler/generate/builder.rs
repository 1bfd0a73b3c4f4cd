//! One function's code under construction: its instructions, jumps, registers and locals.

use std::sync::Arc;

use crate::bytecode::{Instruction, LocalVariable, MAX_FRAME_SIZE, Opcode, Operand, Prototype, Register};
use crate::compiler::{Checked, Fault};
use crate::syntax::Offset;

/// Lua's limit, which call headers do not count towards.
const MAX_REGISTERS: usize = 255;

/// The line of an instruction that raises no line event.
pub(super) const SILENT: u32 = 0;

/// Forward jumps that wait for a target. Each holds the place of the one before it in its `x`.
#[derive(Default)]
pub(super) struct Jumps(Option<u32>);

impl Jumps {
    const END: u32 = u32::MAX;

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

/// The order of the fields keeps `free` off a multiple of four, where it would be loaded more widely than it is stored, and so
/// stall the processor.
#[derive(Default)]
#[repr(C)]
pub(super) struct Builder {
    pub code: Vec<Instruction>,
    pub lines: Vec<u32>,
    pub children: Vec<Arc<Prototype>>,
    pub locals: Vec<LocalVariable>,
    pub frame_size: u16,
    /// The lowest register that is not in use. Registers are taken and given back like a stack.
    pub free: Register,
    /// How many of the registers in use are call headers.
    pub headers: usize,
    /// The line of the instructions being emitted.
    pub line: u32,
    /// The token to blame if registers run out.
    pub offset: Offset,
    latest_target: u32,
}

pub(super) fn instruction(opcode: Opcode, a: u16, b: u16, c: u16, x: u32) -> Instruction {
    Instruction { opcode, a, b, c, x }
}

impl Builder {
    /// Readies it for another function. Its buffers keep their room.
    pub fn reset(&mut self) {
        self.code.clear();
        self.lines.clear();
        (self.frame_size, self.free, self.headers, self.line, self.offset, self.latest_target) = Default::default();
    }

    /// Whether it holds nothing that [`Builder::reset`] would leave.
    pub fn is_empty(&self) -> bool {
        self.children.is_empty() && self.locals.is_empty()
    }

    pub fn pc(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn emit(&mut self, opcode: Opcode, a: u16, b: u16, c: u16, x: u32) {
        self.emit_on(self.line, instruction(opcode, a, b, c, x));
    }

    pub fn emit_on(&mut self, line: u32, instruction: Instruction) {
        self.code.push(instruction);
        self.lines.push(line);
    }

    pub fn load_nil(&mut self, first: Register, count: u16) {
        let is_target = self.latest_target == self.pc();
        match self.code.last_mut() {
            Some(last) if !is_target && last.opcode == Opcode::LoadNil && last.a + last.b == first => last.b += count,
            _ => self.emit(Opcode::LoadNil, first, count, 0, 0),
        }
    }

    /// Marks the next instruction as the target of a jump.
    pub fn target(&mut self) -> u32 {
        self.latest_target = self.pc();
        self.latest_target
    }

    pub fn jump(&mut self, jumps: &mut Jumps) {
        self.jump_with(self.line, instruction(Opcode::Jump, 0, 0, 0, 0), jumps);
    }

    pub fn test(&mut self, register: Register, when: bool, jumps: &mut Jumps) {
        self.jump_with(self.line, instruction(Opcode::Test, register, 0, when.into(), 0), jumps);
    }

    pub fn jump_with(&mut self, line: u32, jump: Instruction, jumps: &mut Jumps) {
        let x = jumps.0.replace(self.pc()).unwrap_or(Jumps::END);
        self.emit_on(line, Instruction { x, ..jump });
    }

    /// Points `jumps` at the next instruction.
    pub fn land(&mut self, jumps: Jumps) {
        let Some(mut jump) = jumps.0 else { return };
        let target = self.target();
        while jump != Jumps::END {
            jump = std::mem::replace(&mut self.code[jump as usize].x, target);
        }
    }

    /// Sends each jump that lands on a `Jump` straight on. Going backwards, one step is always enough.
    pub fn thread_jumps(&mut self) {
        for pc in (0..self.code.len()).rev() {
            let Instruction { opcode, x, .. } = self.code[pc];
            if opcode.operands()[3] == Operand::Target
                && !matches!(opcode, Opcode::JumpBack | Opcode::ForPrep | Opcode::ForLoop | Opcode::ForIn)
                && self.code[x as usize].opcode == Opcode::Jump
            {
                self.code[pc].x = self.code[x as usize].x;
            }
        }
    }

    /// Takes `count` registers, and gives the first.
    pub fn reserve(&mut self, count: usize) -> Checked<Register> {
        let end = usize::from(self.free) + count;
        if end >= MAX_REGISTERS + self.headers || end > MAX_FRAME_SIZE {
            return Err(Fault::limit("function or expression needs too many registers".into(), self.offset));
        }
        if end > self.frame_size.into() {
            self.frame_size = end as u16;
        }
        Ok(std::mem::replace(&mut self.free, end as Register))
    }

    pub fn reserve_header(&mut self) -> Checked {
        self.headers += 1;
        self.reserve(1).map(drop)
    }
}
