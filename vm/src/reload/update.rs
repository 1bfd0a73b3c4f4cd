//! Removes a module's old definitions, and runs its new ones and those that follow a change. The context's journal is open throughout.

use foldhash::HashSet;

use super::inputs::{self, Inputs, Location};
use super::instance::{Instance, register};
use super::outline::{EXPORT, Initial, Item, Key, Place, Target};
use super::plan::{self, Plan, Step};
use super::{ReloadError, Report};
use crate::Context;
use crate::compiler::{Piece, generate_piece};
use crate::exec::Failure;
use crate::heap::Gc;
use crate::object::{Closure, Pending, Table, Tag, Value};
use crate::objects::LOADED;
use crate::syntax::{Literal, StatementId};

type Outcome<T = ()> = Result<T, Failure>;

pub(super) struct Update<'a> {
    pub context: &'a mut Context,
    pub new: &'a Instance,
    /// Those of `new`.
    pub inputs: &'a Inputs,
    pub report: &'a mut Report,
}

/// How far the steps have come.
#[derive(Default)]
struct Progress {
    /// The places that have been given another value.
    changed: HashSet<Place>,
    /// The items below this index have been dealt with, as fields of a constructor.
    covered: usize,
    /// The last statement that ran for one of several results.
    shared: Option<StatementId>,
}

