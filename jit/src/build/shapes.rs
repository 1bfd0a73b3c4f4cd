//! What shapes and classes prove of a table, and the checks that establish it.

use perilune_vm::compiled::{Place, Watch};
use perilune_vm::object::{ClassId, Event, ShapeId, Tag, Value, path};

use super::Builder;
use super::emit::at;
use super::facts::Alias;
use super::state::{NIL, State};
use crate::helpers::Helper;
use crate::ir::{Cond, Reason, Var, Width};
use crate::layout;

impl Builder<'_> {
    /// The metamethod that tables of `shape` have, which may be nil, if their class knows. The code then relies on that.
    pub(super) fn class_metamethod(&mut self, shape: ShapeId, event: Event) -> Option<Value> {
        let class = self.context.objects.shapes.get(shape).class;
        let metamethod = self.context.objects.shapes.class(class).metamethod(event)?;
        if class != ClassId::NONE {
            self.built.shapes.insert(shape);
            self.assume(Watch::Class(class));
        }
        Some(metamethod)
    }

    /// The shape that a table is known to have.
    pub(super) fn shape_of(&mut self, table: Place) -> Option<ShapeId> {
        self.virtual_shape(table).or_else(|| match self.resolve(table) {
            table @ (Place::Tagged(Tag::Table, _) | Place::Constant(_)) => {
                let table = self.bits(table);
                self.known_shape(table)
            }
            _ => None,
        })
    }

    /// Carries on where a table has `shape`. Gives the other path if that `may_fail`.
    pub(super) fn check_shape(&mut self, may_fail: bool, table: Var, loaded: Var, shape: ShapeId) -> State {
        let expected = self.shape_word(shape);
        let other = self.check(may_fail, Cond::Equal, [loaded, expected], Reason::Shape);
        self.learn_shape(table, shape);
        other
    }

    pub(super) fn expect_shape(&mut self, table: Place, shape: ShapeId) {
        let table = self.unbox(table, Tag::Table, Reason::Type);
        let loaded = self.load(Width::U32, at(table, layout::SHAPE));
        self.check_shape(false, table, loaded, shape);
    }

    /// A function that is the metamethod of a table, given the table's shape or a guess at it.
    pub(super) fn known_metamethod(&mut self, table: Place, guess: Option<ShapeId>, event: Event) -> Option<Value> {
        let known = self.shape_of(table);
        let shape = known.or(guess).filter(|_| !self.state.is_dead)?;
        let metamethod = self.class_metamethod(shape, event).filter(|metamethod| metamethod.is_function())?;
        if known.is_none() {
            self.expect_shape(table, shape);
        }
        Some(metamethod)
    }

    pub(super) fn known_to_lack(&mut self, table: Place, event: Event) -> bool {
        self.shape_of(table).and_then(|shape| self.class_metamethod(shape, event)).is_some_and(Value::is_nil)
    }

    /// Guards that a table has no metamethod for `event`.
    pub(super) fn expect_lacking(&mut self, table: Place, event: Event) {
        if self.known_to_lack(table, event) {
            return;
        }
        let table = self.bits(table);
        if self.failures() == 0 && !self.op().took(path::IRREGULAR) {
            let metatable = self.load_word(Alias::Metatable, Width::Word, table, layout::METATABLE);
            return self.guard_with(Cond::Equal, metatable, 0, Reason::Metatable);
        }
        self.expect_class_lacking(table, event);
    }

    /// [`Builder::expect_lacking`] for a table that may well have a metatable.
    pub(super) fn expect_class_lacking(&mut self, table: Var, event: Event) {
        if self.recall(Alias::Metatable, table, u32::MAX - event as u32).is_none() {
            let metatable = self.load_word(Alias::Metatable, Width::Word, table, layout::METATABLE);
            let none = self.branch_with(!Cond::Equal, metatable, 0);
            let event_word = self.word(event as i64);
            let lacks = self.runtime(Helper::Lacks, &[table, event_word]);
            self.guard_with(!Cond::Equal, lacks, 0, Reason::Metatable);
            let lacking = self.suspend();
            self.join(vec![lacking, none]);
            self.learn(Alias::Metatable, table, u32::MAX - event as u32, NIL);
        }
    }

    /// The shapes that the current instruction has seen, if they are few.
    fn seen_shapes(&self) -> Option<Vec<ShapeId>> {
        let (targets, shapes) = (&self.op().targets, &self.context.objects.shapes);
        let mut seen: Vec<ShapeId> = targets.iter().filter_map(|number| shapes.existing(number)).collect();
        let is_current =
            |shape: &ShapeId| shapes.class_of(*shape).is_known() || shapes.get(*shape).class == ClassId::OPAQUE;
        if self.failures() == 0 && seen.iter().any(is_current) {
            seen.retain(is_current);
        }
        (!targets.is_many() && !seen.is_empty() && self.failures() < 2).then_some(seen)
    }

    /// Builds an access once for each shape that a table is expected to have, or with none if there are too many.
    pub(super) fn for_each_shape(&mut self, table: Place, mut build: impl FnMut(&mut Self, Option<ShapeId>)) {
        let constant = if let Place::Constant(value) = table { value.as_table() } else { None };
        let shapes = match self.shape_of(table) {
            Some(shape) => return build(self, Some(shape)),
            None if self.failures() == 0 && constant.is_some() => constant.map(|table| vec![table.shape.get()]),
            None => self.seen_shapes(),
        };
        let Some(shapes) = shapes else { return build(self, None) };
        let bits = self.bits(table);
        let loaded = self.load(Width::U32, at(bits, layout::SHAPE));
        for (index, &shape) in shapes.iter().enumerate() {
            let other = self.check_shape(index + 1 < shapes.len(), bits, loaded, shape);
            build(self, Some(shape));
            self.resume(other);
        }
    }

    pub(super) fn has_accessed(&self) -> bool {
        self.op().targets.iter().next().is_some() || self.op().targets.is_many() || self.op().paths.get() != 0
    }
}
