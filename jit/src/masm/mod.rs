//! What a target provides: a macro assembler, an instruction selector, vectors, and a [`Description`].
//!
//! Nothing here, or in a target, knows the runtime. The first two traits differ in who owns the scratch registers:
//!
//! - An operation of [`MacroAssembler`] changes only the registers that it names, so routines can keep values in the scratch
//!   registers. In return it takes only the operands that it lists, and panics on others.
//! - An operation of [`Selector`] takes its operands wherever the register allocator left them, and may change any scratch
//!   register.
//!
//! Flags never carry over from one operation to the next, so a target need not have any.

mod description;
mod operand;

pub(crate) use description::registers;
pub use description::{CodeRules, ConstantTest, Convention, Description, RegisterFile};
pub use operand::*;

use crate::ir::{FloatOp, IntOp, Rounding, VectorOp};

/// Code that has yet to be given an address.
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// Where the instructions end and the constants begin.
    #[cfg_attr(not(feature = "disassembler"), allow(dead_code, reason = "only the disassembler asks"))]
    pub instructions: usize,
    pub relocations: Vec<Relocation>,
}

/// Code outside what is being assembled, by a number that only the linker understands.
#[derive(Clone, Copy)]
pub struct Symbol(pub u8);

/// A call or a jump whose distance is not known yet.
pub struct Relocation {
    /// Where the instruction starts.
    pub offset: usize,
    pub symbol: Symbol,
}

impl Assembled {
    /// Fills in the relocations, for code that will lie at `address`.
    pub fn link(&mut self, rules: &CodeRules, address: usize, resolve: impl Fn(Symbol) -> usize) {
        for &Relocation { offset, symbol } in &self.relocations {
            (rules.relocate)(&mut self.bytes[offset..], resolve(symbol).wrapping_sub(address + offset).cast_signed());
        }
    }
}

/// Where a call or a jump goes.
#[derive(Clone, Copy)]
pub enum Destination {
    Symbol(Symbol),
    /// A function of Rust's. Reaching it may change the convention's `callee`.
    Absolute(usize),
    /// The address that a register or a word of memory holds.
    Indirect(Source),
}

/// The operations that routines are written in. A **small** constant is one that fits an `i32`.
pub trait MacroAssembler: Sized {
    /// An empty assembler, whose jumps will reach across so many bytes of code.
    fn new(bytes: usize) -> Self;
    /// Gives `None` if the code has grown so much longer than that, that a jump does not reach.
    fn finish(self) -> Option<Assembled>;
    /// The number of bytes so far.
    fn offset(&self) -> usize;
    /// Pads to where a loop or a stub is best started.
    fn align(&mut self);

    fn label(&mut self) -> Label;
    fn bind(&mut self, label: Label);

    /// Loads anything, without converting it. A float register cannot take an `Address`, or less memory than a word.
    fn load(&mut self, to: Register, from: impl Into<Source>);
    /// Stores a register or a small constant.
    fn store(&mut self, to: Memory, from: impl Into<Source>);

    /// `register = register op operand`, for a sum, a difference, a bitwise operation, or a shift by a constant. The operand
    /// is a register, a small constant, a word of memory, or a `U32`, which makes the result one too.
    fn update(&mut self, op: IntOp, register: Register, operand: impl Into<Source>);
    /// [`update`](Self::update), and then a jump if the result has this outcome. A shift's count is not zero.
    fn update_and_branch(&mut self, op: IntOp, register: Register, constant: i32, outcome: Outcome, to: Label);
    /// `memory = memory op constant`, for a sum, a difference or a bitwise operation. It need not be atomic.
    fn update_memory(&mut self, op: IntOp, memory: Memory, constant: i32);
    /// `to = left + right`
    fn add(&mut self, to: Register, left: Register, right: Register);
    /// `to = from * scale + offset`, for a scale of 2, 4 or 8.
    fn scale(&mut self, to: Register, from: Register, scale: u8, offset: i32);
    /// Multiplies the first scratch register by the last, unsigned. The first gets the low half, and the last the high one.
    fn multiply_wide(&mut self);

