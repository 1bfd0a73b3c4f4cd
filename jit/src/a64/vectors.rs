//! Vectors, with NEON. A register has two lanes, so a vector of four takes the next register too.

use super::transfers::Transfer;
use super::{Assembler, RIGHT_FLOAT};
use crate::ir::{FloatOp, IntOp, VectorOp};
use crate::masm::{Memory, Register, Vectors};

const REGISTER_LANES: u8 = 2;
pub(super) const MOST_LANES: u8 = 2 * REGISTER_LANES;

/// The first registers of some vectors, and then their second ones if they have any.
fn halves<const N: usize>(lanes: u8, vectors: [Register; N]) -> impl DoubleEndedIterator<Item = [Register; N]> {
    (0..lanes / REGISTER_LANES).map(move |half| vectors.map(|vector| Register(vector.0 + half)))
}

impl Assembler {
    fn transfer_vector(&mut self, lanes: u8, transfer: Transfer, vector: Register, memory: Memory) {
        let memory = self.simplify(memory);
        let offsets = (memory.offset..).step_by(usize::from(REGISTER_LANES) * size_of::<u64>());
        for ([half], offset) in halves(lanes, [vector]).zip(offsets) {
            self.transfer(transfer, half, Memory { offset, ..memory });
        }
    }

    fn compute_half(&mut self, op: VectorOp, [result, left, right]: [Register; 3]) {
        macro_rules! on {
            ($lanes:ident $mnemonic:ident) => {
                asm!(self.code; $mnemonic V(result).$lanes, V(left).$lanes, V(right).$lanes)
            };
        }
        match op {
            VectorOp::Real(FloatOp::Add) => on!(D2 fadd),
            VectorOp::Real(FloatOp::Sub) => on!(D2 fsub),
            VectorOp::Real(FloatOp::Mul) => on!(D2 fmul),
            VectorOp::Real(FloatOp::Div) => on!(D2 fdiv),
            VectorOp::Real(FloatOp::Min) => self.left_if_greater([right, left], [result, left, right]),
            VectorOp::Real(FloatOp::Max) => self.left_if_greater([left, right], [result, left, right]),
            VectorOp::Real(FloatOp::And) | VectorOp::Int(IntOp::And) => on!(B16 and),
            VectorOp::Real(FloatOp::Xor) | VectorOp::Int(IntOp::Xor) => on!(B16 eor),
            VectorOp::Sqrt => asm!(self.code; fsqrt V(result).D2, V(left).D2),
            VectorOp::Int(IntOp::Add) => on!(D2 add),
            VectorOp::Int(IntOp::Sub) => on!(D2 sub),
            VectorOp::Int(IntOp::Or) => on!(B16 orr),
            VectorOp::Int(op) => unreachable!("lanes have no {op:?}"),
            VectorOp::Shift(IntOp::Shr, count @ 1..) => asm!(self.code; ushr V(result).D2, V(left).D2, count.into()),
            VectorOp::Shift(_, count) => asm!(self.code; shl V(result).D2, V(left).D2, count.into()),
            VectorOp::Greater => on!(D2 cmgt),
        }
    }

    /// Gives each lane `left` where the first float is greater than the second, and else `right`.
    fn left_if_greater(&mut self, [first, second]: [Register; 2], [result, left, right]: [Register; 3]) {
        asm!(self.code; fcmgt V(RIGHT_FLOAT).D2, V(first).D2, V(second).D2);
        self.copy(result, left);
        asm!(self.code; bif V(result).B16, V(right).B16, V(RIGHT_FLOAT).B16);
    }
}

impl Vectors for Assembler {
    fn splat(&mut self, lanes: u8, register: Register) {
        for [half] in halves(lanes, [register]).rev() {
            asm!(self.code; dup V(half).D2, V(register).D[0]);
        }
    }

    fn copy_vector(&mut self, lanes: u8, to: Register, from: Register) {
        halves(lanes, [to, from]).for_each(|[to, from]| self.copy(to, from));
    }

    fn load_vector(&mut self, lanes: u8, to: Register, from: Memory) {
        self.transfer_vector(lanes, Transfer::LoadVector, to, from);
    }

    fn store_vector(&mut self, lanes: u8, to: Memory, from: Register) {
        self.transfer_vector(lanes, Transfer::StoreVector, from, to);
    }

    fn compute_vector(&mut self, lanes: u8, op: VectorOp, result: Register, [left, right]: [Register; 2]) {
        halves(lanes, [result, left, right]).for_each(|registers| self.compute_half(op, registers));
    }

    fn add_lanes(&mut self, lanes: u8, to: Register, vector: Register) {
        for [half] in halves(lanes, [vector]).skip(1) {
            self.compute_half(VectorOp::Int(IntOp::Add), [vector, vector, half]);
        }
        asm!(self.code; addp D(vector), V(vector).D2);
        self.copy(to, vector);
    }

    fn leave_vectors(&mut self, _: u8) {}
}
