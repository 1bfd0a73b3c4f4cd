//! Where scripts spend their time: see [`Lua::start_profile`].

mod flame_graph;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use perilune_vm::profile::{Sampled, SampledFunction, Samples};

use crate::{Error, Lua, Result};

/// How many rows each table of the report has at most.
const REPORTED_ROWS: usize = 20;

/// The time of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionTime {
    /// Its name and where it is defined, such as `update (game.lua:12)` or `table.sort`. The runtime's own work is
    /// `(collecting garbage)` and `(compiling)`.
    pub name: String,
    /// The time in which it was the innermost call.
    pub own: Duration,
    /// The time in which it was anywhere on the stack.
    pub total: Duration,
}

/// The time of one line, with that of the native functions that it calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LineTime {
    /// The name of the chunk.
    pub chunk: String,
    /// The line.
    pub line: u32,
    /// How long it ran.
    pub time: Duration,
}

/// Where the time went. It shows as a report of the costliest functions and lines.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The time that all samples stand for.
    pub total: Duration,
    /// The functions, by their own time, longest first.
    pub functions: Vec<FunctionTime>,
    /// The lines, longest first.
    pub lines: Vec<LineTime>,
    /// The time of each chain of calls. A chain is of indices in `functions`, outermost first.
    pub stacks: BTreeMap<Vec<usize>, Duration>,
}

impl Profile {
    /// Functions that have the same description, as those of a chunk that was loaded twice do, become one.
    fn new(samples: &Samples) -> Self {
        let names: Vec<String> = samples.functions.iter().map(describe).collect();
        let name = |function: &u32| names[*function as usize].as_str();
        let mut times = BTreeMap::<&str, (Duration, Duration)>::new();
        for (stack, &time) in &samples.stacks {
            for function in stack.iter().map(name).collect::<BTreeSet<_>>() {
                let (own, total) = times.entry(function).or_default();
                *own += if stack.last().map(name) == Some(function) { time } else { Duration::ZERO };
                *total += time;
            }
        }
        let mut functions: Vec<_> =
            times.into_iter().map(|(name, (own, total))| FunctionTime { name: name.to_owned(), own, total }).collect();
        functions.sort_by_key(|function| Reverse((function.own, function.total)));

        let ranks: BTreeMap<_, _> = functions.iter().map(|function| function.name.as_str()).zip(0..).collect();
        let mut stacks = BTreeMap::new();
        for (stack, &time) in &samples.stacks {
            *stacks.entry(stack.iter().map(|function| ranks[name(function)]).collect()).or_default() += time;
        }
        Self { total: samples.stacks.values().sum(), functions, lines: line_times(samples), stacks }
    }

    /// The chains of calls as *folded stacks*, which speedscope, inferno and other viewers draw as a flame graph that can be
    /// zoomed and searched. Each line has the names, outermost first and joined by `;`, and then the microseconds.
    pub fn folded_stacks(&self) -> String {
        let line = |(stack, time): (&Vec<usize>, &Duration)| {
            let functions = stack.iter().filter_map(|&function| self.functions.get(function));
            let names: Vec<_> = functions.map(|function| function.name.replace(';', ",")).collect();
            format!("{} {}\n", names.join(";"), time.as_micros())
        };
        self.stacks.iter().map(line).collect()
    }
}

fn line_times(samples: &Samples) -> Vec<LineTime> {
    let mut times = BTreeMap::new();
    for (&(function, line), &time) in &samples.lines {
        if let Sampled::Script(SampledFunction { chunk, .. }) = &samples.functions[function as usize] {
            *times.entry((chunk, line)).or_default() += time;
        }
    }
    let mut lines: Vec<_> =
        times.into_iter().map(|((chunk, line), time)| LineTime { chunk: printable(chunk), line, time }).collect();
    lines.sort_by_key(|line| Reverse(line.time));
    lines
}

fn describe(sampled: &Sampled) -> String {
    match sampled {
        Sampled::Script(SampledFunction { chunk, first_line: 0, .. }) => format!("main chunk ({})", printable(chunk)),
        Sampled::Script(SampledFunction { name, chunk, first_line, .. }) => {
            format!("{} ({}:{first_line})", printable(name.as_deref().unwrap_or(b"function")), printable(chunk))
        }
        Sampled::Native(name) => printable(name),
        Sampled::Collecting => "(collecting garbage)".to_owned(),
        Sampled::Compiling => "(compiling)".to_owned(),
    }
}

/// A script's text, without what would break a row of the report or is not allowed in XML.
fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text)
        .replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl fmt::Display for Profile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.total.is_zero() {
            return out.write_str("profile: no samples");
        }
        let cell = |time| format!("{:>9.1} {:>5.1}%", milliseconds(time), 100.0 * time.div_duration_f64(self.total));
        write!(out, "profile: {:.1} ms\n\n{:>16}{:>16}  function", milliseconds(self.total), "own ms", "total ms")?;
        for FunctionTime { name, own, total } in self.functions.iter().take(REPORTED_ROWS) {
            write!(out, "\n{}{}  {name}", cell(*own), cell(*total))?;
        }
        write!(out, "\n\n{:>16}  line", "ms")?;
        let mut lines = self.lines.iter().take(REPORTED_ROWS);
        lines.try_for_each(|LineTime { chunk, line, time }| write!(out, "\n{}  {chunk}:{line}", cell(*time)))
    }
}

impl Lua {
    /// Starts to sample the calls in progress every millisecond, or starts afresh. It fails where there are no threads.
    ///
    /// Time goes to the function and the line that spend it, inlined or not. The JIT stays on, but compiles again what it
    /// had compiled before the first profile. The time between the host's calls is left out. On Unix, the running thread is
    /// looked at by the signal `SIGURG`, unless it is in a long native call.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.start_profile()?;
    /// lua.load("for i = 1, 100000 do tostring(i) end").exec()?;
    /// let profile = lua.stop_profile()?;
    /// println!("{profile}");
    /// assert!(profile.folded_stacks().lines().all(|stack| stack.starts_with("main chunk")));
    /// # perilune::Result::Ok(())
    /// ```
    pub fn start_profile(&self) -> Result<()> {
        self.0.enter_to_call()?.with(|context| context.start_sampling()).map_err(Error::external)
    }

    /// Stops sampling, and gives what was found since [`Lua::start_profile`]. Without that call, the profile is empty.
    pub fn stop_profile(&self) -> Result<Profile> {
        let session = self.0.enter_to_call()?;
        Ok(session.with(|context| context.stop_sampling()).as_ref().map(Profile::new).unwrap_or_default())
    }
}
