//! The reload of one module within a transaction: its stages, and what each adds to the report.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::HashSet;

use super::frames::{Stuck, Survey};
use super::inputs::{self, Inputs};
use super::instance::{self, INSTANCES, Instance, Owned, Status, function_note};
use super::layout::{self, Predecessors};
use super::matching::Matching;
use super::plan::{self, Plan};
use super::retire::{self, Retired};
use super::transaction::checked;
use super::update::Update;
use super::{Note, ReloadError, Report, Version};
use crate::Context;
use crate::heap::Gc;
use crate::object::{Pending, Proto, Value};
use crate::syntax::FunctionId;

/// See the module. The methods are the stages, in order. The journal keeps both instances alive.
pub(super) struct Change {
    pub old: Owned,
    pub new: Owned,
    pub report: Report,
    plan: Plan,
    successions: Vec<(Gc<Proto>, Gc<Proto>)>,
    retired: Vec<Retired>,
    heirs: Vec<(Gc<Proto>, Gc<Proto>)>,
    inputs: Inputs,
    /// By step of the plan.
    constants: Vec<bool>,
    /// What becomes of the abandoned items. A note with a reason is about something that is left.
    abandoned: Vec<(usize, Note)>,
}

impl Change {
    /// Matches, plans and links. It does not collect, and changes nothing that a script can see.
    pub fn prepare(context: &mut Context, old: Owned, version: &Arc<Version>) -> Result<Self, ReloadError> {
        let (matching, mut report) = (Matching::new(&old.version, version), Report::of(version));
        let mut plan = plan::plan(&old, version, &matching, &mut report);
        let retired = retire::find(&old, version, &matching, &plan);
        let olds: Vec<_> = matching.functions.old_of.iter().map(|&function| old.protos[function?]).collect();
        let code = layout::compile_after(version, &olds).map_err(|error| ReloadError::Failed(error.message))?;
        let cell = |partner: &Option<usize>| {
            partner.map_or_else(|| context.objects.new_cell(Value::NIL), |index| old.cell(index as u16))
        };
        let cells: Vec<_> = matching.variables.old_of.iter().map(cell).collect();
        let before = Predecessors { olds: &olds, retired: &retired.iter().map(|it| it.proto).collect::<Vec<_>>() };
        let layout::Linked { root, protos, successions, heirs, breaks } =
            layout::link(context, (version, &code), &cells, before);
        let new = Instance {
            version: version.clone(),
            code,
            root,
            protos,
            arguments: old.arguments.clone(),
            statuses: std::mem::take(&mut plan.statuses),
            undos: context.objects.new_table(0, 0),
            running: Cell::default(),
            load: old.load.clone(),
        };
        let new = Owned::new(context, new);
        checked(context, |context| {
            [old, new].iter().try_for_each(|instance| context.record(|journal| journal.keep(instance.0.into())))?;
            let kept = (0..old.statuses.len()).filter(|index| plan.abandoned.binary_search(index).is_err());
            kept.filter_map(|index| Some((matching.items.new_of[index]?, old.undo_list(index)?)))
                .try_for_each(|(item, list)| context.set_integer(new.undos, item as i64, list.into()))
        })?;
        report
            .left
            .extend(breaks.into_iter().map(|(function, reason)| function_note(version, function).because(reason)));
        report_ambiguities(version, &matching, &mut report);
        let (inputs, constants, abandoned) = Default::default();
        let mut change = Self { old, new, report, plan, successions, retired, heirs, inputs, constants, abandoned };
        change.report_patches();
        change.describe_abandoned(context, &matching);
        Ok(change)
    }

    /// Whether it does more than patch functions.
    pub fn runs_statements(&self) -> bool {
        !(self.plan.steps.is_empty() && self.plan.removals.is_empty() && self.abandoned.is_empty())
    }

