//! Tests of the parts of the Rust API that use threads, clocks or unwinding in other runtimes. A failure panics.

use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use perilune::{Budget, Error, Function, Lua, Module, Result};

const ENDLESS: &str = "while true do pcall(function() while true do end end) end";

/// Gives scripts each test, in the global `embedding_tests`.
pub fn install(lua: &Lua) -> Result<()> {
    let tests: [fn(&Lua) -> Result<()>; 5] = [
        a_missing_clock_is_an_error,
        limits_end_a_call_and_the_next_answers,
        a_call_runs_in_slices,
        a_script_awaits_through_pcall,
        a_reload_keeps_state,
    ];
    let functions = tests.into_iter().map(|test| lua.create_function(move |_, ()| test(&Lua::new())));
    lua.globals().set("embedding_tests", functions.collect::<Result<Vec<_>>>()?)
}

fn a_missing_clock_is_an_error(lua: &Lua) -> Result<()> {
    assert!(lua.load("os.time()").exec().is_err_and(|error| error.message().contains("no clock")));
    assert!(matches!(lua.set_time_limit(Some(Duration::from_secs(1))), Err(Error::ClockUnavailable)));
    Ok(())
}

fn limits_end_a_call_and_the_next_answers(lua: &Lua) -> Result<()> {
    lua.set_memory_limit(1 << 20)?;
    let outcome = lua.load("local list = {} while true do list[#list + 1] = {} end").exec();
    assert!(matches!(outcome, Err(Error::MemoryError(_))));
    let readings = Cell::new(0);
    lua.set_limit_clock(move || Duration::from_millis(readings.replace(readings.get() + 1)))?;
    lua.set_time_limit(Some(Duration::from_millis(100)))?;
    assert!(matches!(lua.load(ENDLESS).exec(), Err(Error::TimedOut)));
    assert_eq!(lua.load("6 * 7").eval::<i64>()?, 42);
    Ok(())
}

fn a_call_runs_in_slices(lua: &Lua) -> Result<()> {
    let sum = lua.load("local sum = 0 for i = 1, 1000 do sum = sum + i end return sum").into_function()?;
    let mut task = sum.start::<i64>(())?;
    assert!(task.resume(Budget::Steps(100))?.is_pending());
    assert_eq!(task.resume(Budget::Steps(10_000))?, Poll::Ready(500_500));
    Ok(())
}

fn a_script_awaits_through_pcall(lua: &Lua) -> Result<()> {
    let pause = lua.create_async_function(|_, ()| {
        let mut answers = [Poll::Pending, Poll::Ready(Ok(7))].into_iter();
        std::future::poll_fn(move |_| answers.next().expect("it is polled twice"))
    })?;
    let mut call = pin!(lua.load("return pcall(...)").call_async::<(bool, i64)>(pause));
    let mut poll = || call.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    assert!(poll().is_pending());
    assert!(matches!(poll(), Poll::Ready(Ok((true, 7)))));
    Ok(())
}

fn a_reload_keeps_state(lua: &Lua) -> Result<()> {
    let version =
        |step| Module::compile("counter", format!("local n = 0 return function() n = n + {step} return n end"));
    let next: Function = lua.unpack(lua.boot(&version(1)?)?)?;
    assert_eq!(next.call::<i64>(())?, 1);
    lua.reload(&version(10)?)?;
    assert_eq!(next.call::<i64>(())?, 11);
    Ok(())
}
