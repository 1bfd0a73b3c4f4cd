//! The host's hooks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use perilune::debug::DebugEvent;
use perilune::{Error, Function, HookTriggers, JitMode, Lua, MultiValue, Result, VmState};

use crate::support::{Drops, HOT, Log, everywhere, in_every_mode, run};

fn every(count: u32) -> HookTriggers {
    HookTriggers::new().every_nth_instruction(count)
}

/// Sets a count hook, and gives how many instructions it has been told of.
fn count_instructions(lua: &Lua, period: u32) -> Result<impl Fn() -> usize + use<>> {
    let total = Arc::new(AtomicUsize::new(0));
    let counted = total.clone();
    lua.set_global_hook(every(period), move |_, _| {
        counted.fetch_add(period as usize, Ordering::Relaxed);
        Ok(VmState::Continue)
    })?;
    Ok(move || total.swap(0, Ordering::Relaxed))
}

#[test]
fn a_hook_sees_calls_lines_and_returns() {
    everywhere(|lua| {
        let (log, write) = Log::with_writer();
        lua.set_hook(
            HookTriggers::ON_CALLS | HookTriggers::ON_RETURNS | HookTriggers::EVERY_LINE,
            move |lua, call| {
                assert_eq!(lua.inspect_stack(0, |top| top.current_line()), Some(call.current_line()));
                write(match call.event() {
                    DebugEvent::Line => call.current_line().unwrap().to_string(),
                    event => format!("{event:?} {}", call.source().what),
                });
                Ok(VmState::Continue)
            },
        )?;
        run::<()>(lua, "local function f() return 1 end\nmath.abs(1)\nreturn f()", ())?;
        lua.remove_hook();
        run::<()>(lua, "return", ())?;
        assert_eq!(log.take().join(", "), "Call main, 1, 2, Call C, Ret C, 3, TailCall Lua, 1, Ret Lua");
        Ok(())
    });
}

#[test]
fn a_count_hook_stops_every_way_of_running_for_ever() {
    in_every_mode(|lua, _| {
        lua.set_global_hook(every(200_000), |_, _| Err(Error::runtime("stop")))?;
        for source in [
            "while true do end",
            "::again:: goto again",
            "for _ = 1, math.maxinteger do end",
            "for _ in os.clock do end",
            "local function f() return f() end return f()",
            "local function f(n) return n < 2 and n or f(n - 1) + f(n - 2) end return f(99)",
            "local t = {} for i = 1, 999 do t[i] = 0.5 end while true do for i = 1, #t do t[i] = t[i] * 2 end end",
            "coroutine.wrap(function() while true do end end)()",
        ] {
            let error = run::<()>(lua, source, ()).unwrap_err();
            assert!(matches!(&error, Error::RuntimeError(message) if message == "stop"), "{source}: {error:?}");
        }
        Ok(())
    });
}

#[test]
fn a_count_hook_keeps_code_compiled_and_counts_about_the_same() {
    let source = "local function twice(n) return n * 2 end
        local sum = 0
        for i = 1, 100000 do if i % 100 == 0 then sum = sum - 1 else sum = sum + twice(i) end end
        return sum";
    let interpreted = crate::support::runtime(JitMode::Off);
    let counted = count_instructions(&interpreted, 100).unwrap();
    let (sum, exact) = (run::<i64>(&interpreted, source, ()).unwrap(), counted());
    assert!(exact > 500_000);
    in_every_mode(|lua, mode| {
        let function = lua.load(source).into_function()?;
        function.call::<()>(())?;
        let before = lua.jit_stats().compiled_functions;
        for period in [7, 1000] {
            let counted = count_instructions(lua, period)?;
            assert_eq!(function.call::<i64>(())?, sum);
            let counted = counted();
            assert!((exact / 3..=exact + exact / 10).contains(&counted), "{counted} of {exact}");
        }
        let after = lua.jit_stats().compiled_functions;
        assert_eq!(after > before, mode != JitMode::Off);
        Ok(())
    });
}

#[test]
fn a_hook_that_is_set_under_a_hot_loop_reaches_it() {
    in_every_mode(|lua, _| {
        let arm = lua.create_function(|lua, ()| lua.set_hook(every(1000), |_, _| Err(Error::runtime("stop"))))?;
        let source = "local arm, count = ... for i = 1, math.maxinteger do if i == count then arm() end end";
        assert_eq!(run::<()>(lua, source, (arm, HOT * 10)).unwrap_err().message(), "stop");
        Ok(())
    });
}