    /// Notes what has to be known of the state from before the reload.
    pub fn look_before(&mut self, context: &mut Context) -> Result<(), ReloadError> {
        self.inputs = checked(context, |context| Inputs::of(context, &self.new))?;
        let mut update = Update { context, new: &self.new, inputs: &self.inputs, report: &mut self.report };
        self.constants = update.find_constants(&self.old, &self.plan)?;
        Ok(())
    }

    /// Makes the calls that undo the abandoned items, while they still have their old code.
    pub fn undo(&self, context: &mut Context) -> Result<(), ReloadError> {
        self.plan.abandoned.iter().rev().try_for_each(|&item| {
            self.old.undo(context, item).map_err(|failure| ReloadError::at(context, &self.old, item, failure))
        })
    }

    pub fn patch(&self, context: &mut Context) -> Result<(), Pending> {
        self.successions.iter().try_for_each(|&(old, new)| context.supersede(old, new))?;
        self.retired.iter().try_for_each(|retired| context.retire(retired.proto))?;
        instance::register(context, INSTANCES, self.new.version.name(), self.new.0.into())
    }

    pub fn update(&mut self, context: &mut Context) -> Result<(), ReloadError> {
        let mut update = Update { context, new: &self.new, inputs: &self.inputs, report: &mut self.report };
        update.run_removals(&self.old, &self.plan)?;
        update.run_steps(&self.plan.steps, &self.constants, self.plan.emptied.clone())?;
        for &(old, heir) in self.heirs.iter().filter(|(_, heir)| heir.closures.get() == 0) {
            if let Some(retired) = self.retired.iter().find(|it| it.proto == old && it.may_stay) {
                checked(context, |context| context.reinstate(old, heir))?;
                let note = self.abandoned.iter_mut().find(|(item, _)| *item == retired.item);
                if let Some((_, note)) = note.filter(|_| heir.parent.get() == Some(self.new.root.proto())) {
                    note.reason =
                        Some("its function still acts, since the new statement has registered no other".into());
                }
            }
        }
        for (_, note) in self.abandoned.drain(..) {
            if note.reason.is_some() { &mut self.report.left } else { &mut self.report.removed }.push(note);
        }
        Ok(())
    }

    /// Makes the new main chunk the one that a frame of an old one moves to.
    pub fn replace_main_chunk(&self, context: &mut Context) {
        if let Some(revision) = self.new.root.proto().revision.get() {
            context.objects.set_cell(revision.newest, self.new.root.into());
        }
    }

    /// Adds what becomes of the calls that are running.
    pub fn into_report(self, survey: &Survey) -> Report {
        let Self { old, new, mut report, plan, .. } = self;
        let note_of = |proto: Gc<Proto>| function_note(&new.version, FunctionId(proto.prototype.index));
        let root = new.root.proto();
        let entry = survey.entries.get(&root).copied().unwrap_or(usize::MAX);
        let reached: Vec<_> = plan.deferred.iter().filter(|it| it.0 >= entry).map(|it| &it.1).collect();
        report.left.retain(|note| !reached.contains(&note));
        report.patched.extend(reached.first().map(|first| Note { line: first.line, ..note_of(root) }));
        let is_current = |proto: Gc<Proto>| new.protos.get(proto.prototype.index as usize) == Some(&Some(proto));
        let is_edited = |proto: Gc<Proto>| {
            is_current(proto)
                && if proto == root { !plan.deferred.is_empty() } else { report.patched.contains(&note_of(proto)) }
        };
        let mut stuck: Vec<_> = survey.stuck.iter().filter(|((proto, _), _)| is_edited(*proto)).collect();
        stuck.sort_by_key(|((proto, why), _)| (proto.prototype.first_line, proto.prototype.index, why));
        for ((proto, why), &count) in stuck {
            let line = if *proto == root { plan.deferred[0].1.line } else { proto.prototype.first_line };
            report.left.push(Note { line, ..note_of(*proto) }.because(describe(why, count)));
        }
        // These have no successor: they are deleted, renamed or ambiguous, or their closures cannot take the new code.
        for &proto in old.protos.iter().flatten().filter(|it| !it.is_superseded.get() && **it != old.root.proto()) {
            if let Some(&count @ 1..) = survey.running.get(&proto).filter(|_| !is_current(proto)) {
                let note = function_note(&old.version, FunctionId(proto.prototype.index));
                report.left.push(note.because(describe(&Stuck::Straight, count)));
            }
        }
        report
    }