    fn jump(&mut self, to: Label);
    /// Jumps if a comparison of integers holds. The operands are registers, or one is memory, or the right one is a small
    /// constant. What is compared with memory is a value that it could hold.
    fn branch(&mut self, condition: Condition, left: impl Into<Source>, right: impl Into<Source>, to: Label);
    /// [`branch`](Self::branch), where only the low byte of a register can make a difference.
    fn branch_on_byte(&mut self, condition: Condition, left: Register, right: u8, to: Label);

    fn call(&mut self, destination: Destination);
    /// Goes to other code, which is to return to this code's caller. The native frame has been left.
    fn tail_call(&mut self, destination: Destination);
    /// Makes code that has just been called ready to call: it keeps the return address, and aligns the native stack.
    fn enter_native_frame(&mut self);
    fn leave_native_frame(&mut self);
    fn ret(&mut self);
    /// Saves words on the native stack. An even number of them keeps it aligned.
    fn push(&mut self, registers: &[Register]);
    /// Undoes a [`push`](Self::push) of as many registers, giving the first of them what the first of those had.
    fn pop(&mut self, registers: &[Register]);

    /// A label that no jump is far from.
    fn near_label(&mut self) -> Label {
        Label { is_near: true, ..self.label() }
    }

    /// The register that has a value: its own, or else `spare`.
    fn in_register(&mut self, value: Source, spare: Register) -> Register {
        if let Source::Register(register) = value {
            return register;
        }
        self.load(spare, value);
        spare
    }

    /// Stores anything, by way of the word register `spare` if need be.
    fn store_any(&mut self, to: Memory, from: Source, spare: Register) {
        let from = if from.small_constant().is_some() { from } else { self.in_register(from, spare).into() };
        self.store(to, from);
    }
}

/// Instructions for the nodes of the IR that compute. A result may have the register of any operand.
pub trait Selector: MacroAssembler {
    fn integer(&mut self, op: IntOp, result: Register, left: Source, right: Source);
    fn real(&mut self, op: FloatOp, result: Register, left: Source, right: Source);
    fn square_root(&mut self, result: Register, float: Source);
    fn round(&mut self, rounding: Rounding, result: Register, float: Source);
    fn widen(&mut self, result: Register, single: Source);
    fn narrow(&mut self, result: Register, float: Source);
    fn int_to_float(&mut self, result: Register, integer: Source);
    /// Goes to `inexact` unless the float is an integer, in which case it puts that in the first scratch register.
    fn float_to_int(&mut self, float: Source, inexact: Label);
    /// The same for a float that has been rounded. It may go to `too_large` for the least integer too.
    fn whole_to_int(&mut self, float: Source, too_large: Label) {
        self.float_to_int(float, too_large);
    }
    /// In these two, memory is compared as the word that it would be loaded as. It may be addressed by scratch registers only
    /// if it is the left operand and the right one is a small constant, or one that the target wants in a register.
    fn jump_if(&mut self, comparison: Comparison, to: Label);
    fn select(&mut self, comparison: Comparison, result: Register, yes: Source, no: Source);
}

/// Operations on vectors of so many `lanes`, each a word. Any float register can be one of two lanes.
/// They may change the float scratch register.
pub trait Vectors {
    /// Copies the first lane to the others.
    fn splat(&mut self, lanes: u8, register: Register);
    fn copy_vector(&mut self, lanes: u8, to: Register, from: Register);
    /// The memory need not be aligned.
    fn load_vector(&mut self, lanes: u8, to: Register, from: Memory);
    fn store_vector(&mut self, lanes: u8, to: Memory, from: Register);
    /// The result is not the second operand, unless it is also the first.
    fn compute_vector(&mut self, lanes: u8, op: VectorOp, result: Register, operands: [Register; 2]);
    /// Adds up the lanes as integers. No vector is valid afterwards.
    fn add_lanes(&mut self, lanes: u8, to: Register, vector: Register);
    /// Follows the last use of vectors.
    fn leave_vectors(&mut self, lanes: u8);
}