#[test]
fn a_script_catches_a_hooks_error_but_not_its_interrupt() {
    in_every_mode(|lua, _| {
        lua.set_hook(every(1000), |_, _| Err(Error::runtime("stop")))?;
        assert_eq!(
            run::<String>(lua, "return select(2, pcall(function() while true do end end)).message", ())?,
            "stop"
        );
        lua.set_hook(every(1000), |lua, _| {
            lua.interrupt_handle().interrupt();
            Ok(VmState::Continue)
        })?;
        let outcome = run::<()>(lua, "while true do pcall(function() while true do end end) end", ());
        assert!(matches!(outcome, Err(Error::Interrupted)));
        Ok(())
    });
}

#[test]
fn a_hook_can_run_scripts_which_raise_no_events() {
    in_every_mode(|lua, _| {
        let busy: Function = run(lua, "calls = 0 return function() calls = calls + 1 for _ = 1, 500 do end end", ())?;
        lua.set_hook(every(100), move |_, _| busy.call::<()>(()).map(|()| VmState::Continue))?;
        let calls: usize = run(lua, "for _ = 1, 20000 do end return calls", ())?;
        assert!((100..=400).contains(&calls), "{calls}");
        Ok(())
    });
}

#[test]
fn a_coroutine_that_its_hook_pauses_goes_on_unharmed() {
    let source = "local function pair(n) return { n }, n end
        local sum = 0
        for i = 1, ... do
            local list, n = select(1, pair(i))
            sum = sum + list[1] + n
        end
        return sum";
    everywhere(|lua| {
        let function = lua.load(source).into_function()?;
        for (triggers, count) in
            [(HookTriggers::EVERY_LINE, 10), (every(1).on_calls(), 10), (every(1), 10), (every(97), 400)]
        {
            let thread = lua.create_thread(function.clone())?;
            thread.set_hook(triggers, |_, _| Ok(VmState::Yield))?;
            let (mut results, mut pauses): (MultiValue, _) = (thread.resume(count)?, 0);
            while thread.is_resumable() {
                assert!(results.is_empty());
                lua.gc_collect()?;
                (results, pauses) = (thread.resume("ignored")?, pauses + 1);
            }
            assert_eq!(results[0].as_integer(), Some(count * (count + 1)));
            assert!(pauses >= 20, "{triggers:?}: {pauses}");
        }
        Ok(())
    });
}

#[test]
fn compiled_code_resumes_a_coroutine_that_its_hook_pauses() {
    in_every_mode(|lua, _| {
        let thread = lua
            .create_thread(lua.load("local sum = 0 for i = 1, 1e6 do sum = sum + i end return sum").into_function()?)?;
        thread.set_hook(every(200), |_, _| Ok(VmState::Yield))?;
        let source =
            "local thread = ... while true do local _, sum = coroutine.resume(thread) if sum then return sum end end";
        assert_eq!(run::<i64>(lua, source, thread)?, 500_000_500_000);
        Ok(())
    });
}

#[test]
fn a_paused_coroutine_can_be_reset_and_one_that_cannot_yield_goes_on() {
    everywhere(|lua| {
        let function = lua.load("local answer = ...\nreturn answer").into_function()?;
        let thread = lua.create_thread(function.clone())?;
        thread.set_hook(HookTriggers::EVERY_LINE, |_, _| Ok(VmState::Yield))?;
        thread.resume::<()>(1)?;
        thread.remove_hook();
        thread.reset(function.clone())?;
        assert_eq!(thread.resume::<i64>(42)?, 42);
        lua.set_hook(HookTriggers::EVERY_LINE, |_, _| Ok(VmState::Yield))?;
        assert_eq!(function.call::<i64>(42)?, 42);
        Ok(())
    });
}

#[test]
fn replacing_the_global_hook_drops_it_and_reaches_the_coroutines_that_had_it() {
    in_every_mode(|lua, _| {
        let drops = Drops::default();
        let token = drops.token();
        lua.set_global_hook(HookTriggers::EVERY_LINE, move |_, _| {
            let _ = &token;
            Ok(VmState::Continue)
        })?;
        let next: Function = run(
            lua,
            "return coroutine.wrap(function() while true do for _ = 1, 999 do end coroutine.yield() end end)",
            (),
        )?;
        next.call::<()>(())?;
        let counted = count_instructions(lua, 100)?;
        assert_eq!(drops.count(), 1);
        next.call::<()>(())?;
        assert!(counted() >= 900);
        lua.remove_global_hook();
        next.call::<()>(())?;
        assert_eq!(counted(), 0);
        Ok(())
    });
}

#[test]
fn what_a_hook_runs_is_not_counted() {
    let calls_with = |work: usize| {
        let lua = crate::support::runtime(JitMode::Off);
        let busy: Function = run(&lua, "calls = 0 return function(n) calls = calls + 1 for _ = 1, n do end end", ())?;
        lua.set_hook(every(100), move |_, _| busy.call::<()>(work).map(|()| VmState::Continue))?;
        run::<usize>(&lua, "for _ = 1, 20000 do end return calls", ())
    };
    assert_eq!(calls_with(50).unwrap(), calls_with(0).unwrap());
}