    fn report_patches(&mut self) {
        let (old, new) = (&*self.old, &*self.new);
        let items =
            new.version.outline.items.iter().zip(&new.statuses).filter(|(_, status)| **status == Status::Withheld);
        let withheld: HashSet<FunctionId> = items.flat_map(|(item, _)| item.digest.functions.iter().copied()).collect();
        let body = |instance: &Instance, proto: Gc<Proto>| {
            instance.version.outline.functions[proto.prototype.index as usize].body
        };
        for &(_, proto) in self.successions.iter().filter(|pair| body(old, pair.0) != body(new, pair.1)) {
            let function = FunctionId(proto.prototype.index);
            let note = function_note(&new.version, function);
            match withheld.contains(&function) {
                true => self.report.left.push(note.because("an earlier edit of it was ambiguous")),
                false => self.report.patched.push(note),
            }
        }
        self.report.patched.sort_by_key(|note| note.line);
    }

    fn describe_abandoned(&mut self, context: &mut Context, matching: &Matching) {
        let (old, new) = (&*self.old, &*self.new);
        let fresh = (0..new.statuses.len()).filter(|&index| matching.is_edited[index]);
        let fresh: HashSet<String> = fresh.map(|index| new.item_note(index).name).collect();
        for &index in &self.plan.abandoned {
            let (item, note) = (&old.version.outline.items[index], old.item_note(index));
            let is_stopped = old.undo_list(index).is_some() || self.retired.iter().any(|it| it.item == index);
            let passed = if item.digest.is_opaque { inputs::passed(context, old, item) } else { Vec::new() };
            // An edited `print` is not worth a note.
            let may_act = passed.iter().any(|value| value.is_function())
                || item.definition.is_none()
                    && (passed.iter().any(|value| value.as_table().is_some())
                        || !item.digest.functions.is_empty()
                        || !fresh.contains(&note.name));
            if is_stopped {
                self.abandoned.push((index, note));
            } else if may_act {
                self.abandoned.push((index, note.because("what the old statement did stays done")));
            }
        }
    }
}

fn describe(why: &Stuck, count: usize) -> String {
    let calls = if count == 1 { "a call that is running".into() } else { format!("{count} calls that are running") };
    let (finish, keep, its) = if count == 1 { ("finishes", "keeps", "its") } else { ("finish", "keep", "their") };
    match why {
        Stuck::Straight => format!("{calls} {finish} on {its} old code"),
        Stuck::InLoop(reason) => format!("{calls} {finish} {its} loop on the old code, since {reason}"),
        Stuck::Value(what) => format!("{calls} {keep} the old value of {what}"),
    }
}

fn report_ambiguities(version: &Version, matching: &Matching, report: &mut Report) {
    for &function in &matching.ambiguous_functions {
        let reason = "several functions of this name have changed, so the old ones keep their code";
        report.ambiguous.push(function_note(version, function).because(reason));
    }
    for &variable in &matching.ambiguous_variables {
        let name = version.code.root.upvalues[variable].name.as_deref().unwrap_or_default().escape_ascii().to_string();
        let mut items = version.outline.items.iter();
        let first =
            items.find(|item| item.definition.as_ref().is_some_and(|it| usize::from(it.place.variable) == variable));
        let reason = "several locals of this name have changed, so it starts afresh";
        report.ambiguous.push(Note::new(name, first.map_or(0, |item| item.line)).because(reason));
    }
    report.ambiguous.sort_by(|left, right| (left.line, &left.name).cmp(&(right.line, &right.name)));
}
