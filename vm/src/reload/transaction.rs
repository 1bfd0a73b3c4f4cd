//! A reload from start to end, which happens whole or not at all.

use std::sync::Arc;

use foldhash::HashSet;

use super::instance::{self, INSTANCES, Instance, Owned, Status, function_note};
use super::matching::Matching;
use super::plan::{self, Plan};
use super::update::Update;
use super::{Note, Report, Version, layout};
use crate::Context;
use crate::bytecode::short_name;
use crate::compiler::scope::MAX_UPVALUES;
use crate::exec::Failure;
use crate::heap::Gc;
use crate::object::{Event, Pending, Proto, Value};
use crate::objects::LOADED;
use crate::syntax::FunctionId;

/// The name of the function that migrates a module's state: a field of its export, or one of its top-level locals.
const HOOK: &str = "__reload";

/// Why a reload did not happen.
#[derive(Debug)]
pub enum ReloadError {
    /// The message gives the place and the cause.
    Failed(Vec<u8>),
    OutOfMemory,
    /// The outermost call is ending. `Limits::halt` says why.
    Halted,
}

impl ReloadError {
    /// The error for a failure of an item.
    pub(super) fn at(context: &mut Context, instance: &Instance, item: usize, failure: Failure) -> Self {
        Self::new(context, &instance.version, instance.version.outline.items[item].line, failure)
    }

    fn new(context: &mut Context, version: &Version, line: u32, failure: Failure) -> Self {
        let value = match failure {
            Failure::Error(value) => value,
            Failure::OutOfMemory(_) => return Self::OutOfMemory,
            Failure::Halt => return Self::Halted,
        };
        let type_name = value.type_name();
        let text = context.objects.coerce_to_string(value).or_else(|| {
            let handler =
                Some(context.objects.metamethod(value, Event::ToString)).filter(|handler| !handler.is_nil())?;
            context.call_protected(handler, &[value]).ok()?.as_string()
        });
        let cause =
            text.map_or_else(|| format!("(error object is a {type_name} value)").into(), |text| text.bytes().to_vec());
        let file = [&short_name(version.source().name())[..], b":"].concat();
        Self::Failed(if cause.starts_with(&file) { cause } else { [file, format!("{line}: ").into(), cause].concat() })
    }

    fn refusal(version: &Version, problem: &str) -> Self {
        Self::Failed([b"module '", version.name(), b"' ", problem.as_bytes()].concat())
    }
}

/// Vm operations fail here only for want of memory.
fn checked<T>(
    context: &mut Context,
    operation: impl FnOnce(&mut Context) -> Result<T, Pending>,
) -> Result<T, ReloadError> {
    operation(context).map_err(|pending| {
        context.pending.take_failure(pending);
        ReloadError::OutOfMemory
    })
}

/// Brings each module to its new version, in this order, and gives a report for each. If one fails, none has changed. It may
/// collect, run script code and invalidate compiled code.
pub fn reload(context: &mut Context, versions: &[Arc<Version>]) -> Result<Vec<Report>, ReloadError> {
    let mut names = HashSet::default();
    let (mut has_work, mut is_crowded) = (false, false);
    for version in versions {
        if context.has_journal() {
            return Err(ReloadError::refusal(version, "cannot be reloaded during another reload"));
        }
        if !names.insert(version.name()) {
            return Err(ReloadError::refusal(version, "is given twice"));
        }
        let old = find(context, version)?;
        has_work |= !old.version.is_same_as(version);
        let mut revisions = old.protos.iter().flatten().filter_map(|proto| proto.revision.get());
        is_crowded |= revisions.any(|revision| {
            revision.claims.len() > MAX_UPVALUES / 2
                && revision.claims.iter().filter(|it| it.is_none()).count() > MAX_UPVALUES / 4
        });
    }
    if !has_work {
        return Ok(versions.iter().map(|version| empty_report(version)).collect());
    }
    if is_crowded {
        // That frees the indices of upvalues which only dead revisions use.
        context.collector().collect_fully();
    }
    context.open_journal();
    let outcome = transact(context, versions);
    if outcome.is_err() {
        context.roll_back_journal();
    }
    context.close_journal();
    outcome
}

fn find(context: &mut Context, version: &Version) -> Result<Owned, ReloadError> {
    Owned::find(context, version.name())
        .ok_or_else(|| ReloadError::refusal(version, "is not loaded as a reloadable module"))
}

fn empty_report(version: &Version) -> Report {
    Report { module: String::from_utf8_lossy(version.name()).into_owned(), ..Report::default() }
}

/// The reload of one module, ready to be carried out. The journal keeps both instances alive.
struct Change {
    old: Owned,
    new: Owned,
    plan: Plan,
    successions: Vec<(Gc<Proto>, Gc<Proto>)>,
    report: Report,
}

impl Change {
    fn update<'a>(&'a mut self, context: &'a mut Context) -> Update<'a> {
        Update { context, old: &self.old, new: &self.new, plan: &self.plan, report: &mut self.report }
    }
}

