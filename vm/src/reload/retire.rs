//! Makes the functions that an old statement registered do nothing, once the statement is edited or deleted.
//!
//! Whoever holds such a closure cannot be found, so its function is superseded by a stub. If the statement has only been edited,
//! the function's new form is its *heir*, whose closures have nothing to do with the old ones.

use foldhash::HashSet;

use super::frames::{Frames, stub};
use super::instance::Instance;
use super::matching::Matching;
use super::outline::Role;
use super::plan::Plan;
use super::version::Version;
use crate::Context;
use crate::heap::Gc;
use crate::object::{Pending, Proto, Revision};
use crate::syntax::FunctionId;

/// An old function whose closures are to do nothing.
pub(super) struct Retired {
    pub proto: Gc<Proto>,
    /// The old item that it is written in.
    pub item: usize,
    /// Whether the edited statement may well not register its heir, as after `if not started then`.
    pub may_stay: bool,
}

/// The functions that the plan's abandoned items have registered.
pub(super) fn find(old: &Instance, new: &Version, matching: &Matching, plan: &Plan) -> Vec<Retired> {
    let (olds, news) = (&old.version.outline.functions, &new.outline.functions);
    let running = plan.steps.iter().filter(|step| step.is_edited).flat_map(|step| {
        let fields = new.outline.items[step.item].definition.as_ref().map_or(0, |definition| definition.fields);
        &new.outline.items[step.item..=step.item + fields]
    });
    let made_again: HashSet<FunctionId> = running.flat_map(|item| &item.digest.functions).copied().collect();
    let mut retired = Vec::new();
    for &index in &plan.abandoned {
        let item = &old.version.outline.items[index];
        let is_registered = |function: &&FunctionId| {
            let heir = matching.functions.new_of[function.index()].map(|heir| FunctionId(heir as u32));
            heir.is_none_or(|heir| made_again.contains(&heir))
                && match olds[function.index()].role {
                    Role::Argument => true,
                    // The methods in `Class { ... }` must go on serving the objects of the old class.
                    _ if item.definition.is_some() => false,
                    Role::Entry | Role::Local => true,
                    Role::Other => heir.is_none(),
                }
        };
        let mut waiting: Vec<_> =
            item.digest.functions.iter().filter(is_registered).map(|it| (it.index(), false)).collect();
        while let Some((function, is_nested)) = waiting.pop() {
            let Some(proto) = old.protos[function].filter(|proto| proto.closures.get() > 0) else { continue };
            let (outline, heir) = (&olds[function], matching.functions.new_of[function].map(|heir| &news[heir]));
            let has_same_guard = |conditions| outline.conditions == conditions && conditions != 0;
            retired.push(Retired {
                proto,
                item: index,
                may_stay: heir.is_some_and(|it| is_nested || has_same_guard(it.conditions)),
            });
            let passed = outline.children.iter().filter(|child| olds[child.index()].role == Role::Argument);
            waiting.extend(passed.map(|child| (child.index(), true)));
        }
    }
    retired
}

impl Context {
    /// Supersedes `old` by a function that does nothing.
    pub(super) fn retire(&mut self, old: Gc<Proto>) -> Result<(), Pending> {
        let Some(Revision { newest, claims, taken, .. }) = old.revision.get().map(Box::as_ref) else { return Ok(()) };
        let revision =
            Revision { newest: *newest, claims: claims.clone(), taken: taken.clone(), frames: Frames::of_stub() };
        let stub = self.objects.new_proto_after(stub(&old.prototype), Some(old));
        self.objects.link_with(stub, [].into());
        self.objects.give_revision(stub, revision);
        self.supersede(old, stub)
    }

    /// Has the closures of a function that was retired in this reload take the code of its heir after all.
    pub(super) fn reinstate(&mut self, old: Gc<Proto>, heir: Gc<Proto>) -> Result<(), Pending> {
        let (Some(revision), stub) = (old.revision.get(), super::supersede::newest(old)) else { return Ok(()) };
        self.record(|journal| journal.cell(revision.newest))?;
        self.objects.set_cell(revision.newest, heir.into());
        heir.takes_old_closures.set(true);
        stub.is_superseded.set(true);
        stub.refresh_plain();
        [stub, heir].into_iter().for_each(|proto| self.objects.count_closure(proto, None));
        Ok(())
    }
}
