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

            Opcode::Add => self.arithmetic(ArithOp::Add, self.c(), false),
            Opcode::Sub => self.arithmetic(ArithOp::Sub, self.c(), false),
            Opcode::Mul => self.arithmetic(ArithOp::Mul, self.c(), false),
            Opcode::Mod => self.arithmetic(ArithOp::Mod, self.c(), false),
            Opcode::Pow => self.arithmetic(ArithOp::Pow, self.c(), false),
            Opcode::Div => self.arithmetic(ArithOp::Div, self.c(), false),
            Opcode::FloorDiv => self.arithmetic(ArithOp::FloorDiv, self.c(), false),
            Opcode::BitAnd => self.arithmetic(ArithOp::BitAnd, self.c(), false),
            Opcode::BitOr => self.arithmetic(ArithOp::BitOr, self.c(), false),
            Opcode::BitXor => self.arithmetic(ArithOp::BitXor, self.c(), false),
            Opcode::Shl => self.arithmetic(ArithOp::Shl, self.c(), false),
            Opcode::Shr => self.arithmetic(ArithOp::Shr, self.c(), false),
            Opcode::AddK => self.arithmetic(ArithOp::Add, self.constant(), self.flag()),
            Opcode::SubK => self.arithmetic(ArithOp::Sub, self.constant(), false),
            Opcode::MulK => self.arithmetic(ArithOp::Mul, self.constant(), self.flag()),
            Opcode::ModK => self.arithmetic(ArithOp::Mod, self.constant(), false),
            Opcode::PowK => self.arithmetic(ArithOp::Pow, self.constant(), false),
            Opcode::DivK => self.arithmetic(ArithOp::Div, self.constant(), false),
            Opcode::FloorDivK => self.arithmetic(ArithOp::FloorDiv, self.constant(), false),
            Opcode::BitAndK => self.arithmetic(ArithOp::BitAnd, self.integer_constant(), false),
            Opcode::BitOrK => self.arithmetic(ArithOp::BitOr, self.integer_constant(), false),
            Opcode::BitXorK => self.arithmetic(ArithOp::BitXor, self.integer_constant(), false),
            Opcode::ShlK => self.arithmetic(ArithOp::Shl, self.integer_constant(), false),
            Opcode::ShrK => self.arithmetic(ArithOp::Shr, self.integer_constant(), false),
            Opcode::Neg => self.arithmetic(ArithOp::Neg, self.b(), false),
            Opcode::BitNot => self.arithmetic(ArithOp::BitNot, self.b(), false),
            Opcode::Not => self.give((!self.b().is_truthy()).into()),
            Opcode::Len => self.length(),
            Opcode::Concat => self.concat(),

            Opcode::Jump => self.jump(),
            Opcode::JumpBack => self.before_back_edge().and_then(|()| self.jump_back()),
            Opcode::Test => self.jump_if(self.a().is_truthy()),
            Opcode::Eq => self.equal(),
            Opcode::Lt => self.compare(self.a(), Order::Less, self.b()),
            Opcode::Le => self.compare(self.a(), Order::LessOrEqual, self.b()),
            Opcode::EqK => self.equal_constant(),
            Opcode::LtK => self.compare(self.a(), Order::Less, self.constant()),
            Opcode::LeK => self.compare(self.a(), Order::LessOrEqual, self.constant()),
            Opcode::GtK => self.compare(self.constant(), Order::Less, self.a()),
            Opcode::GeK => self.compare(self.constant(), Order::LessOrEqual, self.a()),

            Opcode::ForPrep => self.start_numeric_loop(),
            Opcode::ForLoop => self.step_numeric_loop(),
            Opcode::ForInPrep => self.start_generic_loop(),
            Opcode::ForIn => self.step_generic_loop(),

            Opcode::Call => self.call(),
            Opcode::TailCall => self.tail_call(),
            Opcode::Return => self.return_values(),
            Opcode::Vararg => self.varargs(),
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
