//! The registry, with runtimes on several threads.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use perilune::{JitMode, Module, Registry};

use crate::world::{PATIENCE, runtime};

/// Two modules that agree only if they are at the same version.
fn pair(number: u32) -> [Module; 2] {
    let outer = format!(
        "local inner, calls = require 'inner', 0
         return function() calls = calls + 1 assert(inner.number() == {number}) return {number}, calls end"
    );
    let inner = format!("return {{ number = function() return {number} end }}");
    [Module::compile("outer", outer).unwrap(), Module::compile("inner", inner).unwrap()]
}

#[test]
fn threads_call_while_versions_are_published_and_each_sees_whole_versions_in_order() {
    const LAST: u32 = 100;
    let (registry, start) = (Registry::new(), Barrier::new(JitMode::AVAILABLE.len() + 1));
    let (seen, progress) = mpsc::channel();
    registry.publish_all(pair(0));
    thread::scope(|scope| {
        for &mode in JitMode::AVAILABLE {
            let (registry, start, seen) = (&registry, &start, seen.clone());
            scope.spawn(move || {
                let lua = runtime(mode);
                lua.require_from(registry).unwrap();
                let burst =
                    "local call = require 'outer' return function() for _ = 1, 199 do call() end return call() end";
                let burst: perilune::Function = lua.load(burst).call(()).unwrap();
                start.wait();
                let (mut latest, mut bursts) = (0, 0);
                while latest < LAST {
                    lua.apply(registry).unwrap();
                    let (number, calls): (u32, u64) = burst.call(()).unwrap();
                    bursts += 1;
                    assert!(number >= latest && calls == bursts * 200);
                    if std::mem::replace(&mut latest, number) != number {
                        seen.send(number).unwrap();
                    }
                }
            });
        }
        start.wait();
        for number in 1..=LAST {
            registry.publish_all(pair(number));
            while progress.recv_timeout(PATIENCE).unwrap() != number {}
        }
    });
}

#[test]
fn a_version_that_fails_is_reported_once_and_a_later_one_applies() {
    let (lua, registry) = (runtime(JitMode::default()), Registry::new());
    lua.boot(&Module::compile("m", "value = 1").unwrap()).unwrap();
    registry.publish(Module::compile("unused", "error('never booted')").unwrap());
    assert_eq!(lua.apply(&registry).unwrap(), []);

    registry.publish(Module::compile("m", "value = 2 error('bad')").unwrap());
    assert!(lua.has_updates(&registry).unwrap());
    assert_eq!(lua.apply(&registry).unwrap_err().message(), "m:1: bad");
    assert_eq!(lua.apply(&registry).unwrap(), []);

    registry.publish(Module::compile("m", "value = 3").unwrap());
    assert_eq!(lua.apply(&registry).unwrap()[0].to_string(), "m: run value");
    assert!(!registry.wait(registry.generation(), Some(Duration::ZERO)));
    assert!(registry.remove("m").is_some() && registry.get("m").is_none());
}

#[test]
fn a_script_that_never_returns_follows_the_registry() {
    let source = |done| {
        format!(
            "local function done() return {done} end local n = 0 repeat n = n + 1 if n == 5000 then hot() end until done()"
        )
    };
    for &mode in JitMode::AVAILABLE {
        let (lua, registry) = (runtime(mode), Registry::new());
        let (reports, heard) = mpsc::channel();
        lua.follow(&registry, move |_, outcome| reports.send(outcome.unwrap()[0].to_string()).unwrap()).unwrap();
        let publish = move |_: &_, ()| {
            let registry = registry.clone();
            thread::spawn(move || registry.publish(Module::compile("main", source(true)).unwrap()));
            Ok(())
        };
        lua.globals().set("hot", lua.create_function(publish).unwrap()).unwrap();
        lua.boot(&Module::compile("main", source(false)).unwrap()).unwrap();
        assert!(heard.try_recv().unwrap().starts_with("main: patched done"));
    }
}
