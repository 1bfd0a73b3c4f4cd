//! Named fields and methods of userdata, which go straight to what the metatable has.

use perilune_vm::compiled::Place;
use perilune_vm::object::{Event, Seen, Tag};

use super::Builder;
use super::calls::Target;
use super::emit::at;
use super::state::{State, constant};
use crate::ir::{Cond, Op, Rep, Width};
use crate::layout;

impl Builder<'_> {
    /// Carries on where `object` is a userdata with a metatable, and gives its metamethod and the other paths.
    fn userdata_metamethod(&mut self, object: Place, event: Event) -> (Place, Vec<State>) {
        let mut others = vec![self.branch_on_tag(object, Tag::Userdata)];
        let userdata = self.bits(object);
        let metatable = self.load(Width::Word, at(userdata, layout::USERDATA_METATABLE));
        others.push(self.branch_with(!Cond::Equal, metatable, 0));
        (self.find_value(metatable, constant(self.context.objects.event_name(event)), Seen::default()), others)
    }

    /// Ends the current load where `__index` is a table or a host's function. The rest is left on the current path.
    pub(super) fn get_from_userdata(&mut self, object: Place) {
        let key = constant(self.op().key());
        let (handler, mut others) = self.userdata_metamethod(object, Event::Index);
        let no_table = self.branch_on_tag(handler, Tag::Table);
        let args = [self.bits(handler), self.bits(key)];
        let slot = self.add(Op::FindInherited, &args, Rep::Word);
        self.finish_with_slot(slot, true, object);
        self.resume(no_table);
        others.push(self.branch_on_tag(handler, Tag::Native));
        self.call_metamethod(Target { function: handler, proto: None }, &[object, key], Self::finish);
        self.join(others);
    }

    /// Ends the current store where `__newindex` is a host's function. The rest is left on the current path.
    pub(super) fn set_in_userdata(&mut self, object: Place, value: Place) {
        let (handler, mut others) = self.userdata_metamethod(object, Event::NewIndex);
        others.push(self.branch_on_tag(handler, Tag::Native));
        let arguments = [object, constant(self.op().key()), value];
        self.call_metamethod(Target { function: handler, proto: None }, &arguments, |builder, _| builder.next());
        self.join(others);
    }
}
