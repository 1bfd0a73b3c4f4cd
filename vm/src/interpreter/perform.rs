//! Instructions performed for compiled code, which falls back on this where it has no fast path.

use crate::Context;
use crate::bytecode::Opcode;
use crate::number::ArithOp;
use crate::object::{Op, Pending, Slot, Value};
use crate::stack::Frame;

impl Opcode {
    /// The operator of an arithmetic or bitwise instruction.
    #[inline]
    pub fn operator(self) -> Option<ArithOp> {
        Some(match self {
            Self::Add | Self::AddK => ArithOp::Add,
            Self::Sub | Self::SubK => ArithOp::Sub,
            Self::Mul | Self::MulK => ArithOp::Mul,
            Self::Mod | Self::ModK => ArithOp::Mod,
            Self::Pow | Self::PowK => ArithOp::Pow,
            Self::Div | Self::DivK => ArithOp::Div,
            Self::FloorDiv | Self::FloorDivK => ArithOp::FloorDiv,
            Self::BitAnd | Self::BitAndK => ArithOp::BitAnd,
            Self::BitOr | Self::BitOrK => ArithOp::BitOr,
            Self::BitXor | Self::BitXorK => ArithOp::BitXor,
            Self::Shl | Self::ShlK => ArithOp::Shl,
            Self::Shr | Self::ShrK => ArithOp::Shr,
            Self::Neg => ArithOp::Neg,
            Self::BitNot => ArithOp::BitNot,
            _ => return None,
        })
    }
}

impl Context {
    /// Performs `op` for the top frame, which is compiled and waits in it. The operands lie above that frame, in the
    /// source's order, and the frame keeps them alive. It may collect, and call script code.
    ///
    /// | Instruction | Operands | Result |
    /// |---|---|---|
    /// | a load | the object, and a computed key | the value |
    /// | a store | the object or cell, a computed key, the value, the source of a copy | |
    /// | `InitList` | the table, the items | |
    /// | a comparison | left, right | whether it holds |
    /// | `ForPrep` | start, limit, step | the three prepared, or nothing |
    /// | `Closure` | the prototype, the cells | the closure |
    /// | `MarkClose`, `ForInPrep` | the prototype, the variable's position, its value | |
    /// | `TailCall` | what is no function, the arguments | the function that `__call` leads to, its arguments |
    /// | `Close`, `Return` | the lowest position, the results | the results |
    ///
    /// # Safety
    /// The top frame and the operands are as described, and `op` is an instruction of that frame.
    #[inline]
    pub unsafe fn perform(&mut self, op: &Op, operands: &[Slot]) -> Result<Value, Pending> {
        use Opcode::*;
        let operand = |index: usize| operands[index].get();
        let nothing = |()| Value::NIL;
        let result = match op.opcode() {
            GetGlobal | GetField | Method => self.get_field(op, operand(0))?,
            GetItem | GetIndex => self.get_computed(op, operand(0), operand(1))?,
            SetGlobal | SetField | InitField => self.set_field(op, operand(0), operand(1)).map(nothing)?,
            SetItem | SetIndex => {
                let is_named = operands.get(3).is_some_and(|source| super::access::is_record(source.get()));
                self.set_computed(op, operand(0), operand(1), operand(2), is_named).map(nothing)?
            }
            InitList => self.init_list(operand(0), op.x.get() as usize, &operands[1..]).map(nothing)?,
            SetCell | SetUpvalue => {
                self.objects.set_cell(operand(0).as_cell().expect("a cell"), operand(1));
                Value::NIL
            }
            Len => self.length(operand(0))?,
            Concat => self.concat(operands)?,
            Eq | EqK => self.equals(operand(0), operand(1))?.into(),
            Lt | LtK | GtK => self.less_than(operand(0), operand(1))?.into(),
            Le | LeK | GeK => self.less_equal(operand(0), operand(1))?.into(),
            ForPrep => {
                let prepared = self.prepare_loop(operand(0), operand(1), operand(2))?;
                operands.iter().zip(prepared.into_iter().flatten()).for_each(|(slot, value)| slot.set(value));
                return Ok(self.stack.returning(if prepared.is_some() { operands } else { &[] }).0);
            }
            Closure => {
                let proto = operand(0).as_proto().expect("a prototype");
                self.objects.new_closure(proto, |index| operand(index + 1).as_cell().expect("a cell")).into()
            }
            MarkClose | ForInPrep => {
                let proto = operand(0).as_proto().expect("a prototype");
                self.mark_closing(proto, operand(1).bits() as u32, operand(2)).map(nothing)?
            }
            TailCall => return self.resolve_tail_callee(operands),
            Close | Return => return Ok(self.close_from(operand(0).bits() as u32, &operands[1..])?.0),
            opcode => {
                let operator = opcode.operator().expect("the other instructions need no help");
                self.arithmetic(operator, operand(0), operand(1))?
            }
        };
        self.finish_operation(result)
    }

    fn resolve_tail_callee(&mut self, operands: &[Slot]) -> Result<Value, Pending> {
        // The operands move down by one, to lie as a call does.
        let frame = Frame::for_callee(operands.as_ptr().wrapping_sub(2));
        frame.function_slot().set(operands[0].get());
        operands.windows(2).for_each(|pair| pair[0].set(pair[1].get()));
        let (frame, count) = self.resolve_callable(frame, operands.len() - 1)?;
        let shifted = Frame::for_callee(frame.base().wrapping_sub(3));
        let results = shifted.slots(0, count + 1);
        results[0].set(frame.function());
        Ok(self.stack.returning(results).0)
    }
}