fn transact(context: &mut Context, versions: &[Arc<Version>]) -> Result<Vec<Report>, ReloadError> {
    let mut changes = versions.iter().map(|version| prepare(context, version)).collect::<Result<Vec<_>, _>>()?;
    // A module that a failed reload required has had its own writes undone, so it must be forgotten.
    for table in [LOADED, INSTANCES] {
        checked(context, |context| {
            context.registry_table(table).and_then(|table| context.record(|journal| journal.table(table)))
        })?;
    }
    let constants: Result<Vec<_>, _> =
        changes.iter_mut().map(|change| change.update(context).find_constants()).collect();
    let constants = constants?;
    for Change { new, successions, .. } in &changes {
        checked(context, |context| {
            successions.iter().try_for_each(|&(old, new)| context.supersede(old, new))?;
            instance::register(context, INSTANCES, new.version.name(), new.0.into())
        })?;
    }
    for (change, constants) in changes.iter_mut().zip(constants) {
        change.update(context).apply(&constants)?;
    }
    for change in changes.iter().filter(|change| !change.report.is_empty()) {
        migrate(context, &change.new)?;
    }
    Ok(changes.into_iter().map(|change| change.report).collect())
}

/// Matches, plans and links. It does not collect, and changes nothing that a script can see.
fn prepare(context: &mut Context, version: &Arc<Version>) -> Result<Change, ReloadError> {
    let (old, mut report) = (find(context, version)?, empty_report(version));
    let matching = Matching::new(&old.version, version);
    let mut plan = plan::plan(&old, version, &matching, &mut report);
    let olds: Vec<_> = matching.functions.old_of.iter().map(|&function| old.protos[function?]).collect();
    let code = layout::compile_after(version, &olds).map_err(|error| ReloadError::Failed(error.message))?;
    let cell = |partner: &Option<usize>| {
        partner.map_or_else(|| context.objects.new_cell(Value::NIL), |index| old.cell(index as u16))
    };
    let cells: Vec<_> = matching.variables.old_of.iter().map(cell).collect();
    let linked = layout::link(context, &code, &cells, &olds);
    let (arguments, statuses) = (old.arguments.clone(), std::mem::take(&mut plan.statuses));
    let new =
        Instance { version: version.clone(), code, root: linked.root, protos: linked.protos, arguments, statuses };
    let new = Owned::new(context, new);
    checked(context, |context| {
        [old, new].iter().try_for_each(|instance| context.record(|journal| journal.keep(instance.0.into())))
    })?;
    report
        .left
        .extend(linked.breaks.into_iter().map(|(function, reason)| function_note(version, function).because(reason)));
    report_patches(context, (&old, &new), &linked.successions, &mut report);
    report_ambiguities(version, &matching, &mut report);
    Ok(Change { old, new, plan, successions: linked.successions, report })
}

fn report_patches(
    context: &Context,
    (old, new): (&Instance, &Instance),
    successions: &[(Gc<Proto>, Gc<Proto>)],
    report: &mut Report,
) {
    let scripts = context.activations().filter_map(|activation| activation.script);
    let running: HashSet<_> = scripts.filter_map(|(proto, _)| Some(proto.revision.get()?.newest)).collect();
    let items = new.version.outline.items.iter().zip(&new.statuses).filter(|(_, status)| **status == Status::Withheld);
    let withheld: HashSet<FunctionId> = items.flat_map(|(item, _)| item.digest.functions.iter().copied()).collect();
    let body =
        |instance: &Instance, proto: Gc<Proto>| instance.version.outline.functions[proto.prototype.index as usize].body;
    for &(_, proto) in successions.iter().filter(|pair| body(old, pair.0) != body(new, pair.1)) {
        let function = FunctionId(proto.prototype.index);
        let note = function_note(&new.version, function);
        if withheld.contains(&function) {
            report.left.push(note.because("an earlier edit of it was ambiguous"));
            continue;
        }
        if proto.revision.get().is_some_and(|revision| running.contains(&revision.newest)) {
            report.left.push(note.clone().because("a call that is running finishes on its old code"));
        }
        report.patched.push(note);
    }
    report.patched.sort_by_key(|note| note.line);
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

/// Calls the module's hook, if it has one.
fn migrate(context: &mut Context, module: &Instance) -> Result<(), ReloadError> {
    let export = instance::export(context, module.version.name()).unwrap_or(Value::NIL);
    let local = module.code.root.upvalues.iter().rposition(|upvalue| upvalue.name.as_deref() == Some(HOOK.as_bytes()));
    let hook = match (local, export.as_table()) {
        (Some(index), _) => module.cell(index as u16).get(),
        (None, Some(table)) => context.objects.get_named(table, HOOK),
        (None, None) => Value::NIL,
    };
    if !hook.is_function() {
        return Ok(());
    }
    let line = hook.as_closure().map_or(0, |closure| closure.proto.get().prototype.first_line);
    let outcome = context.call_protected(hook, &[export]);
    outcome.map(drop).map_err(|failure| ReloadError::new(context, &module.version, line, failure))
}
