//! Profiles. Whether a run is sampled is up to the scheduler, so a test runs its script until it has been.

use std::time::Duration;

use perilune::{Function, JitMode, Lua, Profile, Result};

use crate::support::{in_every_mode, run};

fn profile_until(lua: &Lua, work: &Function, name: &str) -> Result<Profile> {
    for round in 0..14 {
        lua.start_profile()?;
        (0..1u32 << round).try_for_each(|_| work.call::<()>(()))?;
        let profile = lua.stop_profile()?;
        if profile.functions.first().is_some_and(|function| function.name == name) {
            return Ok(profile);
        }
    }
    panic!("no profile was led by {name}");
}

const SPIN: &str = "local function spin(count)
    local sum = 0 for i = 1, count do sum = (sum + i) % 7 end
    return sum
end
local function body() return spin(500000) + 1 end
local function outer() local resume = coroutine.wrap(function() body() end) resume() end
return function() outer() end";

#[test]
fn time_goes_to_the_running_line_and_to_its_callers_across_coroutines() {
    in_every_mode(|lua, _| {
        let profile = profile_until(lua, &run(lua, SPIN, ())?, "spin (test:1)")?;
        assert_eq!((profile.lines[0].chunk.as_str(), profile.lines[0].line), ("test", 2));
        let (stack, _) = profile.stacks.iter().max_by_key(|(_, time)| **time).unwrap();
        let names: Vec<_> = stack.iter().map(|&function| profile.functions[function].name.as_str()).collect();
        assert_eq!(names[..2], ["function (test:7)", "outer (test:6)"]);
        assert_eq!(names[names.len() - 3..], ["function (test:6)", "body (test:5)", "spin (test:1)"]);
        assert_eq!(profile.functions.iter().map(|function| function.own).sum::<Duration>(), profile.total);
        Ok(())
    });
}

#[test]
fn a_sample_does_not_leave_compiled_code() {
    in_every_mode(|lua, mode| {
        let work: Function = run(lua, "return function() local n = 0 for i = 1, 1000000 do n = n ~ i end end", ())?;
        (0..5).try_for_each(|_| work.call::<()>(()))?;
        profile_until(lua, &work, "function (test:1)")?;
        assert_eq!(lua.jit_stats().compiled_functions == 0, mode == JitMode::Off);
        assert!(lua.jit_stats().exits.iter().all(|exit| !exit.reason.contains("interrupt")), "{}", lua.jit_stats());
        Ok(())
    });
}

#[test]
fn a_recursive_function_counts_once_however_deep_it_goes() {
    in_every_mode(|lua, _| {
        let source = "local function down(n) if n > 0 then down(n - 1) else for _ = 1, 1000000 do end end end
            return function() down(1000) end";
        let profile = profile_until(lua, &run(lua, source, ())?, "down (test:1)")?;
        assert!(profile.functions[0].total <= profile.total);
        assert!(profile.stacks.keys().all(|stack| stack.len() <= 200));
        Ok(())
    });
}

#[test]
fn names_stay_text_in_the_flame_graph() {
    let lua = Lua::new();
    let work = lua.load("for _ = 1, 1000000 do end").set_name("=<b>&\x1b").into_function().unwrap();
    let image = profile_until(&lua, &work, "main chunk (<b>&\u{fffd})").unwrap().flame_graph();
    assert!(image.contains("<title>main chunk (&lt;b&gt;&amp;\u{fffd}): ") && !image.contains("<b>"), "{image}");
}

#[test]
fn a_profile_that_was_not_started_is_empty() {
    assert_eq!(Lua::new().stop_profile().unwrap().to_string(), "profile: no samples");
}

/// The profile of calls of `work`, over some hundreds of ticks.
fn profile_of(lua: &Lua, work: &Function) -> Result<Profile> {
    let started = std::time::Instant::now();
    lua.start_profile()?;
    while started.elapsed() < Duration::from_millis(700) {
        work.call::<()>(())?;
    }
    lua.stop_profile()
}

/// The share of `time` in all but compiling, which on a busy machine can take longer than the planted costs.
fn share(profile: &Profile, time: Duration) -> f64 {
    let compiling = profile.functions.iter().filter(|it| it.name == "(compiling)").map(|it| it.own).sum();
    time.div_duration_f64(profile.total - compiling)
}

fn own(profile: &Profile, name: &str) -> f64 {
    let function = profile.functions.iter().find(|function| function.name == name);
    function.map_or(0.0, |function| share(profile, function.own))
}

fn line(profile: &Profile, line: u32) -> f64 {
    profile.lines.iter().find(|it| it.line == line).map_or(0.0, |line| share(profile, line.time))
}

/// Holds a check of shares. A busy machine makes few and uneven ticks, so it gets a few tries.
#[track_caller]
fn holds_in_every_mode(source: &str, check: impl Fn(&Profile) -> bool) {
    in_every_mode(|lua, mode| {
        let (work, mut reports) = (run(lua, source, ())?, String::new());
        for _ in 0..5 {
            match profile_of(lua, &work)? {
                profile if check(&profile) => return Ok(()),
                profile => reports += &format!("{profile}\n"),
            }
        }
        panic!("{mode:?}\n{reports}")
    });
}

/// Statements that cost the same each, and have neither a loop nor a call.
fn cost(units: usize) -> String {
    "x = (x + 1.5) / 1.7 ".repeat(units)
}

#[test]
fn a_costly_function_without_a_loop_is_blamed_and_not_the_cheap_one_after_it() {
    for units in [20, 200] {
        let source = format!(
            "local costly = function(x) {} return x end
            local function cheap(n) local sum = 0 for i = 1, n do sum = sum + i end return sum end
            return function() local x = 0.5 for i = 1, 2000 do x = costly(x) + cheap(i % 2) end return x end",
            cost(units)
        );
        holds_in_every_mode(&source, |it| own(it, "costly (test:1)") > 0.55 && own(it, "cheap (test:2)") < 0.2);
    }
}

