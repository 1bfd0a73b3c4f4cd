//! Which items of the top level a reload removes, and which it runs or may have to.

use foldhash::{HashMap, HashSet};

use super::instance::{Instance, Status, item_note};
use super::matching::Matching;
use super::outline::{Definition, EXPORT, Initial, Item, LoopKind, Place, Target};
use super::{Note, Report, Version};

const AHEAD: &str = "the main chunk has not got past it, and goes on with its old code";

/// See the module.
#[derive(Default)]
pub(super) struct Plan {
    /// The old definitions that go, last first.
    pub removals: Vec<usize>,
    /// The places that are left without a definition.
    pub emptied: HashSet<Place>,
    /// The old items that have run, and are edited or deleted.
    pub abandoned: Vec<usize>,
    /// The notes on edits that only the main chunk itself can run, with their checkpoints.
    pub deferred: Vec<(usize, Note)>,
    pub steps: Vec<Step>,
    /// By new item.
    pub statuses: Vec<Status>,
}

/// A new item that runs if it is edited, or else if the steps before it change what it rests on.
pub(super) struct Step {
    pub item: usize,
    pub old: Option<usize>,
    pub is_edited: bool,
}

pub(super) fn plan(old: &Instance, new: &Version, matching: &Matching, report: &mut Report) -> Plan {
    let mut planner = Planner { old, new, matching, report, plan: Plan::default(), restored: HashSet::default() };
    planner.removals();
    planner.steps();
    planner.abandon();
    planner.defer_deletion();
    planner.plan
}

struct Planner<'a> {
    old: &'a Instance,
    new: &'a Version,
    matching: &'a Matching,
    report: &'a mut Report,
    plan: Plan,
    /// The new definitions that a deleted one had overridden.
    restored: HashSet<usize>,
}

