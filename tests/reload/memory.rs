//! Reloads leave nothing behind.

use perilune::{JitMode, Lua, Module};

use crate::world::runtime;

/// Each version has a local of its own, so the closures need new upvalues too.
fn version(number: usize) -> Module {
    let text = format!(
        "local M = {{}}
         local value{number} = {number}
         function M.get() return value{number} end
         function M.maker(x) return function() return x + value{number} end end
         return M"
    );
    Module::compile("m", text).unwrap()
}

/// Asserts that memory after 10,000 rounds is what it was after 1,000.
fn assert_flat(lua: &Lua, mode: JitMode, mut round: impl FnMut(usize)) {
    let mut measure = |rounds: std::ops::Range<usize>| {
        rounds.for_each(&mut round);
        (0..2).for_each(|_| lua.gc_collect().unwrap());
        (lua.used_memory(), lua.jit_stats().mapped_bytes)
    };
    let (early, late) = (measure(1..1000), measure(1000..10_000));
    assert!(late.0 < early.0 + (32 << 10) && late.1 <= early.1 * 2 + (64 << 10), "from {early:?} to {late:?}");
    assert_eq!(lua.jit_stats().compiled_functions > 100, mode != JitMode::Off);
}

/// Calls the module, and at times often enough to compile it.
const USE: &str = "local m, number = require 'm', ...
    for _ = 1, number % 50 == 0 and 3000 or 1 do assert(m.get() + m.maker(1)() == number * 2 + 1) end";

#[test]
fn memory_is_flat_over_ten_thousand_reloads() {
    for &mode in JitMode::AVAILABLE {
        let lua = runtime(mode);
        lua.boot(&version(0)).unwrap();
        lua.load("busy, idle = require('m').maker(1), require('m').maker(2)").exec().unwrap();
        let call = lua.load(format!("{USE} assert(busy() == number + 1)")).into_function().unwrap();
        assert_flat(&lua, mode, |number| {
            assert_eq!(lua.reload(&version(number)).unwrap().left, []);
            call.call::<()>(number).unwrap();
        });
        assert_eq!(lua.load("idle()").eval::<i64>().unwrap(), 10_001);
    }
}

#[test]
fn memory_is_flat_over_ten_thousand_loads_and_unloads() {
    for &mode in JitMode::AVAILABLE {
        let lua = runtime(mode);
        let call = lua.load(USE).into_function().unwrap();
        assert_flat(&lua, mode, |number| {
            lua.boot(&version(number)).unwrap();
            call.call::<()>(number).unwrap();
            assert!(lua.unload("m").unwrap());
        });
    }
}

#[test]
fn code_is_compiled_again_however_many_reloads_there_have_been() {
    let lua = runtime(JitMode::default());
    lua.boot(&version(0)).unwrap();
    let call = lua.load("local get = require('m').get for _ = 1, 5000 do get() end").into_function().unwrap();
    for number in 1..40 {
        lua.reload(&version(number)).unwrap();
        let before = lua.jit_stats().units.iter().filter(|unit| unit.inlined_calls > 0).count();
        (0..4).for_each(|_| call.call::<()>(()).unwrap());
        let after = lua.jit_stats().units.iter().filter(|unit| unit.inlined_calls > 0).count();
        assert_eq!(after > before, JitMode::default() != JitMode::Off, "after {number} reloads");
    }
}
