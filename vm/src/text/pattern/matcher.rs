//! Runs a compiled pattern over a subject.
//!
//! Untried alternatives wait on a stack that never holds more than the depth limit. Capture slots need no undoing:
//! every successful attempt passes each `Save` after its last backtrack to an earlier instruction.

use std::ops::Range;

use super::draft::Draft;
use super::program::{Instruction, Pattern, Start};
use super::steps::{MAX_STEPS, Steps};
use super::{MAX_CAPTURES, MAX_DEPTH, PatternError};

/// The work between two calls of the caller's check, in bytes scanned.
const WORK_PER_CHECK: isize = 1 << 16;

/// What it costs to go back to a choice or to start an attempt, in bytes scanned, besides the pattern's length.
const WORK_PER_ATTEMPT: usize = 16;

/// What a capture holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capture {
    /// Part of the subject.
    Text(Range<usize>),
    /// The offset at which a `()` matched, counted from zero.
    Position(usize),
}

/// A repetition that can still end elsewhere.
#[derive(Clone, Copy, Debug)]
struct Choice {
    instruction: usize,
    /// Where it ended on the path being tried.
    position: usize,
    /// The earliest place where a greedy repetition may end.
    floor: usize,
}

/// Where an attempt gets its instructions. It reaches them in order, so they can be made on demand.
pub(super) trait Code {
    fn fetch(&mut self, index: usize) -> &Instruction;
    /// At least those that have been fetched.
    fn fetched(&self) -> &[Instruction];
}

impl Code for &[Instruction] {
    #[inline(always)]
    fn fetch(&mut self, index: usize) -> &Instruction {
        &self[index]
    }

    #[inline(always)]
    fn fetched(&self) -> &[Instruction] {
        self
    }
}

/// The scratch space of a match, and the captures of the last one. One serves any number of patterns in turn.
#[derive(Debug, Default)]
pub struct Matcher {
    slots: Vec<usize>,
    choices: Vec<Choice>,
    /// In a pattern that runs as steps, the position before each and after the last.
    boundaries: [usize; MAX_STEPS + 1],
    /// Carried from one search to the next, so that many short searches reach the check too.
    work_left: isize,
}

