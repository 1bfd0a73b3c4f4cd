//! Reads of a vararg table that has not been made.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Tag, Value};

use super::results;
use crate::build::Builder;
use crate::build::state::NIL;
use crate::effects::Regions;
use crate::helpers::{Helper, NIL_SLOT};
use crate::ir::{Cond, IntOp, Var, at};
use crate::layout;

pub(super) fn get(builder: &mut Builder, key: Place) {
    let key = builder.resolve(key);
    let other_keys = builder.branch_on_tag(key, Tag::Integer);
    if !builder.state.is_dead {
        let position = builder.bits(key);
        finish_at(builder, position);
    }
    builder.resume(other_keys);
    if builder.state.is_dead {
        return;
    }
    let position = match key {
        Place::Constant(key) => builder.graph.word(key.vararg_position()),
        _ => {
            let words = builder.words(key);
            builder.helper(Helper::VarargPosition, &words)
        }
    };
    let positions = builder.branch_with(Cond::Equal, position, Value::VARARG_COUNT);
    if !builder.state.is_dead {
        let count = count(builder);
        builder.finish(Place::Tagged(Tag::Integer, count));
    }
    builder.resume(positions);
    if !builder.state.is_dead {
        finish_at(builder, position);
    }
}

fn count(builder: &mut Builder) -> Var {
    match builder.unit().varargs.as_ref().map(|varargs| varargs.len()) {
        Some(count) => builder.graph.word(count as i64),
        None => results::vararg_count(builder),
    }
}

/// Ends the instruction with the argument at `position`, or with nil.
fn finish_at(builder: &mut Builder, position: Var) {
    if let Some(varargs) = builder.unit().varargs.clone() {
        for (known, &value) in (1..).zip(varargs.iter()) {
            let others = builder.branch_with(Cond::Equal, position, known);
            builder.finish(value);
            builder.resume(others);
        }
        return builder.finish(NIL);
    }
    let (count, index) = (results::vararg_count(builder), builder.ir().int_with(IntOp::Add, position, -1));
    let (start, nil) = (results::first_vararg(builder, count), builder.graph.word(NIL_SLOT.as_ptr() as i64));
    let offset = builder.ir().int_with(IntOp::Mul, index, layout::SLOT.into());
    let slot = builder.ir().int(IntOp::Add, start, offset);
    let slot = builder.ir().select(Cond::Below, [index, count], slot, nil);
    let value = builder.load_value(at(Regions::RUNTIME, slot, 0), builder.expected());
    builder.finish(value);
}
