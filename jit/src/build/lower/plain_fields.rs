//! Numbers and booleans in a host's value, which are loaded and stored in place of a call of their accessors.
//!
//! Whatever the accessor would refuse or convert is an exit.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Borrowable, PlainField, Scalar, Seen, Tag};

use crate::build::Builder;
use crate::build::types::BOOLEAN;
use crate::effects::Regions;
use crate::ir::{Address, Cond, FloatOp, IntOp, Op, Reason, Rep, Var, Width, at, fixed};
use crate::layout;

pub(super) const REASON: Reason = Reason::HostField;

fn width_of(scalar: Scalar) -> Width {
    match scalar {
        Scalar::Bool | Scalar::U8 => Width::U8,
        Scalar::I32 => Width::I32,
        Scalar::U32 | Scalar::F32 => Width::U32,
        Scalar::I64 | Scalar::U64 => Width::Word,
        Scalar::F64 => Width::Float,
    }
}

/// Guards that a userdata has a value with the field, and that no borrow is in the way.
fn locate(builder: &mut Builder, userdata: Place, field: PlainField) -> Address {
    let userdata = builder.bits(userdata);
    let kind = builder.ir().load_fixed(Width::U8, fixed(userdata, layout::AUX));
    builder.guard_with(Cond::Equal, kind, Borrowable::KIND.into(), REASON);
    // These are not fixed, so that neither is loaded before the guard.
    let key = builder.load(Width::Word, at(Regions::HOST, userdata, layout::VALUE_KEY));
    builder.guard_with(Cond::Equal, key, field.key() as i64, REASON);
    let borrows = builder.load(Width::Word, at(Regions::HOST, userdata, layout::VALUE_BORROWS));
    builder.guard_with(if field.is_written() { Cond::Equal.into() } else { !Cond::Less }, borrows, 0, REASON);
    at(Regions::HOST, builder.load(Width::Word, at(Regions::HOST, userdata, layout::VALUE_ADDRESS)), field.offset())
}

pub(super) fn load(builder: &mut Builder, userdata: Place, field: PlainField) -> Place {
    let address = locate(builder, userdata, field);
    let loaded = builder.load(width_of(field.scalar()), address);
    match field.scalar() {
        Scalar::Bool => {
            let zero = builder.graph.word(0);
            builder.boolean(!Cond::Equal, [loaded, zero])
        }
        Scalar::F64 => Place::Tagged(Tag::Float, loaded),
        Scalar::F32 => {
            let single = builder.ir().pure(Op::BitsFloat, &[loaded], Rep::Float);
            Place::Tagged(Tag::Float, builder.ir().pure(Op::Widen, &[single], Rep::Float))
        }
        Scalar::U64 => {
            builder.guard_with(!Cond::Less, loaded, 0, REASON);
            Place::Tagged(Tag::Integer, loaded)
        }
        Scalar::U8 | Scalar::I32 | Scalar::U32 | Scalar::I64 => Place::Tagged(Tag::Integer, loaded),
    }
}

pub(super) fn store(builder: &mut Builder, userdata: Place, field: PlainField, value: Place) {
    let stored = match field.scalar() {
        Scalar::Bool => {
            let value = builder.expect_tags(value, BOOLEAN, REASON);
            let tag = builder.tag(value);
            builder.ir().int_with(IntOp::Sub, tag, Tag::False as i64)
        }
        Scalar::F64 => float(builder, value),
        Scalar::F32 => single(builder, value),
        Scalar::U8 => integer(builder, value, 0, u8::MAX.into()),
        Scalar::I32 => integer(builder, value, i32::MIN.into(), i32::MAX.into()),
        Scalar::U32 => integer(builder, value, 0, u32::MAX.into()),
        Scalar::U64 => integer(builder, value, 0, i64::MAX),
        Scalar::I64 => builder.unbox(value, Tag::Integer, REASON),
    };
    let address = locate(builder, userdata, field);
    builder.store(width_of(field.scalar()), address, stored);
}

fn integer(builder: &mut Builder, value: Place, least: i64, most: i64) -> Var {
    let integer = builder.unbox(value, Tag::Integer, REASON);
    let distance = builder.ir().int_with(IntOp::Sub, integer, least);
    builder.guard_with(Cond::BelowEqual, distance, most - least, REASON);
    integer
}

fn float(builder: &mut Builder, value: Place) -> Var {
    let number = builder.expect_tags(value, Seen::NUMBER, REASON);
    builder.float(number)
}

/// The bits of a number in single precision.
fn single(builder: &mut Builder, value: Place) -> Var {
    let float = float(builder, value);
    let [mask, most] = [f64::from_bits(u64::MAX >> 1), f32::MAX.into()].map(|it| builder.graph.real(it));
    let size = builder.ir().pure(Op::Real(FloatOp::And), &[float, mask], Rep::Float);
    builder.guard(Cond::FloatLessEqual, size, most, REASON);
    let single = builder.ir().pure(Op::Narrow, &[float], Rep::Float);
    builder.ir().pure(Op::FloatBits, &[single], Rep::Word)
}

const _: () = assert!(Tag::True as u8 == Tag::False as u8 + 1);