impl Matcher {
    /// Finds the first match that starts at or after `from`.
    ///
    /// `should_stop` is asked every few thousand steps.
    #[inline(always)]
    pub fn find(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        from: usize,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Range<usize>>, PatternError> {
        match &pattern.start {
            _ if from > subject.len() => Ok(None),
            Start::Certain(first, run) => {
                let start = first.scan(subject, from);
                if start == subject.len() {
                    return Ok(None);
                }
                let end = run.as_ref().map_or(start + 1, |run| run.scan(subject, start + 1));
                self.charge(end - from, should_stop).map(|()| Some(start..end))
            }
            Start::Anchored => Ok(self.attempt_at(pattern, subject, from, should_stop)?.map(|end| from..end)),
            _ => {
                let mut start = from;
                Ok(self.search(pattern, subject, &mut start, should_stop)?.map(|end| start..end))
            }
        }
    }

    /// Like [`find`](Self::find), but gives [`PatternError::Stopped`] where that would first ask whether to stop.
    #[inline(always)]
    pub fn find_briefly(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        from: usize,
    ) -> Result<Option<Range<usize>>, PatternError> {
        self.work_left = WORK_PER_CHECK;
        self.find(pattern, subject, from, &mut || true)
    }

    /// Moves `start` to the first match of a pattern that has no anchor, and gives its end. A range would come back
    /// through memory, and the copy of it would wait for the stores.
    fn search(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        start: &mut usize,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Option<usize>, PatternError> {
        while *start <= subject.len() {
            let Some(candidate) = pattern.start.skip(subject, *start) else { break };
            *start = candidate;
            if let Some(end) = self.attempt_at(pattern, subject, candidate, should_stop)? {
                return Ok(Some(end));
            }
            *start = 1 + pattern.leading_run.as_ref().map_or(candidate, |run| run.scan(subject, candidate));
        }
        Ok(None)
    }

    /// Where a match of a compiled pattern that starts at `start` ends.
    #[inline(always)]
    fn attempt_at(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        start: usize,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Option<usize>, PatternError> {
        if let Some(steps) = &pattern.steps {
            return self.attempt_steps(steps, &pattern.code, subject, start, should_stop);
        }
        if self.slots.len() < 2 * pattern.captures() {
            self.slots.resize(2 * pattern.captures(), 0);
        }
        match pattern.deep {
            true => self.attempt::<true>(&pattern.code[..], subject, start, should_stop),
            false => self.attempt::<false>(&pattern.code[..], subject, start, should_stop),
        }
    }

    /// Like [`find`](Self::find), but passes over an empty match at `previous_end`, as `gmatch` and `gsub` do.
    #[inline(always)]
    pub fn find_next(
        &mut self,
        pattern: &Pattern,
        subject: &[u8],
        mut from: usize,
        previous_end: Option<usize>,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Range<usize>>, PatternError> {
        loop {
            match self.find(pattern, subject, from, should_stop)? {
                Some(found) if Some(found.end) == previous_end => from += 1,
                found => return Ok(found),
            }
        }
    }

    /// [`find_next`](Self::find_next) for a draft of `source`. It takes its work out of `budget`, and gives
    /// [`PatternError::Stopped`] once that is spent or the draft is too long: then the pattern must be compiled.
    #[inline]
    pub fn find_in_draft(
        &mut self,
        pattern: &mut Pattern,
        source: &[u8],
        subject: &[u8],
        from: usize,
        previous_end: Option<usize>,
        budget: &mut isize,
    ) -> Result<Option<Range<usize>>, PatternError> {
        let parsed = pattern.parsed.expect("the pattern is a draft");
        let mut draft = Draft { pattern, rest: &source[parsed..] };
        self.slots.resize(2 * MAX_CAPTURES, 0);
        self.work_left = *budget;
        let found = self.search_draft(&mut draft, subject, from, previous_end);
        let now_parsed = source.len() - draft.rest.len();
        draft.pattern.parsed = Some(now_parsed);
        *budget = self.work_left.saturating_sub_unsigned(now_parsed - parsed);
        found
    }

    #[inline]
    fn search_draft(
        &mut self,
        draft: &mut Draft,
        subject: &[u8],
        mut start: usize,
        previous_end: Option<usize>,
    ) -> Result<Option<Range<usize>>, PatternError> {
        let (is_anchored, always_stop) = (draft.pattern.is_anchored(), &mut || true);
        let first = if is_anchored { None } else { draft.first_bytes() };
        while let Some(rest) = subject.get(start..) {
            if let Some(first) = &first {
                // A compiled pattern skips faster, so look no further than the budget allows.
                let within_budget = &rest[..rest.len().min(self.work_left.max(0) as usize)];
                let skipped = first.find(within_budget).unwrap_or(within_budget.len());
                self.charge(skipped, always_stop)?;
                start += skipped;
            }
            match self.attempt::<true>(&mut *draft, subject, start, always_stop)? {
                Some(end) if Some(end) != previous_end => return Ok(Some(start..end)),
                _ if is_anchored => break,
                _ => start += 1,
            }
        }
        Ok(None)
    }

    /// Capture `index` of the last match, which was of `pattern` and covered `whole`.
    ///
    /// In a pattern without captures, the first is the whole match.
    #[inline(always)]
    pub fn capture(&self, pattern: &Pattern, whole: &Range<usize>, index: usize) -> Result<Capture, PatternError> {
        if index >= pattern.captures() {
            return match index {
                0 => Ok(Capture::Text(whole.clone())),
                _ => Err(PatternError::InvalidCaptureIndex(index as u8 + 1)),
            };
        }
        if pattern.open_captures >> index & 1 != 0 {
            return Err(PatternError::UnfinishedCapture);
        }
        let slot = |number: usize| match &pattern.steps {
            Some(steps) => self.boundaries[usize::from(steps.saves[number])],
            None => self.slots[number],
        };
        Ok(match pattern.captures_position(index) {
            false => Capture::Text(slot(2 * index)..slot(2 * index + 1)),
            true => Capture::Position(slot(2 * index)),
        })
    }

    /// Where a match that starts at `position` ends. If `DEEP`, all that counts towards the depth leaves a choice.
    #[inline(never)]
    fn attempt<const DEEP: bool>(
        &mut self,
        mut code: impl Code,
        subject: &[u8],
        mut position: usize,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Option<usize>, PatternError> {
        self.choices.clear();
        let mut next = 0;
        loop {
            let resumed_at = position;
            // Runs forward to the first failure, which gives the furthest position that it looked at.
            let reached = loop {
                if DEEP && self.choices.len() >= MAX_DEPTH {
                    return Err(PatternError::TooComplex);
                }
                let instruction = next;
                next += 1;
                match code.fetch(instruction) {
                    Instruction::Byte(byte) if subject.get(position) == Some(byte) => position += 1,
                    Instruction::Set(set) if subject.get(position).is_some_and(|&byte| set.contains(byte)) => {
                        position += 1;
                    }
                    Instruction::End if position == subject.len() => {}
                    Instruction::Byte(_) | Instruction::Set(_) | Instruction::End => break position,
                    Instruction::Literal(bytes) => {
                        if !subject[position..].starts_with(bytes) {
                            break position + bytes.len();
                        }
                        position += bytes.len();
                    }
                    Instruction::Greedy { run, least, follow } => {
                        let (floor, end) = (position + usize::from(*least), run.scan(subject, position));
                        if end < floor {
                            break position;
                        }
                        if follow.is_some() && end > position {
                            self.choices.push(Choice { instruction, position: end, floor });
                        }
                        position = end;
                    }
                    Instruction::Lazy { set, run } => {
                        position = run.scan(subject, position);
                        if subject.get(position).is_some_and(|&byte| set.contains(byte)) {
                            self.choices.push(Choice { instruction, position, floor: position });
                        }
                    }
                    Instruction::Optional { set, settled } => {
                        if subject.get(position).is_some_and(|&byte| set.contains(byte)) {
                            if !settled {
                                self.choices.push(Choice { instruction, position: position + 1, floor: position });
                            }
                            position += 1;
                        }
                    }
                    Instruction::Save(slot) => {
                        self.slots[usize::from(*slot)] = position;
                        if DEEP {
                            self.choices.push(Choice { instruction, position, floor: position });
                        }
                    }
                    Instruction::Balanced(open, close) => match balanced(subject, position, *open, *close) {
                        Ok(end) => position = end,
                        Err(reached) => break reached,
                    },
                    Instruction::Frontier(set) => {
                        let byte_at = |index: usize| subject.get(index).copied().unwrap_or(0);
                        if set.contains(byte_at(position.wrapping_sub(1))) || !set.contains(byte_at(position)) {
                            break position;
                        }
                    }
                    Instruction::BackReference(index) => {
                        let slot = 2 * usize::from(*index);
                        let captured = &subject[self.slots[slot]..self.slots[slot + 1]];
                        if !subject[position..].starts_with(captured) {
                            break position + captured.len();
                        }
                        position += captured.len();
                    }
                    Instruction::Raise(fault) => return Err(*fault),
                    Instruction::Accept => {
                        self.charge(position - resumed_at + next, should_stop)?;
                        return Ok(Some(position));
                    }
                }
            };
            self.charge(reached - resumed_at + next, should_stop)?;
            match self.backtrack(code.fetched(), subject) {
                Some(resumption) => (next, position) = resumption,
                None => return Ok(None),
            }
        }
    }

    /// [`attempt`](Self::attempt), by the steps of `code`.
    #[inline(never)]
    fn attempt_steps(
        &mut self,
        steps: &Steps,
        code: &[Instruction],
        subject: &[u8],
        mut position: usize,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Option<usize>, PatternError> {
        self.choices.clear();
        let mut next = 0;
        loop {
            let resumed_at = position;
            let is_match = loop {
                self.boundaries[next] = position;
                let Some(step) = steps.list.get(next) else { break !steps.needs_end || position == subject.len() };
                let (floor, end) = (position + step.least, steps.end_of(step, subject, position));
                if end < floor {
                    break false;
                }
                if end - floor >= step.choice_from {
                    self.choices.push(Choice { instruction: step.instruction, position: end, floor });
                }
                (next, position) = (next + 1, end);
            };
            self.charge(position - resumed_at + next, should_stop)?;
            if is_match {
                return Ok(Some(position));
            }
            let Some((instruction, resumption)) = self.backtrack(code, subject) else { return Ok(None) };
            (next, position) = (steps.before[instruction].into(), resumption);
        }
    }

    /// Moves the latest repetition that has another end to it. Returns the instruction and position to go on from.
    #[inline(always)]
    fn backtrack(&mut self, code: &[Instruction], subject: &[u8]) -> Option<(usize, usize)> {
        loop {
            let choice = self.choices.last_mut()?;
            let Choice { instruction, position, floor } = *choice;
            let other_end = match &code[instruction] {
                Instruction::Greedy { follow: Some(follow), .. } => {
                    subject[floor..position].iter().rposition(|&byte| follow.contains(byte)).map(|at| floor + at)
                }
                Instruction::Lazy { set, run } if subject.get(position).is_some_and(|&byte| set.contains(byte)) => {
                    let end = run.scan(subject, position + 1);
                    self.work_left = self.work_left.saturating_sub_unsigned(end - position);
                    Some(end)
                }
                Instruction::Optional { .. } => {
                    self.choices.pop();
                    return Some((instruction + 1, floor));
                }
                _ => None,
            };
            if let Some(end) = other_end {
                choice.position = end;
                return Some((instruction + 1, end));
            }
            self.choices.pop();
        }
    }

    #[inline(always)]
    fn charge(&mut self, work: usize, should_stop: &mut dyn FnMut() -> bool) -> Result<(), PatternError> {
        self.work_left = self.work_left.saturating_sub_unsigned(work + WORK_PER_ATTEMPT);
        if self.work_left < 0 {
            self.work_left = WORK_PER_CHECK;
            if should_stop() {
                return Err(PatternError::Stopped);
            }
        }
        Ok(())
    }
}

/// The end of the balanced text that starts at `start`, or else how far the search for it went.
fn balanced(subject: &[u8], start: usize, open: u8, close: u8) -> Result<usize, usize> {
    if subject.get(start) != Some(&open) {
        return Err(start);
    }
    let mut depth = 1usize;
    for (offset, &byte) in subject[start + 1..].iter().enumerate() {
        if byte == close {
            depth -= 1;
            if depth == 0 {
                return Ok(start + offset + 2);
            }
        } else if byte == open {
            depth += 1;
        }
    }
    Err(subject.len())
}
