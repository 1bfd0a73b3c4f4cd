//! The form in which most compiled patterns run.
//!
//! Dispatching on an instruction is an indirect jump, which costs more than matching a short word. But nearly every
//! instruction only takes some bytes of a set. So a pattern of such instructions is also kept as *steps*, which all run the
//! same code and differ only in their data. Its captures are the positions between steps.

use super::program::Instruction;
use super::set::{ByteSet, Scanner};

/// One bit for each step.
type StepSet = u16;

pub(super) const MAX_STEPS: usize = StepSet::BITS as usize;

/// More bytes than a subject has, and few enough to be added to a position.
const UNBOUNDED: usize = isize::MAX as usize;
const NEVER: usize = usize::MAX;

/// Takes as many bytes of a set as it may.
#[derive(Debug)]
pub(super) struct Step {
    pub least: usize,
    most: usize,
    /// It leaves a choice if it has taken so many bytes more than the least.
    pub choice_from: usize,
    /// The instruction that it stands for, or for part of.
    pub instruction: usize,
    bit: StepSet,
    /// A vectorised search for its end, if there is one.
    scanner: Option<Scanner>,
}

/// See the module.
#[derive(Debug)]
pub(super) struct Steps {
    pub list: Vec<Step>,
    /// Whether the last step must reach the subject's end.
    pub needs_end: bool,
    /// For each instruction, how many steps come before it.
    pub before: Vec<u8>,
    /// For each capture slot, how many steps come before it.
    pub saves: Vec<u8>,
    /// For each byte, the steps that may take it.
    takers: [StepSet; 256],
}

impl Steps {
    /// An upper bound on the bytes of any.
    pub const FOOTPRINT: usize = size_of::<Self>() + MAX_STEPS * size_of::<Step>() + 256;

    /// The steps of a program, if it is short and has only such instructions.
    pub fn of(code: &[Instruction], captures: usize) -> Option<Box<Self>> {
        let saves = vec![0; 2 * captures];
        let mut steps =
            Box::new(Self { list: Vec::new(), needs_end: false, before: Vec::new(), saves, takers: [0; 256] });
        for (index, instruction) in code.iter().enumerate() {
            let count = steps.list.len() as u8;
            steps.before.push(count);
            let mut add = |set, least, most, choice_from, run: Option<&Scanner>| {
                let scanner = run.filter(|run| run.is_vectorised()).cloned();
                steps.add(set, Step { least, most, choice_from, instruction: index, bit: 0, scanner })
            };
            match instruction {
                Instruction::Byte(byte) => add(ByteSet::of(&[*byte]), 1, 1, NEVER, None)?,
                Instruction::Literal(bytes) => {
                    bytes.iter().try_for_each(|&byte| add(ByteSet::of(&[byte]), 1, 1, NEVER, None))?
                }
                Instruction::Set(set) => add(*set, 1, 1, NEVER, None)?,
                Instruction::Optional { set, settled } => add(*set, 0, 1, if *settled { NEVER } else { 1 }, None)?,
                Instruction::Greedy { run, least, follow } => {
                    add(!run.stops, usize::from(*least), UNBOUNDED, follow.map_or(NEVER, |_| 1), Some(run))?
                }
                Instruction::Lazy { run, .. } => add(!run.stops, 0, UNBOUNDED, 0, Some(run))?,
                Instruction::Save(slot) => steps.saves[usize::from(*slot)] = count,
                Instruction::End => steps.needs_end = true,
                Instruction::Accept => {}
                Instruction::Balanced(..)
                | Instruction::Frontier(_)
                | Instruction::BackReference(_)
                | Instruction::Raise(_) => {
                    return None;
                }
            }
        }
        Some(steps)
    }

    fn add(&mut self, mut set: ByteSet, step: Step) -> Option<()> {
        let bit = StepSet::checked_shl(1, self.list.len() as u32)?;
        while let Some(byte) = set.pop().filter(|_| step.scanner.is_none()) {
            self.takers[usize::from(byte)] |= bit;
        }
        self.list.push(Step { bit, ..step });
        Some(())
    }

    /// The bytes that it owns.
    pub fn heap_size(&self) -> usize {
        size_of::<Self>() + self.list.capacity() * size_of::<Step>() + self.before.capacity() + self.saves.capacity()
    }

    /// Where one of the steps ends if it starts at `position`.
    #[inline(always)]
    pub fn end_of(&self, step: &Step, subject: &[u8], position: usize) -> usize {
        if let Some(scanner) = &step.scanner {
            return scanner.scan(subject, position);
        }
        let (mut end, within_reach) = (position, &subject[..subject.len().min(position + step.most)]);
        while within_reach.get(end).is_some_and(|&byte| self.takers[usize::from(byte)] & step.bit != 0) {
            end += 1;
        }
        end
    }
}
