//! A reload from start to end, which happens whole or not at all.

use std::sync::Arc;

use foldhash::HashSet;

use super::change::Change;
use super::follow::Followers;
use super::frames::Survey;
use super::instance::{self, INSTANCES, Instance, Owned};
use super::{Report, Version};
use crate::Context;
use crate::bytecode::short_name;
use crate::compiler::scope::MAX_UPVALUES;
use crate::exec::Failure;
use crate::object::{Event, Pending, Value};
use crate::objects::LOADED;

/// The name of the function that migrates a module's state: a field of its export, or one of its top-level locals.
const HOOK: &str = "__reload";

/// Why compiled code is discarded.
const RELOADED: &str = "a function was reloaded";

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
pub(super) fn checked<T>(
    context: &mut Context,
    operation: impl FnOnce(&mut Context) -> Result<T, Pending>,
) -> Result<T, ReloadError> {
    operation(context).map_err(|pending| {
        context.take_failure(pending);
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
        return Ok(versions.iter().map(|version| Report::of(version)).collect());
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

fn transact(context: &mut Context, versions: &[Arc<Version>]) -> Result<Vec<Report>, ReloadError> {
    let changes =
        versions.iter().map(|version| find(context, version).and_then(|old| Change::prepare(context, old, version)));
    let mut changes = changes.collect::<Result<Vec<_>, _>>()?;
    // A module that a failed reload required has had its own writes undone, so it must be forgotten.
    for table in [LOADED, INSTANCES] {
        checked(context, |context| {
            context.registry_table(table).and_then(|table| context.record(|journal| journal.table(table)))
        })?;
    }
    let runs_statements = changes.iter().any(Change::runs_statements);
    let mut followers = Followers::default();
    if runs_statements {
        for other in Owned::all(context)
            .into_iter()
            .filter(|other| changes.iter().all(|it| it.old.0 != other.0))
            .collect::<Vec<_>>()
        {
            followers.add(context, other)?;
        }
        changes.iter_mut().try_for_each(|change| change.look_before(context))?;
    }
    changes.iter().try_for_each(|change| change.undo(context))?;
    let patched = checked(context, |context| changes.iter().try_for_each(|change| change.patch(context)));
    context.objects.code.invalidate_users(|proto| proto.is_superseded.get(), RELOADED);
    patched?;
    for change in changes.iter_mut().filter(|_| runs_statements) {
        change.update(context)?;
        followers.add(context, change.new)?;
        followers.follow(context, change.new, &mut change.report)?;
    }
    for change in changes.iter().filter(|change| !change.report.is_empty()) {
        migrate(context, &change.new)?;
    }

    // Nothing can fail from here on.
    changes.iter().for_each(|change| change.replace_main_chunk(context));
    let survey = Survey::take(context);
    context.objects.code.invalidate_users(|proto| proto.has_routes.get(), RELOADED);
    Ok(changes.into_iter().map(|change| change.into_report(&survey)).collect())
}

/// Calls the module's hook, if it has one.
fn migrate(context: &mut Context, module: &Instance) -> Result<(), ReloadError> {
    let export = instance::export(context, module.version.name()).unwrap_or(Value::NIL);
    let hook = match (module.cell_named(HOOK.as_bytes()), export.as_table()) {
        (Some(local), _) => local.get(),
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
