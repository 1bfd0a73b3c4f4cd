//! Vectors: two lanes with SSE2, and four with AVX2. The two share their opcodes.

use dynasmrt::DynasmApi;

use super::encode::{self, Extension, Form, Rm};
use super::{Assembler, XMM0, XMM15};
use crate::ir::{FloatOp, IntOp, VectorOp};
use crate::masm::{MacroAssembler, Memory, Register, Vectors};

const SSE_LANES: u8 = 2;

pub(super) fn lanes() -> u8 {
    if std::arch::is_x86_feature_detected!("avx2") { 2 * SSE_LANES } else { SSE_LANES }
}

fn form(op: VectorOp) -> Form {
    match op {
        VectorOp::Real(FloatOp::Add) => encode::ADDPD,
        VectorOp::Real(FloatOp::Sub) => encode::SUBPD,
        VectorOp::Real(FloatOp::Mul) => encode::MULPD,
        VectorOp::Real(FloatOp::Div) => encode::DIVPD,
        VectorOp::Real(FloatOp::Min) => encode::MINPD,
        VectorOp::Real(FloatOp::Max) => encode::MAXPD,
        VectorOp::Real(FloatOp::And) | VectorOp::Int(IntOp::And) => encode::ANDPS,
        VectorOp::Real(FloatOp::Xor) | VectorOp::Int(IntOp::Xor) => encode::XORPS,
        VectorOp::Sqrt => encode::SQRTPD,
        VectorOp::Int(IntOp::Add) => encode::PADDQ,
        VectorOp::Int(IntOp::Sub) => encode::PSUBQ,
        VectorOp::Int(IntOp::Or) => encode::ORPS,
        VectorOp::Int(op) => unreachable!("lanes have no {op:?}"),
        VectorOp::Shift(..) => encode::SHIFT_LANES,
        VectorOp::Greater => encode::PCMPGTQ,
    }
}

impl Assembler {
    /// An instruction that has no operand beside those of ModRM.
    fn put_vector(&mut self, lanes: u8, form: Form, register: Register, rm: Rm) {
        if lanes == SSE_LANES {
            self.put(form, register, rm);
        } else {
            encode::encode_wide(&mut self.code, form, register.into(), XMM0, rm);
        }
    }
}

impl Vectors for Assembler {
    fn splat(&mut self, lanes: u8, register: Register) {
        let form = if lanes == SSE_LANES { encode::UNPCKLPD } else { encode::VBROADCASTSD };
        self.put_vector(lanes, form, register, Rm::Register(register));
    }

    fn copy_vector(&mut self, lanes: u8, to: Register, from: Register) {
        if to != from {
            self.put_vector(lanes, encode::MOVE_FLOAT, to, Rm::Register(from));
        }
    }

    fn load_vector(&mut self, lanes: u8, to: Register, from: Memory) {
        self.put_vector(lanes, encode::LOAD_VECTOR, to, Rm::Memory(from));
    }

    fn store_vector(&mut self, lanes: u8, to: Memory, from: Register) {
        self.put_vector(lanes, encode::STORE_VECTOR, from, Rm::Memory(to));
    }

    fn compute_vector(&mut self, lanes: u8, op: VectorOp, result: Register, [left, right]: [Register; 2]) {
        let shift = |op| Extension(if op == IntOp::Shl { 6 } else { 2 });
        match op {
            VectorOp::Sqrt => self.put_vector(lanes, form(op), result, Rm::Register(left)),
            VectorOp::Shift(direction, count) => {
                if lanes == SSE_LANES {
                    self.copy_vector(lanes, result, left);
                    self.put(form(op), shift(direction), Rm::Register(result));
                } else {
                    encode::encode_wide(&mut self.code, form(op), shift(direction), result, Rm::Register(left));
                }
                self.code.push(count);
            }
            _ if lanes == SSE_LANES => {
                self.copy_vector(lanes, result, left);
                self.put(form(op), result, Rm::Register(right));
            }
            _ => encode::encode_wide(&mut self.code, form(op), result.into(), left, Rm::Register(right)),
        }
    }

    fn add_lanes(&mut self, lanes: u8, to: Register, vector: Register) {
        if lanes != SSE_LANES {
            self.put_vector(lanes, encode::VEXTRACTI128, vector, Rm::Register(XMM15));
            self.code.push(1);
            self.leave_vectors(lanes);
            self.put(encode::PADDQ, vector, Rm::Register(XMM15));
        }
        self.put(encode::MOVHLPS, XMM15, Rm::Register(vector));
        self.put(encode::PADDQ, vector, Rm::Register(XMM15));
        self.load(to, vector);
    }

    fn leave_vectors(&mut self, lanes: u8) {
        // Upper halves that are in use make SSE instructions slow.
        if lanes != SSE_LANES {
            asm!(self.code; vzeroupper);
        }
    }
}
