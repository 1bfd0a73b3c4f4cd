//! Has the constants of every module follow what a reload changes, through any number of modules.

use std::collections::VecDeque;

use super::inputs::Inputs;
use super::instance::Owned;
use super::transaction::checked;
use super::update::Update;
use super::{Note, ReloadError, Report};
use crate::Context;

/// How often one module passes changes on. Only modules that read each other's constants in a circle get past once or twice.
const MAX_ROUNDS: usize = 8;

/// The modules that are at their newest version, in the order in which they finished loading.
#[derive(Default)]
pub(super) struct Followers(Vec<(Owned, Inputs)>);

impl Followers {
    /// Adds a module whose items are up to date now.
    pub fn add(&mut self, context: &mut Context, instance: Owned) -> Result<(), ReloadError> {
        let inputs = checked(context, |context| {
            context.record(|journal| journal.keep(instance.0.into())).and_then(|()| Inputs::of(context, &instance))
        })?;
        let place = self.0.partition_point(|(other, _)| other.load.order() < instance.load.order());
        self.0.insert(place, (instance, inputs));
        Ok(())
    }

    /// Passes on what `source` has just changed, and adds to its `report` what that leads to.
    pub fn follow(&mut self, context: &mut Context, source: Owned, report: &mut Report) -> Result<(), ReloadError> {
        let (mut writers, mut rounds) = (VecDeque::from([source]), MAX_ROUNDS * self.0.len());
        while let Some(writer) = writers.pop_front().filter(|_| rounds > 0) {
            rounds -= 1;
            for (instance, inputs) in self.0.iter_mut().filter(|(instance, _)| instance.0 != writer.0) {
                if !(0..instance.version.outline.items.len()).any(|index| inputs.have_changed(context, instance, index))
                {
                    continue;
                }
                // In a fresh start, a module that comes earlier would not see the change either.
                if !instance.load.precedes(&writer.load) {
                    let mut notes = Report::default();
                    Update { context, new: instance, inputs, report: &mut notes }.run_steps(
                        &[],
                        &[],
                        Default::default(),
                    )?;
                    if !notes.run.is_empty() && !writers.iter().any(|other| other.0 == instance.0) {
                        writers.push_back(*instance);
                    }
                    let module =
                        (instance.0 != source.0).then(|| String::from_utf8_lossy(instance.version.name()).into_owned());
                    let foreign = |note| Note { module: module.clone(), ..note };
                    report.run.extend(notes.run.into_iter().map(foreign));
                    report.left.extend(notes.left.into_iter().map(foreign));
                }
                *inputs = checked(context, |context| Inputs::of(context, instance))?;
            }
        }
        Ok(())
    }
}
