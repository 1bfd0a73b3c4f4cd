//! Random sequences of calls from a host.

use fastrand::Rng;
use perilune::{Error, Function, JitMode, Lua, MultiValue, Result, Table, Thread, Value};

/// Values that misbehave in every way that a call can meet.
const VALUES: &str = "
    local again, fail = ...
    local function throw() error({}) end
    local hostile = { __index = throw, __newindex = throw, __len = throw, __eq = throw, __tostring = throw, __close = throw }
    return nil, true, 7, 0.5, 'text', {}, { 1, 2, 3 }, setmetatable({}, hostile), setmetatable({}, { __index = again }),
        throw, again, fail, pcall, coroutine.yield, coroutine.create(throw), coroutine.create(pcall),
        coroutine.create(function(...) while true do pcall(coroutine.yield, ...) end end),
        function(...) return ... end,
        function(f, ...) local _ <close> = setmetatable({}, hostile) return f(...) end,
        function(f, ...) for _ = 1, 50 do pcall(again, f, ...) end end,
        function(value) return value + 1 end";

fn call_something(lua: &Lua, random: &mut Rng, values: &[Value]) -> Result<MultiValue> {
    let (choice, count) = (random.u32(..12), random.usize(..4));
    let mut any = || values[random.usize(..values.len())].clone();
    let arguments: MultiValue = (0..count).map(|_| any()).collect();
    match choice {
        0..4 => lua.unpack::<Function>(any())?.call(arguments),
        4 => lua.unpack::<Thread>(any())?.resume(arguments),
        5 => lua.create_thread(lua.unpack(any())?)?.resume(arguments),
        6 => lua.pack_multi(lua.unpack::<Table>(any())?.get::<Value>(any())?),
        7 => lua.pack_multi(lua.unpack::<Table>(any())?.set(any(), any())?),
        8 => lua.pack_multi(lua.unpack::<Table>(any())?.len()?),
        9 => lua.pack_multi(any().to_string()?),
        10 => lua.pack_multi(lua.unpack::<Function>(any())?.call::<(i64, Table)>(arguments)?),
        _ => lua.load(["return ...", "return (", "error(...)", "collectgarbage()"][count]).call(arguments),
    }
}

#[test]
fn after_each_call_the_slot_is_empty_and_the_stack_is_level() -> Result<()> {
    for (seed, &mode) in (0..30).zip(JitMode::AVAILABLE.iter().cycle()) {
        let (lua, mut random) = (Lua::new(), Rng::with_seed(seed));
        lua.set_jit_mode(mode)?;
        lua.set_stress(if seed % 5 == 0 { "collect" } else { "" })?;
        let again =
            lua.create_function(|_, (function, values): (Function, MultiValue)| function.call::<MultiValue>(values))?;
        let fail = lua.create_function(|_, ()| Err::<(), _>(Error::runtime("the host failed")))?;
        let values: Vec<Value> = lua.load(VALUES).call::<MultiValue>((again, fail))?.into_iter().collect();
        let (level, mut failures) = (lua.resting_level().expect("the runtime is at rest"), 0);
        for step in 0..600 {
            failures += u32::from(call_something(&lua, &mut random, &values).is_err());
            assert_eq!(lua.resting_level(), Some(level), "seed {seed}, step {step}");
        }
        assert!((1..600).contains(&failures));
        assert_eq!(lua.load("return 6 * 7").eval::<i64>()?, 42);
    }
    Ok(())
}
