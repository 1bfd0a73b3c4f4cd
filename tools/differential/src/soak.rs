//! Calls, throws, loads, reloads and new runtimes for a long time, with an eye on resident memory.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use perilune::{Function, Lua, Module, MultiValue};

/// How many times resident memory is read. The first quarter of the run is for warming up.
const SAMPLES: u32 = 12;
/// The percentage by which the rest of the run may pass the first quarter's peak.
const TOLERANCE: u64 = 25;

/// Gives a function that gets hot, and then throws for every tenth number.
const MODULE: &str = "
    local version, again = ...
    local Point = {}
    Point.__index = Point
    function Point:norm() return self.x * self.x + version end
    local function sum(n) local total = 0 for x = 1, n do total = total + setmetatable({ x = x }, Point):norm() end return total end
    return function(n)
        local kept = { ['name' .. version .. n] = coroutine.wrap(function() coroutine.yield(sum(200)) end)() }
        pcall(again, error, kept)
        if n % 10 == 0 then error(kept) end
        return n
    end";

fn resident_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status").context("the soak reads its memory as Linux gives it")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("the system gives no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn exercise(lua: &Lua, version: u64) -> perilune::Result<()> {
    let again = lua.create_function(|_, (function, values): (Function, MultiValue)| function.call::<()>(values))?;
    let function: Function = lua.load(format!("{MODULE} -- {version}")).call((version, again))?;
    for number in 1..=100 {
        assert_eq!(function.call::<i64>(number).ok(), (number % 10 != 0).then_some(number));
    }
    Ok(())
}

/// Brings a module up to a version, and runs that until it is hot.
fn reload(lua: &Lua, version: u64) -> perilune::Result<()> {
    let source =
        format!("return {{ run = function() local n = 0 for _ = 1, 500 do n = n + {version} end return n end }}");
    let module = Module::compile("soaked", source)?;
    if version == 1 { lua.boot(&module).map(drop) } else { lua.reload(&module).map(drop) }?;
    assert_eq!(lua.export::<Function>("soaked", "run")?.call::<u64>(())?, version * 500);
    Ok(())
}

/// Says whether memory stayed flat.
pub fn soak(time: Duration) -> Result<bool> {
    let (started, lasting) = (Instant::now(), Lua::new());
    lasting.set_stress("heat=20,quick=200").map_err(|error| anyhow::anyhow!("{error}"))?;
    let (mut rounds, mut peaks) = (0, [0; 2]);
    for sample in 1..=SAMPLES {
        let mut peak = 0;
        while started.elapsed() < time / SAMPLES * sample {
            rounds += 1;
            exercise(&lasting, rounds)
                .and_then(|()| reload(&lasting, rounds))
                .and_then(|()| exercise(&Lua::new(), rounds))
                .map_err(|error| anyhow::anyhow!("{error}"))?;
            peak = peak.max(resident_kib()?);
        }
        println!(
            "{:>6.0?}: {rounds} loads, reloads and new runtimes, {} calls, {peak} KiB resident",
            started.elapsed(),
            rounds * 200
        );
        let period = &mut peaks[usize::from(sample > SAMPLES / 4)];
        *period = peak.max(*period);
    }
    Ok(peaks[1] * 100 <= peaks[0] * (100 + TOLERANCE))
}
