//! What the JIT tells its host.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::HashMap;
use perilune_vm::bytecode::Prototype;

use crate::ir::Reason;

/// A stage of compilation that can be printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Ir,
    Asm,
}

/// One compilation.
#[derive(Clone, Debug)]
pub struct CompiledUnit {
    pub chunk: String,
    /// Where the function is defined, or the loop that it is entered at.
    pub line: u32,
    pub is_loop: bool,
    pub inlined_calls: u32,
    pub code_bytes: usize,
}

/// How often compiled code was left at one line for one reason.
#[derive(Clone, Debug)]
pub struct ExitCount {
    pub chunk: String,
    pub line: u32,
    pub reason: &'static str,
    pub count: u64,
    /// The function whose code was last left there. The line may belong to one that was inlined in it.
    pub function: Definition,
}

/// A function, by its chunk and its first line.
pub type Definition = (String, u32);

fn definition_of(prototype: &Prototype) -> Definition {
    (String::from_utf8_lossy(&prototype.source.short_name()).into_owned(), prototype.first_line)
}

/// The attempts to compile one function and its loops.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attempts {
    pub count: u32,
    pub time: Duration,
    /// Why the last one that failed did.
    pub refusal: Option<&'static str>,
}

/// What has been compiled, and why code was left.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// How many compilations there have been, of functions and of loops.
    pub compiled_functions: usize,
    /// The bytes of executable memory that are mapped.
    pub mapped_bytes: usize,
    /// The most recent compilations, oldest first.
    pub units: Vec<CompiledUnit>,
    /// The most frequent first.
    pub exits: Vec<ExitCount>,
    pub attempts: BTreeMap<Definition, Attempts>,
    /// How much code was thrown away or refused, and why.
    pub discarded: Vec<(&'static str, u64)>,
}

/// The most compilations, functions and places of exits that are remembered.
const MAX_ENTRIES: usize = 4096;

type Sink = Box<dyn FnMut(&str)>;

/// Gathers what [`Stats`] reports, and prints the stages that were asked for.
#[derive(Default)]
pub(crate) struct Reporter {
    pub sinks: Vec<(Stage, Sink)>,
    compilations: usize,
    units: VecDeque<CompiledUnit>,
    exits: HashMap<(Vec<u8>, u32, Reason), (u64, Definition)>,
    attempts: BTreeMap<Definition, Attempts>,
    discarded: BTreeMap<&'static str, u64>,
}

impl Reporter {
    pub fn dump(&mut self, stage: Stage, unit: &CompiledUnit, text: impl Fn() -> String) {
        let kind = if unit.is_loop { "loop" } else { "function" };
        for (_, sink) in self.sinks.iter_mut().filter(|sink| sink.0 == stage) {
            sink(&format!("{kind} at {}:{}\n{}", unit.chunk, unit.line, text()));
        }
    }

    pub fn note_compilation(&mut self, unit: CompiledUnit, address: usize) {
        crate::perf_map::announce(&unit, address);
        self.compilations += 1;
        if self.units.len() == MAX_ENTRIES {
            self.units.pop_front();
        }
        self.units.push_back(unit);
    }

    pub fn note_attempt(&mut self, prototype: &Prototype, time: Duration, refusal: Option<&'static str>) {
        let key = definition_of(prototype);
        if self.attempts.len() < MAX_ENTRIES || self.attempts.contains_key(&key) {
            let Attempts { count, time: earlier, refusal: last } = self.attempts.entry(key).or_default();
            (*count, *earlier, *last) = (count.saturating_add(1), *earlier + time, refusal.or(*last));
        }
    }

    /// The code of `function` has been left at instruction `pc` of `prototype`.
    pub fn note_exit(&mut self, function: &Prototype, prototype: &Prototype, pc: usize, reason: Reason) {
        let key = (prototype.source.short_name().into_owned(), prototype.line_at(pc).unwrap_or(0), reason);
        if self.exits.len() < MAX_ENTRIES || self.exits.contains_key(&key) {
            let exit = self.exits.entry(key).or_default();
            *exit = (exit.0 + 1, definition_of(function));
        }
    }

    pub fn note_discarded(&mut self, why: &'static str) {
        *self.discarded.entry(why).or_default() += 1;
    }

    pub fn stats(&self, mapped_bytes: usize, invalidations: &BTreeMap<&'static str, u64>) -> Stats {
        let mut exits: Vec<_> = self.exits.iter().collect();
        exits.sort_unstable_by_key(|&(key, &(count, _))| (std::cmp::Reverse(count), key));
        let exits = exits.into_iter().map(|((chunk, line, reason), (count, function))| ExitCount {
            chunk: String::from_utf8_lossy(chunk).into_owned(),
            line: *line,
            reason: reason.describe(),
            count: *count,
            function: function.clone(),
        });
        Stats {
            compiled_functions: self.compilations,
            mapped_bytes,
            units: self.units.iter().cloned().collect(),
            exits: exits.collect(),
            attempts: self.attempts.clone(),
            discarded: self.discarded.iter().chain(invalidations).map(|(&why, &count)| (why, count)).collect(),
        }
    }
}
