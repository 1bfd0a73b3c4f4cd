//! Putting a tick together with the calls in progress.

use super::ticks::Tick;
use super::{Profile, Sampled, Samples};
use crate::Context;
use crate::compiled::{InlinedCall, Origin};
use crate::heap::Gc;
use crate::interrupts::{Activity, Request};
use crate::object::{Op, Proto};
use crate::objects::Objects;
use crate::stack::{Activation, Frame, Point};

/// How many of the innermost calls a sample keeps, so that deep recursion does not make sampling slow.
const MAX_SAMPLED_CALLS: usize = 200;

/// Where a sample is taken.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    /// In the top frame, which has been running.
    Running,
    /// At a poll, which may be the one with which the top frame starts.
    Poll,
    /// Just after a frame of this function has gone.
    Returned(Gc<Proto>),
}

/// A function of a sample, by its index, and the line that it has reached.
type Step = (u32, Option<u32>);

impl Activation {
    /// Whether a call that is at a poll is at its entry, and not at the back edge of a loop.
    fn is_starting(&self) -> bool {
        self.script.is_none_or(|(proto, pc)| pc == 0 && !proto.prototype.code.iter().any(|it| it.target() == Some(0)))
    }
}

impl Context {
    /// Whether a tick waits for a sample.
    #[inline(always)]
    fn is_sample_due(&self) -> bool {
        self.interrupts().is_requested(Request::Sample)
    }

    #[inline(always)]
    pub(crate) fn sample_if_due(&mut self, occasion: Occasion) {
        if self.is_sample_due() {
            self.sample(occasion);
        }
    }

    /// Takes a sample if one is due, for compiled code that is about to return.
    ///
    /// # Safety
    /// `frame` is the one that returns, in the running stack, and `mark` is a place in its code.
    pub unsafe fn sample_at_return(&mut self, frame: Frame, mark: u32) {
        if self.is_sample_due()
            && let Some((root, _)) = self.objects.code.origin_at_mark(mark)
        {
            let top = self.stack.frame();
            self.stack.set_frame(frame.caller());
            self.sample(Occasion::Returned(root));
            self.stack.set_frame(top);
        }
    }

    #[cold]
    #[inline(never)]
    fn sample(&mut self, occasion: Occasion) {
        self.interrupts().take(Request::Sample);
        let calls = self.stack.running_threads().flat_map(|thread| self.activations_of(thread));
        let calls: Vec<_> = calls.take(MAX_SAMPLED_CALLS).collect();
        let Some(Profile { timer, samples }) = self.extensions.get::<Option<Profile>>() else { return };
        let (calls, transient) = match (occasion, &calls[..]) {
            (Occasion::Returned(proto), calls) => (calls, Some(proto)),
            // The time has passed before a call that is starting.
            (Occasion::Poll, [top, below @ ..]) if top.is_starting() => (below, top.script.map(|script| script.0)),
            (_, calls) => (calls, None),
        };
        let mut sample = Sample { samples, objects: &mut self.objects, calls, transient };
        timer.take_ticks().into_iter().for_each(|tick| sample.record(tick));
    }
}

struct Sample<'a> {
    samples: &'a mut Samples,
    objects: &'a mut Objects,
    /// Innermost first.
    calls: &'a [Activation],
    /// The function that has just left the top of those, or is about to start there.
    transient: Option<Gc<Proto>>,
}

impl Sample<'_> {
    fn record(&mut self, tick: Tick) {
        let interlude = match tick.activity {
            Activity::Collecting => self.samples.collecting(),
            Activity::Compiling => self.samples.compiling(),
            _ => None,
        };
        let steps = match self.locate(tick) {
            Some((root, origin)) => self.steps_through(root, &origin),
            None => interlude.map(|index| (index, None)).into_iter().chain(self.steps(0..self.calls.len())).collect(),
        };
        let Some(&(innermost, _)) = steps.first() else { return };
        if let (Activity::Interpreting(_), Sampled::Script(function)) =
            (tick.activity, &mut self.samples.functions[innermost as usize])
        {
            function.interpreted += tick.time;
        }
        if let Some(line) = steps.iter().find_map(|&(index, line)| Some((index, line?))).filter(|_| interlude.is_none())
        {
            *self.samples.lines.entry(line).or_default() += tick.time;
        }
        let stack = steps.iter().take(MAX_SAMPLED_CALLS).rev().map(|step| step.0).collect();
        *self.samples.stacks.entry(stack).or_default() += tick.time;
    }

    /// The function whose frame was running at the tick, and the calls that this frame then stood for.
    fn locate(&self, tick: Tick) -> Option<(Gc<Proto>, Origin)> {
        let (root, origin) = match tick.activity {
            Activity::Compiled => self.objects.code.origin_at_address(tick.address)?,
            Activity::CalledOut(mark) => self.objects.code.origin_at_mark(mark)?,
            Activity::Interpreting(address) => {
                let op = address as *const Op;
                let likely = self.calls.iter().filter_map(|call| Some(call.script?.0)).chain(self.transient);
                let mut protos = likely.chain(self.objects.protos.iter());
                let proto = protos.find(|proto| proto.ops().as_ptr_range().contains(&op))?;
                return Some((proto, [InlinedCall::Script(proto, proto.pc_of(op))].into()));
            }
            _ => return None,
        };
        Some((root, origin.clone()))
    }

    /// The calls at the tick, innermost first: `origin` takes the place of the frame of `root`, or of one that has gone.
    fn steps_through(&mut self, root: Gc<Proto>, origin: &[InlinedCall]) -> Vec<Step> {
        let calls = self.calls;
        let runs_root = |call: &Activation| match call.frame.point() {
            Point::Compiled(site) => self.objects.code.root_of(self.objects.code.site(site).code) == Some(root),
            _ => call.function.as_closure().is_some_and(|it| it.proto() == root),
        };
        let first = calls.iter().position(runs_root).filter(|_| self.transient != Some(root));
        let below = first.map_or(0, |first| {
            first + calls[first..].iter().take_while(|call| call.frame == calls[first].frame).count()
        });
        // A frame that still waits in the same instruction was in the native functions above it.
        if let (Some(first), Some(&InlinedCall::Script(proto, pc))) = (first, origin.first())
            && calls[first].script == Some((proto, pc))
            && calls[..first].iter().all(|call| call.script.is_none())
        {
            return self.steps(0..calls.len());
        }
        let step = |&call: &InlinedCall| match call {
            InlinedCall::Script(proto, pc) => Some((self.samples.script(proto, || None)?, proto.prototype.line_at(pc))),
            InlinedCall::Builtin(builtin) => Some((self.samples.builtin(self.objects, builtin)?, None)),
        };
        let mut steps: Vec<Step> = origin.iter().filter_map(step).collect();
        steps.extend(self.steps(below..calls.len()));
        steps
    }

    fn steps(&mut self, levels: std::ops::Range<usize>) -> Vec<Step> {
        let calls = self.calls;
        let step = |level: usize| {
            Some((self.samples.call(self.objects, &calls[level], calls.get(level + 1))?, calls[level].line()))
        };
        levels.filter_map(step).collect()
    }
}