#[test]
fn lines_without_a_call_share_the_time_by_their_costs() {
    let source = format!(
        "return function() local x = 0.5 for _ = 1, 2000 do\n{}\n{}\n{}\nend return x end",
        cost(10),
        cost(60),
        cost(30)
    );
    let is_near = |profile: &Profile, number, share: f64| (line(profile, number) - share).abs() < 0.09;
    holds_in_every_mode(&source, |it| is_near(it, 2, 0.1) && is_near(it, 3, 0.6) && is_near(it, 4, 0.3));
}

#[test]
fn systems_that_one_line_calls_get_their_own_time_and_names() {
    let source = format!(
        "local Systems = {{ draw = function(x) {} return x end }}
        function Systems.physics(x) {} return x end
        local function step(x) x = Systems.physics(x) return x end
        local all = {{ Systems.draw, step }}
        return function() local x = 0.5 for _ = 1, 1000 do for _, system in ipairs(all) do x = system(x) end end return x end",
        cost(30),
        cost(90)
    );
    holds_in_every_mode(&source, |it| {
        let step = it.functions.iter().find(|function| function.name == "step (test:3)");
        (0.15..0.35).contains(&own(it, "draw (test:1)"))
            && (0.6..0.85).contains(&own(it, "Systems.physics (test:2)"))
            && step.is_some_and(|step| share(it, step.total) > 0.6)
    });
}

#[test]
fn a_library_function_gets_its_time_whether_or_not_it_is_inlined() {
    let source = "local text = ('x'):rep(20000) return function() for _ = 1, 200 do
        local upper = text:upper()
        end end";
    holds_in_every_mode(source, |it| own(it, "string.upper") > 0.3 && line(it, 2) > 0.3);
    let source = "return function() local x = 0.5 for i = 1, 5000 do x = math.tan(x + 1e300 * i) end return x end";
    holds_in_every_mode(source, |it| own(it, "math.tan") > 0.2);
}

#[test]
fn collecting_has_a_row_of_its_own() {
    let source =
        "local kept = {} for i = 1, 20000 do kept[i] = {} end return function() collectgarbage() return kept end";
    holds_in_every_mode(source, |it| own(it, "(collecting garbage)") > 0.7 && line(it, 1) < 0.3);
}

#[test]
fn compiling_has_a_row_of_its_own() -> Result<()> {
    let lua = Lua::new();
    if lua.set_jit_mode(JitMode::Eager).is_ok() {
        let source = format!("return function() load('local x = ... {} return x')(0.5) end", cost(50));
        let profile = profile_of(&lua, &run(&lua, &source, ())?)?;
        assert!(own(&profile, "(compiling)") > 0.3, "{profile}");
    }
    Ok(())
}

#[test]
fn a_host_function_gets_the_time_that_it_waits_and_the_host_keeps_its_own() {
    in_every_mode(|lua, _| {
        let nap = |milliseconds| std::thread::sleep(Duration::from_millis(milliseconds));
        lua.globals().set(
            "nap",
            lua.create_function(move |_, ()| {
                nap(200);
                Ok(())
            })?,
        )?;
        let work: Function = run(lua, "return function() nap() end", ())?;
        lua.start_profile()?;
        let started = std::time::Instant::now();
        work.call::<()>(())?;
        let inside = started.elapsed();
        nap(600);
        run::<()>(lua, "local _ = tostring(1)", ())?;
        let profile = lua.stop_profile()?;
        assert!(own(&profile, "nap") > 0.7 && profile.total < inside + Duration::from_millis(300), "{profile}");
        Ok(())
    });
}

#[test]
fn folded_stacks_have_a_line_for_each_chain_of_calls() {
    let lua = Lua::new();
    let work = lua.load("for _ = 1, 1000000 do end").set_name("=a;b\n1").into_function().unwrap();
    let profile = profile_until(&lua, &work, "main chunk (a;b\u{fffd}1)").unwrap();
    let folded = profile.folded_stacks();
    let lines: Vec<_> = folded.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    assert_eq!(lines[0].0, "main chunk (a,b\u{fffd}1)");
    assert_eq!(lines.iter().map(|line| line.1.parse::<u128>().unwrap()).sum::<u128>(), profile.total.as_micros());
}

#[test]
fn a_call_counts_once_though_the_closure_that_tail_called_it_has_died() {
    // The lists put numbers where a dead closure had pointers.
    let source = "local function spin(box, step)
            step() local n = 0 for i = 1, box[1] do n = (n + i) % 7 end return n
        end
        local function make(box) return function(step) return spin(box, step) end end
        local litter, steps, rounds = {}, {}, 100000
        local function overwrite_dead_cells()
            collectgarbage()
            for i = 1, 5000 do
                litter[i] = load('return 1') and { i, i + 1 }
                litter[i].first, litter[i].second = i, i
            end
        end
        for index, step in ipairs { os.clock, os.time, math.random } do steps[index] = step end
        return function()
            for round = 1, rounds do coroutine.wrap(make { 2 })(steps[round % 3 + 1]) end
            rounds = 0
            coroutine.wrap(make { 10000000 })(overwrite_dead_cells)
        end";
    holds_in_every_mode(source, |it| {
        let repeats_spin = it.folded_stacks().lines().any(|stack| stack.matches("spin (test:1)").count() > 1);
        own(it, "spin (test:1)") > 0.1 && !repeats_spin
    });
}
