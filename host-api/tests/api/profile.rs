//! Profiles. Whether a run is sampled is up to the scheduler, so a test runs its script until it has been.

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
        let stack = profile.stacks.keys().find(|stack| stack.last() == Some(&0)).unwrap();
        let names: Vec<_> = stack.iter().map(|&function| profile.functions[function].name.as_str()).collect();
        assert_eq!(names[..2], ["function (test:7)", "outer (test:6)"]);
        assert_eq!(names[names.len() - 3..], ["function (test:6)", "body (test:5)", "spin (test:1)"]);
        assert_eq!(profile.functions.iter().map(|function| function.own).sum::<std::time::Duration>(), profile.total);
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
