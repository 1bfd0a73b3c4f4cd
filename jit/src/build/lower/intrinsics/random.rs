//! `math.random`. Its generator is stepped in place, as `Xoshiro256` does in the vm.

use perilune_vm::compiled::Place;
use perilune_vm::number::random::Xoshiro256;
use perilune_vm::object::Tag;

use super::string::integer_argument;
use crate::build::Builder;
use crate::build::lower::results;
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Cond, FloatOp, IntOp, Reason, Var, Width, at};

pub(super) fn float(builder: &mut Builder) {
    let bits = draw(builder);
    let fraction = builder.ir().int_with(IntOp::Shr, bits, (u64::BITS - f64::MANTISSA_DIGITS).into());
    let (fraction, unit) =
        (builder.float(Place::Tagged(Tag::Integer, fraction)), builder.graph.real(f64::EPSILON / 2.0));
    let float = builder.ir().real_op(FloatOp::Mul, fraction, unit);
    results::give(builder, &[Place::Tagged(Tag::Float, float)]);
}

pub(super) fn integer(builder: &mut Builder, low: Place, high: Place) {
    let [low, high] = [low, high].map(|bound| integer_argument(builder, bound));
    builder.guard(Cond::LessEqual, low, high, Reason::Argument);
    let limit = builder.ir().int(IntOp::Sub, high, low);
    let give = |builder: &mut Builder, offset| {
        let integer = builder.ir().int(IntOp::Add, offset, low);
        results::give(builder, &[Place::Tagged(Tag::Integer, integer)]);
    };
    if let Some(known) = builder.graph.constant(limit) {
        // The first draw is made here. If it is too large, the helper goes on drawing.
        let (bits, mask) = (draw(builder), Xoshiro256::mask_for(known as u64) as i64);
        let offset = builder.ir().int_with(IntOp::And, bits, mask);
        if mask == known {
            return give(builder, offset);
        }
        let too_large = builder.branch(Cond::BelowEqual, offset, limit);
        give(builder, offset);
        builder.resume_cold(too_large);
    }
    let generator = generator(builder);
    let offset = builder.helper(Helper::RandomUpTo, &[generator, limit]);
    give(builder, offset);
}

fn generator(builder: &mut Builder) -> Var {
    let address = builder.heap.generator();
    builder.graph.word(address as i64)
}

/// 64 random bits.
fn draw(builder: &mut Builder) -> Var {
    let generator = generator(builder);
    let words = [0, 8, 16, 24].map(|offset| at(Regions::RUNTIME, generator, offset));
    let [a, b, c, d] = words.map(|word| builder.load(Width::Word, word));
    let (a_c, b_d) = (builder.ir().int(IntOp::Xor, a, c), builder.ir().int(IntOp::Xor, b, d));
    let shifted = builder.ir().int_with(IntOp::Shl, b, 17);
    let [first, second, third] =
        [(a, b_d), (b, a_c), (shifted, a_c)].map(|(left, right)| builder.ir().int(IntOp::Xor, left, right));
    for (word, value) in words.into_iter().zip([first, second, third, rotate_left(builder, b_d, 45)]) {
        builder.store(Width::Word, word, value);
    }
    let scaled = builder.ir().int_with(IntOp::Mul, b, 5);
    let rotated = rotate_left(builder, scaled, 7);
    builder.ir().int_with(IntOp::Mul, rotated, 9)
}

fn rotate_left(builder: &mut Builder, word: Var, count: i64) -> Var {
    let (high, low) =
        (builder.ir().int_with(IntOp::Shl, word, count), builder.ir().int_with(IntOp::Shr, word, 64 - count));
    builder.ir().int(IntOp::Or, high, low)
}
