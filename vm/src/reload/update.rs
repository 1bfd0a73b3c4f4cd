//! Carries out a plan: removes the old definitions, and runs the new ones. The context's journal is open throughout.

use foldhash::HashSet;

use super::instance::{Instance, register};
use super::outline::{EXPORT, Initial, Item, Key, Place, Target};
use super::plan::{self, Plan, Step};
use super::{ReloadError, Report};
use crate::Context;
use crate::compiler::{Piece, generate_piece};
use crate::exec::Failure;
use crate::heap::{Gc, Header};
use crate::object::{Closure, Pending, Table, Tag, Value};
use crate::objects::LOADED;
use crate::syntax::{Literal, StatementId};

type Outcome<T = ()> = Result<T, Failure>;

pub(super) struct Update<'a> {
    pub context: &'a mut Context,
    pub old: &'a Instance,
    pub new: &'a Instance,
    pub plan: &'a Plan,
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
    pub fn find_constants(&mut self) -> Result<Vec<bool>, ReloadError> {
        let (old, plan) = (self.old, self.plan);
        let constants = plan.steps.iter().map(|step| match step.old.filter(|_| !step.is_edited) {
            Some(index) => {
                self.is_constant(index).map_err(|failure| ReloadError::at(self.context, old, index, failure))
            }
            None => Ok(false),
        });
        constants.collect()
    }

    /// A place is a constant if it holds what its expression gives. Where that cannot be tried without an effect, it is one
    /// if nothing else stores in it, and it holds no object whose state would be lost.
    fn is_constant(&mut self, index: usize) -> Outcome<bool> {
        let item = &self.old.version.outline.items[index];
        let Some(definition) = item.definition.as_ref().filter(|_| !item.digest.reads.is_empty()) else {
            return Ok(false);
        };
        let Some(live) = unless_error(self.read(self.old, index))? else { return Ok(false) };
        if item.digest.is_opaque {
            return Ok(definition.is_only_store && (!live.is_collectable() || live.tag() == Tag::String));
        }
        match definition.initial {
            _ if definition.is_only_store && matches!(definition.target, Target::Variable) => Ok(true),
            Initial::Expression(value) => {
                let given = unless_error(self.run(self.old, item, Piece::Value(value), &self.old.arguments))?;
                Ok(given.is_some_and(|given| given.raw_equals(live)))
            }
            _ => Ok(false),
        }
    }

    pub fn apply(&mut self, constants: &[bool]) -> Result<(), ReloadError> {
        let (old, new, plan) = (self.old, self.new, self.plan);
        for &index in &plan.removals {
            self.remove(index).map_err(|failure| ReloadError::at(self.context, old, index, failure))?;
        }
        self.report.removed.reverse();
        let mut progress = Progress { changed: plan.emptied.clone(), ..Progress::default() };
        for (step, &is_constant) in plan.steps.iter().zip(constants) {
            let outcome = self.step(step, is_constant, &mut progress);
            outcome.map_err(|failure| ReloadError::at(self.context, new, step.item, failure))?;
        }
        Ok(())
    }

    fn remove(&mut self, index: usize) -> Outcome {
        let (old, note) = (self.old, self.old.item_note(index));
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

    fn step(&mut self, step: &Step, is_constant: bool, progress: &mut Progress) -> Outcome {
        let (new, index) = (self.new, step.item);
        let item = &new.version.outline.items[index];
        let must_run = step.is_edited || plan::is_stored_in(item, &progress.changed);
        if index < progress.covered || !(must_run || plan::reads(item, &progress.changed)) {
            return Ok(());
        }
        if !must_run && !is_constant {
            let reason = match item.definition {
                Some(_) => "it holds state, so it does not follow the value that it was made from",
                None => "it used a value that has changed, and is not run again",
            };
            self.report.left.push(new.item_note(index).because(reason));
            return Ok(());
        }
        let Some(definition) = &item.definition else {
            self.run(new, item, Piece::Statement(item.statement), &new.arguments)?;
            self.report.run.push(new.item_note(index));
            return Ok(());
        };
        progress.covered = index + 1 + definition.fields;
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
        if before.is_none_or(|before| before.tag() != value.tag() || !before.raw_equals(value)) {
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
        outcome.map_err(|pending| self.context.pending.take_failure(pending))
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
        let value = match literal {
            Literal::Nil => Value::NIL,
            Literal::Boolean(boolean) => boolean.into(),
            Literal::Integer(integer) => integer.into(),
            Literal::Float(float) => float.into(),
            Literal::String(text) => self.context.objects.string(&instance.version.tree.symbols[text]).into(),
        };
        self.keep(value)
    }

    /// The table that a field of a constructor lies in, if there still is one, and its key unless it is the metatable.
    fn locate(&mut self, instance: &Instance, table: usize, key: Key) -> Outcome<Option<(Gc<Table>, Option<Value>)>> {
        let item = &instance.version.outline.items[table];
        let Some(table) = self.read(instance, table)?.as_table() else { return Ok(None) };
        let key = match key {
            Key::Literal(literal) => Some(self.literal(instance, literal)?),
            Key::Computed(key) => Some(self.run(instance, item, Piece::Value(key), &[])?),
            Key::Metatable => None,
        };
        Ok(Some((table, key)))
    }

    /// What the place of a definition holds.
    fn read(&mut self, instance: &Instance, index: usize) -> Outcome<Value> {
        let item = &instance.version.outline.items[index];
        let Some(definition) = &item.definition else { return Ok(Value::NIL) };
        let value = match definition.target {
            Target::Variable => instance.cell(definition.place.variable).get(),
            Target::Assigned(target) => return self.run(instance, item, Piece::Value(target), &[]),
            Target::Field(table, key) => match self.locate(instance, table, key)? {
                Some((table, Some(key))) => self.context.objects.get(table, key),
                Some((table, None)) => table.metatable.get().into(),
                None => Value::NIL,
            },
        };
        self.keep(value)
    }

    /// Stores in the place of a definition. An edit is no sign that the program changes the place, so the JIT is not told
    /// that it does.
    fn write(&mut self, instance: &Instance, index: usize, value: Value) -> Outcome {
        let item = &instance.version.outline.items[index];
        let Some(definition) = &item.definition else { return Ok(()) };
        let variable = matches!(definition.target, Target::Variable).then(|| instance.cell(definition.place.variable));
        let steady = variable.filter(|cell| !cell.header.has(Header::OVERWRITTEN));
        let stored = match definition.target {
            Target::Variable => {
                let cell = instance.cell(definition.place.variable);
                self.context.record(|journal| journal.cell(cell)).map(|()| self.context.objects.set_cell(cell, value))
            }
            Target::Assigned(target) => self.run(instance, item, Piece::Store(target), &[value]).map(|_| Ok(()))?,
            Target::Field(table, key) => match self.locate(instance, table, key)? {
                Some((table, Some(key))) => self.context.record(|journal| journal.entry(table, key)).and_then(|()| {
                    match key.as_string().filter(|it| it.is_short()) {
                        Some(key) => self
                            .context
                            .objects
                            .try_set_short(table, key, value, true)
                            .map_err(|_| self.context.out_of_memory()),
                        None => self.context.set(table, key, value),
                    }
                }),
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
        steady.inspect(|cell| cell.header.clear(Header::OVERWRITTEN));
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
