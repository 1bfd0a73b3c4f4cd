//! Named fields and methods of userdata, which go straight to what the metatable has.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag};

use super::calls::Target;
use super::{calls, fields, generic, keys};
use crate::build::Builder;
use crate::build::state::{State, constant};
use crate::effects::Regions;
use crate::ir::{Cond, Op, Rep, Width, at};
use crate::layout;

/// Carries on where `object` is a userdata with a metatable, and gives its metamethod and the other paths.
fn userdata_metamethod(builder: &mut Builder, object: Place, event: Event) -> (Place, Vec<State>) {
    let mut others = vec![builder.branch_on_tag(object, Tag::Userdata)];
    let userdata = builder.bits(object);
    let metatable = builder.load(Width::Word, at(Regions::METATABLE, userdata, layout::USERDATA_METATABLE));
    others.push(builder.branch_with(!Cond::Equal, metatable, 0));
    (keys::find_value(builder, metatable, constant(builder.heap.event_name(event)), Seen::default()), others)
}

/// Ends the current load where `__index` is a table or a host's function. The rest is left on the current path.
pub(super) fn get(builder: &mut Builder, object: Place) {
    let key = constant(builder.op().key());
    let (handler, mut others) = userdata_metamethod(builder, object, Event::Index);
    let no_table = builder.branch_on_tag(handler, Tag::Table);
    let args = [builder.bits(handler), builder.bits(key)];
    let slot = builder.add(Op::FindInherited, &args, Rep::Word);
    fields::finish_with_slot(builder, slot, true);
    generic::finish(builder, &[object]);
    builder.resume(no_table);
    others.push(builder.branch_on_tag(handler, Tag::Native));
    calls::call_metamethod(builder, Target { function: handler, proto: None }, &[object, key], |builder, result| {
        builder.finish(result)
    });
    builder.join(others);
}

/// Ends the current store where `__newindex` is a host's function. The rest is left on the current path.
pub(super) fn set(builder: &mut Builder, object: Place, value: Place) {
    let (handler, mut others) = userdata_metamethod(builder, object, Event::NewIndex);
    others.push(builder.branch_on_tag(handler, Tag::Native));
    let arguments = [object, constant(builder.op().key()), value];
    calls::call_metamethod(builder, Target { function: handler, proto: None }, &arguments, |builder, _| builder.next());
    builder.join(others);
}
