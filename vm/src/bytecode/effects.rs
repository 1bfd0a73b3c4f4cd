//! Which registers each instruction reads and writes, and where control goes after it.

use std::ops::Range;

use super::{CALL_HEADER, Capture, Instruction, OPEN, Opcode, Operand, Prototype, Register, RegisterSet};

impl Instruction {
    /// The meaning and the value of each of `a`, `b`, `c` and `x`.
    pub fn operands(&self) -> impl Iterator<Item = (Operand, u32)> + use<> {
        self.opcode.operands().into_iter().zip([self.a.into(), self.b.into(), self.c.into(), self.x])
    }

    /// The instruction that it may jump to.
    pub fn target(&self) -> Option<usize> {
        (self.opcode.operands()[3] == Operand::Target).then_some(self.x as usize)
    }

    /// Whether the next instruction may run after it.
    pub fn falls_through(&self) -> bool {
        !matches!(self.opcode, Opcode::Jump | Opcode::JumpBack | Opcode::Return)
    }

    /// Whether it leaves an [`OPEN`] count of results.
    pub fn produces_open(&self) -> bool {
        self.opcode == Opcode::TailCall || matches!(self.opcode, Opcode::Call | Opcode::Vararg) && self.c == OPEN
    }

    /// Whether it takes an [`OPEN`] count of operands.
    pub fn consumes_open(&self) -> bool {
        match self.opcode {
            Opcode::Call | Opcode::TailCall | Opcode::Return => self.b == OPEN,
            Opcode::InitList => self.c == OPEN,
            _ => false,
        }
    }

    /// The registers that hold its results, if it falls through, or if it is a `ForLoop` that jumps.
    pub(super) fn results(&self) -> impl Iterator<Item = Register> + use<> {
        let Self { opcode, a, b, c, .. } = *self;
        let range = match opcode {
            _ if self.produces_open() => 0..0,
            Opcode::LoadNil => a..a + b,
            Opcode::Call | Opcode::Vararg => a..a + c,
            Opcode::ForPrep | Opcode::ForLoop => a..a + 4,
            Opcode::ForIn => a + 4..a + 4 + c,
            Opcode::Method => a..a + 1,
            _ if matches!(opcode.operands()[0], Operand::Out | Operand::InOut) => a..a + 1,
            _ => 0..0,
        };
        range.chain(matches!(opcode, Opcode::Method | Opcode::ForIn).then(|| a + 2))
    }

    /// The lowest register of those that it may overwrite without limit.
    pub(super) fn destroys_from(&self) -> Option<Register> {
        match self.opcode {
            Opcode::Call | Opcode::TailCall => Some(self.a),
            Opcode::Vararg if self.c == OPEN => Some(self.a),
            Opcode::ForIn => Some(self.a + 4),
            _ => None,
        }
    }
}

impl Prototype {
    /// The registers that instruction `pc` reads. Of [`OPEN`] operands, only the fixed ones count.
    pub fn reads(&self, pc: usize) -> RegisterSet {
        let Instruction { opcode, a, b, c, x } = self.code[pc];
        let mut set = RegisterSet::default();
        for (operand, register) in opcode.operands().into_iter().zip([a, b, c]) {
            if matches!(operand, Operand::In | Operand::InOut) {
                set.insert(register);
            }
        }
        match opcode {
            Opcode::InitList | Opcode::Concat => set.insert_range(self.operand_range(pc, b, c)),
            Opcode::ForPrep | Opcode::ForLoop | Opcode::ForIn => set.insert_range(a..a + 3),
            Opcode::ForInPrep => set.insert_range(a..a + 4),
            Opcode::Return => set.insert_range(self.operand_range(pc, a, b)),
            Opcode::Call | Opcode::TailCall => {
                set.insert(a);
                set.insert_range(self.operand_range(pc, a + CALL_HEADER, b));
            }
            Opcode::Closure => {
                for upvalue in &self.children[x as usize].upvalues {
                    if let Capture::Local(register) = upvalue.capture {
                        set.insert(register);
                    }
                }
            }
            _ => {}
        }
        set
    }

    /// The registers that instruction `pc` may write, including all those that a call destroys.
    pub fn writes(&self, pc: usize) -> RegisterSet {
        let instruction = &self.code[pc];
        let destroyed = instruction.destroys_from().unwrap_or(self.frame_size)..self.frame_size;
        instruction.results().chain(destroyed).collect()
    }

    fn operand_range(&self, pc: usize, first: Register, count: u16) -> Range<Register> {
        if count == OPEN { first..self.code[pc - 1].a } else { first..first + count }
    }
}
