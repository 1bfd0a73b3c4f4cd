//! What each instruction does, up to its slow path.
//!
//! A handler is written once, and runs in two ways. As a **leaf** it stops at the first thing that needs a call, and then runs again
//! **in full**. So it has no effect that it could not repeat before it has passed every point that can stop a leaf.

mod calls;
mod fields;
mod items;
mod loops;
mod operators;
mod variables;

use super::machine::{Flow, Machine, Step};
use crate::bytecode::{OPEN, Opcode};
use crate::heap::Gc;
use crate::number::ArithOp;
use crate::object::{Slot, Table, Tag, Value};
use crate::stack::Frame;
use operators::Order;
use operators::Source::{A, B, C, Constant, Integer};

const SLOT: u16 = size_of::<Slot>() as u16;

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn execute(&mut self, opcode: Opcode) -> Step {
        let op = self.op;
        match opcode {
            Opcode::Move => self.give(self.b()),
            Opcode::LoadNil => {
                fill_missing(self.frame.registers(op.a, op.b), 0, op.b);
                Ok(Flow::Next)
            }
            Opcode::LoadConst => self.give(self.constant()),

            Opcode::NewCell => self.new_cell(),
            Opcode::GetCell => self.load(self.cell(op.b).get()),
            Opcode::SetCell => self.set_cell(self.cell(op.a), self.b()),
            Opcode::GetUpvalue => self.load(self.upvalue(op.b).get()),
            Opcode::SetUpvalue => self.set_cell(self.upvalue(op.b), self.a()),

            Opcode::GetGlobal => self.get_global(),
            Opcode::SetGlobal => self.set_global(),
            Opcode::GetField => self.get_field(),
            Opcode::SetField => self.set_field(false),
            Opcode::GetItem => self.get_index(i64::from(op.x.get()).into()),
            Opcode::SetItem => self.set_index(i64::from(op.x.get()).into()),
            Opcode::GetIndex => self.get_index(self.c()),
            Opcode::SetIndex => self.set_index(self.c()),
            Opcode::Method => self.method(),

            Opcode::NewTable => self.new_table(),
            Opcode::InitField => self.set_field(true),
            Opcode::InitList => self.init_list(),

            Opcode::Add => self.arithmetic(ArithOp::Add, C, false),
            Opcode::Sub => self.arithmetic(ArithOp::Sub, C, false),
            Opcode::Mul => self.arithmetic(ArithOp::Mul, C, false),
            Opcode::Mod => self.arithmetic(ArithOp::Mod, C, false),
            Opcode::Pow => self.arithmetic(ArithOp::Pow, C, false),
            Opcode::Div => self.arithmetic(ArithOp::Div, C, false),
            Opcode::FloorDiv => self.arithmetic(ArithOp::FloorDiv, C, false),
            Opcode::BitAnd => self.arithmetic(ArithOp::BitAnd, C, false),
            Opcode::BitOr => self.arithmetic(ArithOp::BitOr, C, false),
            Opcode::BitXor => self.arithmetic(ArithOp::BitXor, C, false),
            Opcode::Shl => self.arithmetic(ArithOp::Shl, C, false),
            Opcode::Shr => self.arithmetic(ArithOp::Shr, C, false),
            Opcode::AddK => self.arithmetic(ArithOp::Add, Constant, self.flag()),
            Opcode::SubK => self.arithmetic(ArithOp::Sub, Constant, false),
            Opcode::MulK => self.arithmetic(ArithOp::Mul, Constant, self.flag()),
            Opcode::ModK => self.arithmetic(ArithOp::Mod, Constant, false),
            Opcode::PowK => self.arithmetic(ArithOp::Pow, Constant, false),
            Opcode::DivK => self.arithmetic(ArithOp::Div, Constant, false),
            Opcode::FloorDivK => self.arithmetic(ArithOp::FloorDiv, Constant, false),
            Opcode::BitAndK => self.arithmetic(ArithOp::BitAnd, Integer, false),
            Opcode::BitOrK => self.arithmetic(ArithOp::BitOr, Integer, false),
            Opcode::BitXorK => self.arithmetic(ArithOp::BitXor, Integer, false),
            Opcode::ShlK => self.arithmetic(ArithOp::Shl, Integer, false),
            Opcode::ShrK => self.arithmetic(ArithOp::Shr, Integer, false),
            Opcode::Neg => self.arithmetic(ArithOp::Neg, B, false),
            Opcode::BitNot => self.arithmetic(ArithOp::BitNot, B, false),
            Opcode::Not => self.give((!self.b().is_truthy()).into()),
            Opcode::Len => self.length(),
            Opcode::Concat => self.concat(),

            Opcode::Jump => self.jump(),
            Opcode::JumpBack => self.before_back_edge().and_then(|()| self.jump_back()),
            Opcode::Test => self.jump_if(self.a().is_truthy()),
            Opcode::Eq => self.equal(),
            Opcode::Lt => self.compare(A, Order::Less, B),
            Opcode::Le => self.compare(A, Order::LessOrEqual, B),
            Opcode::EqK => self.equal_constant(),
            Opcode::LtK => self.compare(A, Order::Less, Constant),
            Opcode::LeK => self.compare(A, Order::LessOrEqual, Constant),
            Opcode::GtK => self.compare(Constant, Order::Less, A),
            Opcode::GeK => self.compare(Constant, Order::LessOrEqual, A),

            Opcode::ForPrep => self.start_numeric_loop(),
            Opcode::ForLoop => self.step_numeric_loop(),
            Opcode::ForInPrep => self.start_generic_loop(),
            Opcode::ForIn => self.step_generic_loop(),

            Opcode::Call => self.call(),
            Opcode::TailCall => self.tail_call(),
            Opcode::Return => self.return_values(),
            Opcode::Vararg => self.varargs(),
            Opcode::GetVararg => self.get_vararg(),
            Opcode::Closure => self.new_closure(),
            Opcode::MarkClose => self.mark_closing(),
            Opcode::Close => self.close(),
        }
    }

    /// The first `count` values of `registers`, or if that is open, all up to the stack's top.
    #[inline(always)]
    fn values_in<'a>(&self, registers: &'a Frame, count: u16) -> &'a [Slot] {
        if count != OPEN {
            return registers.slots(0, count.into());
        }
        let stack = &self.context.stack;
        debug_assert!(stack.is_in_stack(stack.top(), 0), "open values end outside the stack");
        registers.slots(0, (stack.top() as usize - registers.base() as usize) / size_of::<Slot>())
    }
}

/// Sets the registers from `count` up to `wanted` to nil.
#[inline(always)]
fn fill_missing(frame: Frame, count: usize, wanted: u16) {
    for index in count..wanted.into() {
        // Keeps the compiler from unrolling a loop that rarely runs.
        std::hint::black_box(());
        frame.slot(index).set(Value::NIL);
    }
}

/// The object of `value` if that has this tag, and otherwise its own. With an `Option`, the pointer would be tested for null too.
///
/// # Safety
/// A value with this tag holds a `T`.
#[inline(always)]
unsafe fn object_in<T>(value: Value, tag: Tag) -> Result<Gc<T>, Tag> {
    // SAFETY: as the caller promises.
    if value.tag() == tag { Ok(unsafe { Gc::from_address(value.bits() as usize) }) } else { Err(value.tag()) }
}

#[inline(always)]
fn table_in(value: Value) -> Result<Gc<Table>, Tag> {
    // SAFETY: it is the tag of a table.
    unsafe { object_in(value, Tag::Table) }
}
