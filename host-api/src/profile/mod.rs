//! Where scripts spend their time: see [`Lua::start_profile`].

mod flame_graph;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use perilune_vm::exec::{SampledFunction, Samples};

use crate::{Error, Lua, Result};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(1);

/// How many rows each table of the report has at most.
const REPORTED_ROWS: usize = 20;

/// The time of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionTime {
    /// Its name and where it is defined, such as `update (game.lua:12)` or `table.sort`.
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
}

fn line_times(samples: &Samples) -> Vec<LineTime> {
    let mut times = BTreeMap::new();
    for (&(function, line), &time) in &samples.lines {
        if let Some((chunk, _)) = &samples.functions[function as usize].definition {
            *times.entry((chunk, line)).or_default() += time;
        }
    }
    let mut lines: Vec<_> =
        times.into_iter().map(|((chunk, line), time)| LineTime { chunk: printable(chunk), line, time }).collect();
    lines.sort_by_key(|line| Reverse(line.time));
    lines
}

fn describe(function: &SampledFunction) -> String {
    let name = printable(function.name.as_deref().unwrap_or(b"function"));
    match &function.definition {
        None => name,
        Some((chunk, 0)) => format!("main chunk ({})", printable(chunk)),
        Some((chunk, line)) => format!("{name} ({}:{line})", printable(chunk)),
    }
}

/// A script's text, without what would break a row of the report or is not allowed in XML.
fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text)
        .replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

fn milliseconds(time: Duration) -> f64 {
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

/// The timer's thread ends when this is dropped.
#[derive(Default)]
struct Timer {
    _running: Option<Sender<()>>,
}

impl Lua {
    /// Starts to sample the calls in progress every millisecond, or starts afresh. It fails where there are no threads.
    ///
    /// A sample lands at the next call or loop edge, so the time of a function that has neither counts as its caller's.
    /// Compiled code stays compiled. The time between the host's calls is left out.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.start_profile()?;
    /// lua.load("for i = 1, 100000 do tostring(i) end").exec()?;
    /// let profile = lua.stop_profile()?;
    /// println!("{profile}");
    /// assert!(profile.flame_graph().starts_with("<svg"));
    /// # perilune::Result::Ok(())
    /// ```
    pub fn start_profile(&self) -> Result<()> {
        let session = self.0.enter_to_call()?;
        let (handle, (running, stopped)) = (self.interrupt_handle(), mpsc::channel());
        let tick = move || {
            let mut last = Instant::now();
            while stopped.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let before = std::mem::replace(&mut last, Instant::now());
                handle.request_sample(last - before);
            }
        };
        std::thread::Builder::new().name("perilune profile".to_owned()).spawn(tick).map_err(Error::external)?;
        session.with(|context| *context.extensions.get() = Timer { _running: Some(running) });
        session.with(|context| context.start_sampling());
        Ok(())
    }

    /// Stops sampling, and gives what was found since [`Lua::start_profile`]. Without that call, the profile is empty.
    pub fn stop_profile(&self) -> Result<Profile> {
        let session = self.0.enter_to_call()?;
        session.with(|context| *context.extensions.get() = Timer::default());
        Ok(session.with(|context| context.stop_sampling()).as_ref().map(Profile::new).unwrap_or_default())
    }
}
