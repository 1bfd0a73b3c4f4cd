//! The basic functions.

use perilune_vm::compiled::{Place, VirtualObject, Watch};
use perilune_vm::object::{ClassId, Event, Seen, Tag, Value};
use perilune_vm::stdlib::base::{IPAIRS_STEP, NEXT};

use crate::build::Builder;
use crate::build::emit::at;
use crate::build::facts::Alias;
use crate::build::results::Values;
use crate::build::state::{NIL, constant};
use crate::build::types::TRUTHY;
use crate::helpers::Helper;
use crate::ir::{Base, Cond, IntOp, Reason, Width};
use crate::layout;

impl Builder<'_> {
    pub(super) fn assert(&mut self, arguments: &Values) {
        let Some(condition) = arguments.fixed.first().copied().or(arguments.rest) else { return };
        let may_fail = arguments.rest.is_some() || self.failures() > 0 || self.request.is_complete;
        let failed = self.check_tags(may_fail, condition, TRUTHY, Reason::Argument);
        self.land(arguments.clone());
        self.resume_cold(failed);
    }

    pub(super) fn select_arguments(&mut self, arguments: &Values) {
        let Some((&selector, fixed)) = arguments.fixed.split_first() else { return };
        let known = if let Place::Constant(selector) = selector { selector } else { Value::NIL };
        if known.as_string().is_some_and(|selector| selector.bytes() == b"#") {
            let more = if arguments.rest.is_some() { self.result_count() } else { self.word(0) };
            let count = self.int_with(IntOp::Add, more, fixed.len() as i64);
            return self.give(&[Place::Tagged(Tag::Integer, count)]);
        }
        if let Some(index @ 1..) = known.as_integer()
            && let Some(kept) = fixed.get(index as usize - 1..).or(arguments.rest.is_none().then_some(&[]))
        {
            return self.land(Values { fixed: kept.to_vec(), rest: arguments.rest });
        }
        if self.instruction().c != 1 || arguments.rest.is_some() && !fixed.is_empty() {
            return;
        }
        // One value of many, as in a loop over `...`.
        let not_integer = self.branch_on_tag(selector, Tag::Integer);
        let index = self.bits(selector);
        let index = self.int_with(IntOp::Add, index, -1);
        let count = if arguments.rest.is_some() { self.result_count() } else { self.word(fixed.len() as i64) };
        let outside = self.branch(Cond::Below, index, count);
        for (position, &value) in (0..).zip(arguments.rest.iter().chain(fixed)) {
            let other = self.branch_with(Cond::Equal, index, position);
            self.give(&[value]);
            self.resume(other);
        }
        let value = if arguments.rest.is_some() { self.later_result(index, None) } else { NIL };
        self.give(&[value]);
        self.join(vec![not_integer, outside]);
    }

    pub(super) fn type_of(&mut self, value: Place) {
        let tags = self.tags(value);
        let mut names =
            Tag::ALL.into_iter().filter(|&tag| tags.contains(tag)).map(|tag| self.context.objects.type_name(tag));
        if let Some(name) = names.next().filter(|&name| names.all(|other| other == name)) {
            return self.give(&[constant(name)]);
        }
        let (names, tag) = (self.word(self.context.objects.type_names().as_ptr() as i64), self.tag(value));
        let name = self.load_fixed(Width::Word, at(names, 0).indexed(tag, 8));
        self.give(&[Place::Tagged(Tag::String, name)]);
    }

    pub(super) fn get_metatable(&mut self, value: Place) {
        let others = self.check_tags(self.failures() > 0, value, Seen::of(Tag::Table), Reason::Argument);
        let value = self.resolve(value);
        let is_open = self.known_to_lack(value, Event::Metatable);
        if let Some(&mut VirtualObject::Table { metatable, .. }) = self.virtual_object(value).filter(|_| is_open) {
            self.give(&[metatable]);
        } else {
            let table = self.bits(value);
            let metatable = self.load_word(Alias::Metatable, Width::Word, table, layout::METATABLE);
            let none = self.branch_with(!Cond::Equal, metatable, 0);
            if !is_open {
                self.expect_class_lacking(table, Event::Metatable);
            }
            self.give(&[Place::Tagged(Tag::Table, metatable)]);
            self.resume(none);
            self.give(&[NIL]);
        }
        self.resume(others);
    }

    /// The class of a metatable, if it is known and gives its tables no finalizer. The code then relies on it.
    fn class_of(&mut self, metatable: Place) -> Option<ClassId> {
        let class = if let Place::Constant(metatable) = metatable {
            self.context.objects.class_of_metatable(metatable.as_table()?)
        } else {
            let VirtualObject::Table { shape, metatable: its_own, fields, .. } =
                self.virtual_object(metatable)?.clone()
            else {
                return None;
            };
            (its_own == NIL).then_some(())?;
            let mut entries = Vec::new();
            for (key, &field) in self.context.objects.shapes.keys_backwards(shape).zip(fields.iter().rev()) {
                match (key.event(), self.resolve(field)) {
                    (Some(event), Place::Constant(value)) if !value.is_nil() => entries.push((event, value)),
                    (Some(_), _) => return None,
                    (None, _) => {}
                }
            }
            entries.sort_unstable_by_key(|entry| entry.0 as u8);
            self.context.objects.class_with(&entries)
        };
        let description = self.context.objects.shapes.class(class);
        (description.is_known() && description.lacks(Event::Gc)).then(|| {
            self.assume(Watch::Class(class));
            class
        })
    }

    pub(super) fn set_metatable(&mut self, table: Place, metatable: Place) {
        if metatable == NIL {
            return;
        }
        let (table, metatable) =
            (self.expect(table, Tag::Table, Reason::Argument), self.expect(metatable, Tag::Table, Reason::Argument));
        let is_known = table != metatable && self.known_to_lack(table, Event::Metatable) && !self.state.is_dead;
        let shapes =
            self.shape_of(table).filter(|_| is_known).and_then(|shape| Some((shape, self.class_of(metatable)?)));
        let Some((shape, next)) =
            shapes.map(|(shape, class)| (shape, self.context.objects.shape_with_class(shape, class)))
        else {
            let args = [self.bits(table), self.bits(metatable)];
            let is_done = self.runtime(Helper::TrySetMetatable, &args);
            self.guard_with(!Cond::Equal, is_done, 0, Reason::Argument);
            self.state
                .facts
                .retain(|fact| !matches!(fact.alias, Alias::Layout(_) | Alias::Metatable | Alias::Unobserved));
            return self.give(&[table]);
        };
        self.built.shapes.insert(next);
        if let Place::Object(number) = metatable {
            self.objects[number as usize].is_metatable = true;
        }
        if let Some(VirtualObject::Table { shape, metatable: place, .. }) = self.virtual_object(table) {
            (*shape, *place) = (next, metatable);
            return self.give(&[table]);
        }
        let (bits, metatable) = (self.bits(table), self.bits(metatable));
        self.check_unobserved(false, bits);
        self.store(Width::Word, at(bits, layout::METATABLE), metatable);
        self.forget(Alias::Layout(shape));
        self.forget(Alias::Metatable);
        self.change_shape(bits, next);
        self.give(&[table]);
    }

    pub(super) fn pairs(&mut self, table: Place) {
        let table = self.expect(table, Tag::Table, Reason::Argument);
        if !self.known_to_lack(table, Event::Pairs) {
            let bits = self.bits(table);
            self.expect_class_lacking(bits, Event::Pairs);
        }
        self.give(&[constant(&NEXT), table, NIL]);
    }

    pub(super) fn ipairs(&mut self, list: Place) {
        self.give(&[constant(&IPAIRS_STEP), list, constant(0)]);
    }

    pub(super) fn next_entry(&mut self, table: Place, key: Place) {
        let table = self.unbox(table, Tag::Table, Reason::Argument);
        let mut start = self.begin_traversal(table);
        if key != NIL {
            let [tag, bits] = self.words(key);
            start = self.runtime(Helper::CursorAfter, &[table, tag, bits]);
            self.guard_with(!Cond::Equal, start, -1, Reason::Argument);
        }
        let args = [table, start, self.base(Base::Outgoing(0))];
        self.graph.outgoing_slots = self.graph.outgoing_slots.max(2);
        let cursor = self.runtime(Helper::AdvanceOnce, &args);
        let empty = self.branch_with(!Cond::Equal, cursor, 0);
        let entry = [0, layout::SLOT].map(|offset| self.load_value(at(args[2], offset), Seen::default()));
        self.give(&entry);
        self.resume(empty);
        self.give(&[NIL]);
    }

    pub(super) fn raw_get(&mut self, table: Place, key: Place) {
        let table = self.unbox(table, Tag::Table, Reason::Argument);
        let value = self.find_value(table, key, Seen::default());
        self.give(&[value]);
    }

    pub(super) fn raw_equal(&mut self, left: Place, right: Place) {
        let words = [self.words(left), self.words(right)].concat();
        let operands = [self.helper(Helper::RawEquals, &words), self.word(0)];
        let is_equal = self.boolean(!Cond::Equal, operands);
        self.give(&[is_equal]);
    }

    pub(super) fn convert_to_number(&mut self, value: Place) {
        if self.tags(value).is_within(Seen::NUMBER) {
            return self.give(&[value]);
        }
        let words = self.words(value);
        let tag = self.helper(Helper::ToNumber, &words);
        let number = self.returned(tag);
        self.limit_tags(tag, Seen::NUMBER.with(Tag::Nil));
        self.give(&[number]);
    }

    pub(super) fn convert_to_string(&mut self, value: Place) {
        if self.tags(value).is_within(Seen::NUMBER) && self.numbers_lack_metatable() {
            let text = self.join_text(&[value]);
            self.give(&[text]);
        }
    }
}