impl Planner<'_> {
    fn removals(&mut self) {
        let Self { old, new, matching, .. } = *self;
        let (olds, news) = (&old.version.outline.items, &new.outline.items);
        let last_definitions: HashMap<Place, usize> = definitions(news).map(|(index, it)| (it.place, index)).collect();
        let last_old: HashMap<Place, usize> = definitions(olds).map(|(index, it)| (it.place, index)).collect();
        // The items below this index are fields of a table that has gone or is replaced.
        let mut covered = 0;
        for (index, item) in olds.iter().enumerate() {
            let partner = matching.items.new_of[index];
            if index < covered || old.is_ahead(old.status(index)) || partner.is_some_and(|it| !matching.is_edited[it]) {
                continue;
            }
            let Some(definition) = &item.definition else { continue };
            let place = matching.new_place(definition.place);
            match place.and_then(|place| last_definitions.get(&place)) {
                Some(&last) if partner.is_none() && last_old[&definition.place] == index => {
                    _ = self.restored.insert(last)
                }
                Some(_) => {}
                None if definition.place == Place::of(EXPORT) => covered = index + 1 + definition.fields,
                // A field of a deleted variable stays, for whoever else has the table.
                None if place.is_none() && !matches!(definition.target, Target::Variable) => {}
                None => {
                    self.plan.removals.push(index);
                    self.plan.emptied.extend(place);
                    covered = index + 1 + definition.fields;
                }
            }
            if partner.is_some() {
                covered = index + 1 + definition.fields;
            }
        }
        self.plan.removals.reverse();
    }

    fn steps(&mut self) {
        let Self { old, new, matching, .. } = *self;
        let olds = &old.version.outline.items;
        let gone = || (0..olds.len()).filter(|&index| matching.items.new_of[index].is_none());
        let gone_effects: HashSet<u64> =
            gone().filter(|&index| olds[index].definition.is_none()).map(|index| olds[index].digest.hash).collect();
        let mut unsettled = self.plan.emptied.clone();
        // The status of the first item that the module's first run has not finished, once the new items have passed it.
        let mut frontier = None;
        let mut gap = self.unfinished_after(0);
        let running = (0..olds.len()).find(|&index| old.is_ahead(old.status(index)));
        let edited_loop =
            running.filter(|&index| matching.items.new_of[index].is_some_and(|it| matching.is_edited[it]));
        let edited_loop = edited_loop.filter(|&index| !olds[index].loops.is_empty()).map(|index| old.status(index));
        for (index, item) in new.outline.items.iter().enumerate() {
            let partner = matching.items.old_of[index];
            let is_edited = matching.is_edited[index] || self.restored.contains(&index);
            let has_rival = item.definition.is_none()
                && gone_effects.contains(&item.digest.hash)
                && item.digest.functions.iter().any(|function| matching.ambiguous_functions.contains(function));
            let status = match partner {
                Some(partner) => {
                    gap = self.unfinished_after(partner + 1);
                    old.status(partner)
                }
                None if is_inert(item) => Status::Done,
                None if has_rival => Status::Withheld,
                // It may be a new form of the statement that is running, which must not start again.
                None => {
                    let may_not_end =
                        new.outline.root().loops[item.loops.clone()].iter().any(|it| it.kind == LoopKind::Plain);
                    let rival = gap.filter(|_| may_run_long(item)).or(edited_loop.filter(|_| may_not_end));
                    frontier.or(rival).unwrap_or(Status::Done)
                }
            };
            self.plan.statuses.push(status);
            let mut leave = |reason| {
                let note = item_note(new, index).because(reason);
                self.plan.deferred.push((item.checkpoint as usize, note.clone()));
                self.report.left.push(note);
            };
            if old.is_ahead(status) {
                frontier.get_or_insert(status);
                if is_edited {
                    leave(AHEAD);
                }
            } else if is_edited && !item.is_runnable {
                leave("it cannot run apart from the main chunk");
            } else if status != Status::Withheld && item.is_runnable && (is_edited || rests_on(item, &unsettled)) {
                unsettled.extend(item.definition.as_ref().map(|definition| definition.place));
                self.plan.steps.push(Step { item: index, old: partner, is_edited });
            }
        }
    }

    /// Notes a deleted statement that the main chunk has yet to finish, unless a note says already that the rest has changed.
    fn defer_deletion(&mut self) {
        let Self { old, new, matching, .. } = *self;
        let is_deleted = |&index: &usize| matching.items.new_of[index].is_none() && old.is_ahead(old.status(index));
        if let Some(index) = (0..old.statuses.len()).find(is_deleted).filter(|_| self.plan.deferred.is_empty()) {
            let (end, note) = (new.outline.items.len(), old.item_note(index).because(AHEAD));
            self.plan.deferred.push((end, note.clone()));
            self.report.left.push(note);
        }
    }

    fn abandon(&mut self) {
        let Self { old, new, matching, .. } = *self;
        let withheld =
            new.outline.items.iter().zip(&self.plan.statuses).filter(|(_, status)| **status == Status::Withheld);
        let withheld: HashSet<u64> = withheld.map(|(item, _)| item.digest.hash).collect();
        let is_abandoned = |&(index, item): &(usize, &Item)| {
            !old.is_ahead(old.status(index))
                && match matching.items.new_of[index] {
                    Some(partner) => matching.is_edited[partner] && new.outline.items[partner].is_runnable,
                    // It still stands for the new statement that has been withheld.
                    None => !withheld.contains(&item.digest.hash),
                }
        };
        self.plan.abandoned =
            old.version.outline.items.iter().enumerate().filter(is_abandoned).map(|it| it.0).collect();
    }

    /// The status of an unfinished item among the old ones that start at `first` and have no partner.
    fn unfinished_after(&self, first: usize) -> Option<Status> {
        let single = (first..self.old.statuses.len()).take_while(|&index| self.matching.items.new_of[index].is_none());
        single.map(|index| self.old.status(index)).find(|&status| self.old.is_ahead(status))
    }
}

fn definitions(items: &[Item]) -> impl Iterator<Item = (usize, &Definition)> {
    items.iter().enumerate().filter_map(|(index, item)| Some((index, item.definition.as_ref()?)))
}

/// Whether it gives a variable a function or a literal, which it can do at any time.
fn is_inert(item: &Item) -> bool {
    item.definition.as_ref().is_some_and(|definition| {
        let is_literal = item.digest.reads.is_empty() && !item.digest.is_opaque;
        matches!(definition.target, Target::Variable)
            && (is_literal || matches!(definition.initial, Initial::Function(_)))
    })
}

fn may_run_long(item: &Item) -> bool {
    item.definition.as_ref().is_none_or(|definition| {
        (item.digest.is_opaque || item.digest.requires)
            && matches!(definition.initial, Initial::Expression(_) | Initial::Shared)
    })
}

fn rests_on(item: &Item, places: &HashSet<Place>) -> bool {
    is_stored_in(item, places) || reads(item, places)
}

/// Whether it defines one of `places`, or a field under one.
pub(super) fn is_stored_in(item: &Item, places: &HashSet<Place>) -> bool {
    item.definition.iter().flat_map(|it| it.bases.iter().chain([&it.place])).any(|place| places.contains(place))
}

pub(super) fn reads(item: &Item, places: &HashSet<Place>) -> bool {
    item.digest.reads.iter().any(|read| places.contains(&read.place))
}