impl Update<'_> {
    /// For each step, whether its place is a constant and not state. It must be asked before anything changes.
    pub fn find_constants(&mut self, old: &Instance, plan: &Plan) -> Result<Vec<bool>, ReloadError> {
        let constants = plan.steps.iter().map(|step| match step.old.filter(|_| !step.is_edited) {
            Some(index) => {
                self.is_constant(old, index, true).map_err(|failure| ReloadError::at(self.context, old, index, failure))
            }
            None => Ok(false),
        });
        constants.collect()
    }

    /// A place is a constant if it holds what its expression gives. Where that would have an effect, or its old inputs are gone,
    /// it is one if nothing else stores in it, it holds no object whose state would be lost, and it registers no function.
    fn is_constant(&mut self, instance: &Instance, index: usize, has_inputs: bool) -> Outcome<bool> {
        let item = &instance.version.outline.items[index];
        let Some(definition) = item.definition.as_ref().filter(|_| !item.digest.reads.is_empty()) else {
            return Ok(false);
        };
        let Some(live) = unless_error(self.read(instance, index))? else { return Ok(false) };
        if item.digest.is_opaque || !has_inputs {
            let passes_function = inputs::passed(self.context, instance, item).into_iter().any(Value::is_function);
            let may_register = passes_function || !item.digest.functions.is_empty();
            return Ok(definition.is_only_store
                && !may_register
                && (!live.is_collectable() || live.tag() == Tag::String));
        }
        match definition.initial {
            _ if definition.is_only_store && matches!(definition.target, Target::Variable) => Ok(true),
            Initial::Expression(value) => {
                let given = unless_error(self.run(instance, item, Piece::Value(value), &instance.arguments))?;
                Ok(given.is_some_and(|given| given.raw_equals(live)))
            }
            _ => Ok(false),
        }
    }

    /// [`Update::is_constant`] for an item whose inputs have changed already.
    fn was_constant(&mut self, index: usize) -> Outcome<bool> {
        let replaced = self.inputs.put_back(self.context, self.new, index);
        let (replaced, has_inputs) = (self.check(replaced)?, !self.inputs.have_changed(self.context, self.new, index));
        let is_constant = self.is_constant(self.new, index, has_inputs)?;
        let restored = replaced.into_iter().rev().try_for_each(|(location, value)| location.store(self.context, value));
        self.check(restored).map(|()| is_constant)
    }

    pub fn run_removals(&mut self, old: &Instance, plan: &Plan) -> Result<(), ReloadError> {
        for &index in &plan.removals {
            self.remove(old, index).map_err(|failure| ReloadError::at(self.context, old, index, failure))?;
        }
        self.report.removed.reverse();
        Ok(())
    }

    /// Runs the `steps` that are edited, and each item that has to follow a change. The places in `changed` have gone.
    pub fn run_steps(
        &mut self,
        steps: &[Step],
        constants: &[bool],
        changed: HashSet<Place>,
    ) -> Result<(), ReloadError> {
        let (new, mut progress) = (self.new, Progress { changed, ..Progress::default() });
        let mut steps = steps.iter().zip(constants).peekable();
        for index in 0..new.version.outline.items.len() {
            let outcome = match steps.next_if(|(step, _)| step.item == index) {
                Some((step, &is_constant)) => self.step(step, Some(is_constant), &mut progress),
                None if new.can_repeat(index) => {
                    self.step(&Step { item: index, old: Some(index), is_edited: false }, None, &mut progress)
                }
                None => Ok(()),
            };
            new.running.set(None);
            outcome.map_err(|failure| ReloadError::at(self.context, new, index, failure))?;
        }
        Ok(())
    }

    fn remove(&mut self, old: &Instance, index: usize) -> Outcome {
        let note = old.item_note(index);
        let is_variable = matches!(target_of(old, index), Some(Target::Variable));
        // A variable is simply dropped, since old frames may still use it.
        if !is_variable && let Some(live) = unless_error(self.read(old, index))?.filter(|live| !live.is_nil()) {
            let initial = old.version.outline.items[index].definition.as_ref().map(|definition| definition.initial);
            let is_foreign = |it: Gc<Closure>| it.proto.get().prototype.source.name() != old.version.source().name();
            if matches!(initial, Some(Initial::Function(_))) && live.as_closure().is_some_and(is_foreign) {
                self.report.left.push(note.because("another chunk has defined it since"));
                return Ok(());
            }
            if unless_error(self.write(old, index, Value::NIL))?.is_none() {
                self.report.left.push(note.because("its table refuses nil"));
                return Ok(());
            }
        }
        self.report.removed.push(note);
        Ok(())
    }

    /// Whether an item runs. `is_constant` is given if that was found out beforehand.
    fn must_run(&mut self, step: &Step, is_constant: Option<bool>, progress: &Progress) -> Outcome<bool> {
        let (new, index) = (self.new, step.item);
        let item = &new.version.outline.items[index];
        if step.is_edited || plan::is_stored_in(item, &progress.changed) {
            return Ok(true);
        }
        if !plan::reads(item, &progress.changed) && !self.inputs.have_changed(self.context, new, index) {
            return Ok(false);
        }
        if new.undo_list(index).is_some() || is_constant.map_or_else(|| self.was_constant(index), Ok)? {
            return Ok(true);
        }
        let reason = match item.definition {
            Some(_) => "it holds state, so it does not follow the value that it was made from",
            None => "it used a value that has changed, and is not run again",
        };
        self.report.left.push(new.item_note(index).because(reason));
        Ok(false)
    }

    fn step(&mut self, step: &Step, is_constant: Option<bool>, progress: &mut Progress) -> Outcome {
        let (new, index) = (self.new, step.item);
        let item = &new.version.outline.items[index];
        if index < progress.covered || !self.must_run(step, is_constant, progress)? {
            return Ok(());
        }
        let fields = item.definition.as_ref().map_or(0, |definition| definition.fields);
        (index..=index + fields).rev().try_for_each(|part| new.undo(self.context, part))?;
        new.running.set(Some(index));
        let Some(definition) = &item.definition else {
            self.run(new, item, Piece::Statement(item.statement), &new.arguments)?;
            self.report.run.push(new.item_note(index));
            return Ok(());
        };
        progress.covered = index + 1 + fields;
        if let Target::Field(table, _) = definition.target
            && self.read(new, table)?.as_table().is_none()
        {
            self.report.left.push(new.item_note(index).because("its table has been replaced by another kind of value"));
            return Ok(());
        }
        let before = if step.old.is_some() { unless_error(self.read(new, index))? } else { None };
        let piece = match definition.initial {
            Initial::Nothing if step.old.is_none() && matches!(definition.target, Target::Variable) => return Ok(()),
            Initial::Nothing => None,
            Initial::Expression(value) | Initial::Table(value) => Some(Piece::Value(value)),
            Initial::Function(function) => Some(Piece::Function(function)),
            Initial::Shared => {
                if progress.shared.replace(item.statement) != Some(item.statement) {
                    self.run(new, item, Piece::Statement(item.statement), &new.arguments)?;
                }
                progress.changed.insert(definition.place);
                self.report.run.push(new.item_note(index));
                return Ok(());
            }
        };
        let value = piece.map_or(Ok(Value::NIL), |piece| self.run(new, item, piece, &new.arguments))?;
        self.write(new, index, value)?;
        self.report.run.push(new.item_note(index));
        if before.is_none_or(|before| !inputs::is_same(before, value)) {
            progress.changed.insert(definition.place);
            if definition.place == Place::of(EXPORT) {
                self.replace_export(index, before, value)?;
            }
        }
        Ok(())
    }

    fn replace_export(&mut self, index: usize, before: Option<Value>, value: Value) -> Outcome {
        if before.is_some_and(|before| before.is_collectable() && before.tag() != Tag::String) {
            self.report.left.push(self.new.item_note(index).because("whoever has required the old value keeps it"));
        }
        let stored =
            register(self.context, LOADED, self.new.version.name(), if value.is_nil() { Value::TRUE } else { value });
        self.check(stored)
    }

    fn check<T>(&mut self, outcome: Result<T, Pending>) -> Outcome<T> {
        outcome.map_err(|pending| self.context.take_failure(pending))
    }

    /// Keeps a value alive until the reload ends.
    fn keep(&mut self, value: Value) -> Outcome<Value> {
        let kept = self.context.record(|journal| journal.keep(value));
        self.check(kept).map(|()| value)
    }

    /// Runs a piece of an item among the variables of `instance`.
    fn run(&mut self, instance: &Instance, item: &Item, piece: Piece, arguments: &[Value]) -> Outcome<Value> {
        let tree = &instance.version.tree;
        if let Piece::Value(value) = piece
            && let Some(constant) = instance.code.scopes.constant(tree, value)
        {
            return self.literal(instance, constant);
        }
        let unit = (tree, &*instance.code.scopes, instance.code.root.source.clone());
        let prototype = generate_piece(unit, piece, item.line, item.registers)
            .map_err(|fault| Failure::Error(self.context.objects.string(fault.message).into()))?;
        debug_assert_eq!(crate::bytecode::verify(&prototype), Ok(()));
        let children = prototype.children.iter().map(|child| {
            instance.protos[child.index as usize].unwrap_or_else(|| self.context.objects.new_proto(child.clone()))
        });
        let children = children.collect();
        let proto = self.context.objects.new_proto(prototype);
        proto.heat.set(i32::MAX);
        self.context.objects.link_with(proto, children);
        let closure = self.context.objects.new_closure(proto, |index| instance.root.cells()[index].get());
        let result = self.context.call_protected(closure.into(), arguments)?;
        self.keep(result)
    }

    fn literal(&mut self, instance: &Instance, literal: Literal) -> Outcome<Value> {
        let value = inputs::value_of(self.context, &instance.version.tree, literal);
        self.keep(value)
    }

    /// The table that a field of a constructor lies in, if there still is one, and its key unless it is the metatable.
    fn locate(&mut self, instance: &Instance, table: usize, key: Key) -> Outcome<Option<(Gc<Table>, Option<Value>)>> {
        let Some(found) = self.read(instance, table)?.as_table() else { return Ok(None) };
        Ok(Some((found, self.key(instance, table, key)?)))
    }

    /// The value of a key in the constructor that the item `table` is. The metatable has none.
    fn key(&mut self, instance: &Instance, table: usize, key: Key) -> Outcome<Option<Value>> {
        match key {
            Key::Literal(literal) => self.literal(instance, literal).map(Some),
            Key::Computed(key) => {
                self.run(instance, &instance.version.outline.items[table], Piece::Value(key), &[]).map(Some)
            }
            Key::Metatable => Ok(None),
        }
    }

    /// What the place of a definition holds.
    fn read(&mut self, instance: &Instance, mut index: usize) -> Outcome<Value> {
        let mut keys = Vec::new();
        while let Some(Target::Field(table, key)) = target_of(instance, index) {
            keys.push((table, key));
            index = table;
        }
        let item = &instance.version.outline.items[index];
        let mut value = match item.definition.as_ref().map(|definition| (definition.target, definition.place)) {
            Some((Target::Assigned(target), _)) => self.run(instance, item, Piece::Value(target), &[])?,
            Some((_, place)) => self.keep(instance.cell(place.variable).get())?,
            None => Value::NIL,
        };
        for (constructor, key) in keys.into_iter().rev() {
            let Some(table) = value.as_table() else { return Ok(Value::NIL) };
            let key = self.key(instance, constructor, key)?;
            let field = match key {
                Some(key) => self.context.objects.get(table, key),
                None => self.context.objects.metatable(table.into()).into(),
            };
            value = self.keep(field)?;
        }
        Ok(value)
    }

    /// Stores in the place of a definition.
    fn write(&mut self, instance: &Instance, index: usize, value: Value) -> Outcome {
        let item = &instance.version.outline.items[index];
        let Some(definition) = &item.definition else { return Ok(()) };
        let stored = match definition.target {
            Target::Variable => Location::Cell(instance.cell(definition.place.variable)).store(self.context, value),
            Target::Assigned(target) => self.run(instance, item, Piece::Store(target), &[value]).map(|_| Ok(()))?,
            Target::Field(table, key) => match self.locate(instance, table, key)? {
                Some((table, Some(key))) => Location::Entry(table, key).store(self.context, value),
                Some(_) if !value.is_nil() && value.as_table().is_none() => {
                    Err(self.context.throw_message("bad argument #2 to 'setmetatable' (nil or table expected)"))
                }
                Some((table, None)) => self
                    .context
                    .record(|journal| journal.metatable(table))
                    .map(|()| self.context.objects.set_metatable(table.into(), value.as_table())),
                None => Ok(()),
            },
        };
        self.check(stored)
    }
}

fn target_of(instance: &Instance, index: usize) -> Option<Target> {
    instance.version.outline.items[index].definition.as_ref().map(|definition| definition.target)
}

/// For a look at a place, which a strict table or a missing one may answer with an error.
fn unless_error<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(Failure::Error(_)) => Ok(None),
        other => other.map(Some),
    }
}
