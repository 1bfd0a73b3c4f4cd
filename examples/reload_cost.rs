//! Measures what hot reload costs: the time of a reload and of the frame after it, the speed of reloadable code, and memory over many reloads.
//! Run `cargo run --release --example reload_cost [latency | stutter | speed | memory]`.

use std::fmt::Write;
use std::time::{Duration, Instant};

use perilune::{Function, Lua, Module, Result, Table};

fn main() -> Result<()> {
    let chosen = std::env::args().nth(1);
    let parts =
        [("latency", latency as fn() -> Result<()>), ("stutter", stutter), ("speed", speed), ("memory", memory)];
    parts.iter().filter(|(name, _)| chosen.as_ref().is_none_or(|chosen| chosen == name)).try_for_each(|(_, run)| run())
}

/// A module of 2,000 lines. Each version edits a function and an initialiser, and moves every line.
fn large_module(version: usize) -> String {
    let mut text = format!("{}local M = {{ config = {{ scale = {version} }} }}\n", "\n".repeat(version % 2));
    for index in 0..200 {
        let bonus = if index == 100 { version } else { index };
        _ = writeln!(
            text,
            "function M.rule{index}(entity, seconds)
                local total = 0
                for _, part in ipairs(entity.parts) do
                    if part.kind == 'kind{index}' and part.health > 0 then
                        total = total + part.mass * M.config.scale * seconds
                    end
                end
                entity.score = math.max(entity.score or 0, total + {bonus})
                return function() return total, entity end
            end"
        );
    }
    text + "return M"
}

fn latency() -> Result<()> {
    let lua = Lua::new();
    lua.boot(&Module::compile("rules", large_module(0))?)?;
    lua.load(
        "heap = {}
         while collectgarbage('count') < 200 * 1024 do heap[#heap + 1] = { id = #heap, parts = { { mass = 1 } } } end
         collectgarbage()",
    )
    .exec()?;
    println!("{} lines beside {} MB", large_module(0).lines().count(), lua.used_memory() >> 20);
    let warm = lua.load("for _, rule in pairs(require 'rules') do for i = 1, 1200 do pcall(rule, heap[i], 1) end end");
    let warm = warm.into_function()?;
    let (mut compiles, mut reloads) = (Vec::new(), Vec::new());
    for version in 1..=101 {
        warm.call::<()>(())?;
        let (text, start) = (large_module(version), Instant::now());
        let module = Module::compile("rules", text)?;
        compiles.push(start.elapsed());
        lua.reload(&module)?;
        reloads.push(start.elapsed());
    }
    for (title, mut times) in [("compile", compiles), ("compile and reload", reloads)] {
        times.sort();
        println!("  {title}: median {:.2?}, nine in ten within {:.2?}", times[50], times[90]);
    }
    Ok(())
}

/// A frame calls 500 hot functions in 25 modules, and one in the module that is edited.
fn stutter() -> Result<()> {
    let lua = Lua::new();
    let player = |version: usize| {
        let text = format!(
            "local M = {{ speed = {version} }} function M.move(e) e.x = e.x + M.speed % 2 - {version} % 2 end return M"
        );
        Module::compile("player", text)
    };
    lua.boot(&player(0)?)?;
    for module in 0..25 {
        let system = |index| {
            format!(
                "function(entities)
                    for _, e in ipairs(entities) do e.x = e.x * 0.5 + e.v * {index} e.v = math.min(e.v + 0.1, {module}.5) end
                end,"
            )
        };
        lua.boot(&Module::compile(
            &format!("systems{module}"),
            format!("return {{ {} }}", (0..20).map(system).collect::<String>()),
        )?)?;
    }
    let frame = "local player, systems, entities = require 'player', {}, {}
        for module = 0, 24 do table.move(require('systems' .. module), 1, 20, #systems + 1, systems) end
        for i = 1, 50 do entities[i] = { x = 0.0, v = 0.0 } end
        return function()
            player.move(entities[1])
            for _, system in ipairs(systems) do system(entities) end
        end";
    let frame: Function = lua.load(frame).eval()?;
    let time = || {
        let start = Instant::now();
        frame.call::<()>(()).map(|()| start.elapsed())
    };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for version in 1..=31 {
        (0..2000).try_for_each(|_| frame.call::<()>(()))?;
        before.push(time()?);
        lua.reload(&player(version)?)?;
        after.push(time()?);
    }
    let [before, after] = [before, after].map(|mut times| *times.select_nth_unstable(15).1);
    let ratio = after.div_duration_f64(before);
    println!("median frame: before a reload {before:.2?}, after it {after:.2?} ({ratio:.2} times as long)");
    Ok(())
}

/// Methods, closures, constants and top-level locals, all in a hot loop.
fn simulation(version: usize) -> String {
    format!(
        "local M, Body = {{}}, {{}}
         Body.__index = Body
         local GRAVITY <const> = 9.8
         local drag, steps = 0.9{version}, 0
         local function clamp(x, limit) return math.max(-limit, math.min(limit, x)) end
         local function spring(rest) return function(x) return (rest - x) * drag end end
         function Body:step(seconds)
             self.v = clamp((self.v + (self.force(self.x) - GRAVITY) * seconds) * drag, 10{version})
             self.x = self.x + self.v * seconds
             steps = steps + 1
         end
         local bodies = {{}}
         for i = 1, 100 do bodies[i] = setmetatable({{ x = 0.0, v = 0.0, force = spring(i + 0.5) }}, Body) end
         function M.run(frames)
             for _ = 1, frames do
                 for i = 1, #bodies do bodies[i]:step(0.01) end
             end
         end
         return M"
    )
}

fn speed() -> Result<()> {
    let (plain, reloaded) = (Lua::new(), Lua::new());
    let plain_run: Function = plain.load(simulation(20)).eval::<Table>()?.get("run")?;
    reloaded.boot(&Module::compile("simulation", simulation(0))?)?;
    let reloaded_run: Function = reloaded.export("simulation", "run")?;
    for version in 1..=20 {
        reloaded_run.call::<()>(100)?;
        reloaded.reload(&Module::compile("simulation", simulation(version))?)?;
    }
    let mut best = [Duration::MAX; 2];
    for _ in 0..400 {
        for (run, best) in [&plain_run, &reloaded_run].into_iter().zip(&mut best) {
            let start = Instant::now();
            run.call::<()>(1000)?;
            *best = start.elapsed().min(*best);
        }
    }
    let [plain, reloaded] = best;
    let ratio = reloaded.div_duration_f64(plain);
    println!("100,000 steps: plain {plain:.2?}, after 20 reloads {reloaded:.2?} ({ratio:.3} times as long)");
    Ok(())
}

fn memory() -> Result<()> {
    for (title, unloads) in [("reloads", false), ("loads and unloads", true)] {
        let lua = Lua::new();
        for version in 0..=10_000 {
            let module = Module::compile("simulation", simulation(version))?;
            if unloads || version == 0 {
                lua.unload("simulation")?;
                lua.boot(&module)?;
            } else {
                lua.reload(&module)?;
            }
            lua.export::<Function>("simulation", "run")?.call::<()>(25)?;
            if matches!(version, 100 | 1000 | 10_000) {
                lua.gc_collect()?;
                let (heap, code) = (lua.used_memory() >> 10, lua.jit_stats().mapped_bytes >> 10);
                println!("after {version} {title}: heap {heap} KB, code {code} KB");
            }
        }
    }
    Ok(())
}
