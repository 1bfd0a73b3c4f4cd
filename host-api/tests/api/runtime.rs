//! A runtime's life, settings and surroundings.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use perilune::{ChunkMode, Error, Function, GcIncParams, GcMode, JitMode, Lua, LuaOptions, Result, StdLib, Table};

use crate::support::{Drops, everywhere, message, run};

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_safe_runtime_has_a_traceback_and_no_more_of_debug() -> Result<()> {
    let lua = Lua::new();
    let text: String = run(&lua, "return (select(2, xpcall(error, debug.traceback, 'bad')))", ())?;
    assert_eq!(
        text,
        "bad\nstack traceback:\n\t[C]: in function 'error'\n\t[C]: in function 'xpcall'\n\ttest:1: in main chunk"
    );
    assert!(run::<bool>(&lua, "return next(debug, next(debug)) == nil", ())?);
    lua.sandbox()?;
    assert!(run::<bool>(&lua, "return debug == nil", ())?);
    Ok(())
}

#[test]
fn only_an_unsafe_constructor_gives_the_debug_library() -> Result<()> {
    assert!(run::<bool>(&Lua::new(), "return debug.getinfo == nil and not pcall(require, 'debug')", ())?);
    assert!(matches!(Lua::new_with(StdLib::ALL, LuaOptions::new()), Err(Error::SafetyError(_))));
    // SAFETY: the script is ours.
    assert!(run::<bool>(&unsafe { Lua::unsafe_new() }, "return debug.getinfo ~= nil", ())?);
    let lua = Lua::new_with(StdLib::NONE, LuaOptions::new())?;
    assert!(run::<bool>(&lua, "return math == nil and debug == nil and print ~= nil", ())?);
    lua.load_std_libs(StdLib::MATH)?;
    assert_eq!(run::<i64>(&lua, "return math.abs(-1)", ())?, 1);
    Ok(())
}

#[test]
fn a_host_chooses_where_the_streams_go() -> Result<()> {
    let (lua, output) = (Lua::new(), Output::default());
    lua.set_stdout(output.clone())?;
    lua.set_stdin(&b"typed\n"[..])?;
    run::<()>(&lua, "print(1, io.read()); io.write('unflushed')", ())?;
    let _outlives_the_runtime = lua.globals();
    drop(lua);
    assert_eq!(*output.0.lock().unwrap(), b"1\ttyped\nunflushed");
    Ok(())
}

#[test]
fn a_writer_cannot_enter_its_runtime() -> Result<()> {
    struct Reentrant(Table, Output);

    impl Write for Reentrant {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1.write_all(message(self.0.set("key", 1)).as_bytes()).map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let (lua, output) = (Lua::new(), Output::default());
    lua.set_stdout(Reentrant(lua.globals(), output.clone()))?;
    run::<()>(&lua, "print()", ())?;
    assert_eq!(*output.0.lock().unwrap(), Error::Busy.message().as_bytes());
    Ok(())
}

#[test]
fn warnings_reach_the_host_piece_by_piece() {
    everywhere(|lua| {
        lua.globals().set("heard", lua.create_table()?)?;
        lua.set_warning_function(|lua, piece, continues| {
            lua.globals().get::<Table>("heard")?.push(format!("{piece} {continues}"))
        });
        run::<()>(lua, "warn('a', 'b')", ())?;
        lua.remove_warning_function();
        lua.warning("c", false);
        assert_eq!(lua.globals().get::<Vec<String>>("heard")?, ["a true", "b false"]);
        Ok(())
    });
}

#[test]
fn handles_that_outlive_their_runtime_give_errors() -> Result<()> {
    let (lua, drops) = (Lua::new(), Drops::default());
    let (table, text) = (lua.create_sequence_from([1, 2])?, lua.create_string("kept")?);
    let (function, userdata) = (lua.load("return _ENV").into_function()?, lua.create_any_userdata(drops.token())?);
    let (thread, weak, interrupt) = (lua.create_thread(function.clone())?, lua.weak(), lua.interrupt_handle());
    let borrowed = lua.create_any_userdata(String::from("borrowed"))?.borrow::<String>()?;
    drop(lua);
    assert_eq!(drops.count(), 1);
    for outcome in
        [table.set(1, 1), function.call(()), thread.resume(()), userdata.destroy(), weak.upgrade().gc_collect()]
    {
        assert!(matches!(outcome, Err(Error::Closed)), "{outcome:?}");
    }
    assert_eq!((table.raw_len(), table.pairs::<i64, i64>().count(), function.environment()), (2, 1, None));
    assert_eq!((&*text.to_str()?, borrowed.as_str()), ("kept", "borrowed"));
    assert!(weak.try_upgrade().is_none());
    drop((table, text, function, userdata, thread, weak));
    interrupt.interrupt();
    Ok(())
}

#[test]
fn a_runtime_that_is_dropped_by_its_own_callback_closes_after_the_call() -> Result<()> {
    let lua = Lua::new();
    let (function, mut only_owner) =
        (lua.load("(...)(); return ('still running'):upper()").into_function()?, Some(lua.clone()));
    let release = lua.create_function_mut(move |_, ()| Ok(only_owner.take().is_some()))?;
    drop(lua);
    assert_eq!(function.call::<String>(&release)?, "STILL RUNNING");
    assert!(matches!(function.call::<()>(&release), Err(Error::Closed)));
    Ok(())
}

#[test]
fn finalizers_run_when_the_runtime_closes() -> Result<()> {
    let (lua, (sender, receiver)) = (Lua::new(), std::sync::mpsc::channel());
    let report =
        lua.create_function(move |lua, ()| Ok(sender.send(lua.clone().load("6 * 7").eval::<i64>()?).is_ok()))?;
    run::<()>(&lua, "kept = setmetatable({}, { __gc = ... })", report)?;
    drop(lua);
    assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [42]);
    Ok(())
}

#[test]
fn a_handle_from_another_runtime_is_refused() {
    everywhere(|lua| {
        let other = Lua::new();
        let (table, function) = (other.create_table()?, other.load("").into_function()?);
        let smuggled = table.clone();
        let smuggle = lua.create_function(move |_, ()| Ok(smuggled.clone()))?;
        for outcome in [
            lua.globals().set("key", &table),
            lua.globals().set(other.create_string("key")?, 1),
            lua.globals().set_metatable(Some(table.clone())),
            run(lua, "", &table),
            lua.load("").set_environment(table.clone()).exec(),
            lua.create_thread(function).map(drop),
            lua.create_registry_value(&table).map(drop),
            smuggle.call(()),
        ] {
            assert_eq!(message(outcome), "the value belongs to another Lua");
        }
        Ok(())
    });
}

#[test]
fn app_data_is_found_by_its_type_and_counts_its_borrows() {
    let lua = Lua::new();
    assert_eq!((lua.set_app_data(1_u8), lua.set_app_data(2_u8)), (None, Some(1)));
    let borrowed = lua.app_data_ref::<u8>().unwrap();
    assert_eq!(lua.try_set_app_data(3_u8), Err(3));
    assert!(lua.try_app_data_mut::<u8>().is_err());
    lua.set_app_data("another type");
    assert_eq!(*borrowed, 2);
    drop(borrowed);
    assert_eq!((lua.remove_app_data::<u8>(), lua.remove_app_data::<u8>()), (Some(2), None));
}

#[test]
fn a_host_provides_modules() {
    everywhere(|lua| {
        lua.register_module("ready", 1)?;
        lua.preload_module("lazy", lua.load("loads = (loads or 0) + 1; return loads").into_function()?)?;
        assert_eq!(run::<i64>(lua, "return require 'ready' + require 'lazy' + require 'lazy'", ())?, 3);
        lua.unload_module("lazy")?;
        assert_eq!(run::<i64>(lua, "return require 'lazy'", ())?, 2);
        Ok(())
    });
}

#[test]
fn a_chunk_has_an_environment_and_a_mode() {
    everywhere(|lua| {
        let environment = lua.create_table_from([("x", 20)])?;
        let function: Function = lua.load("function() return x + 1 end").set_environment(environment.clone()).eval()?;
        assert_eq!((function.call::<i64>(())?, function.environment()), (21, Some(environment)));
        assert!(function.set_environment(lua.create_table_from([("x", 1)])?)?);
        assert_eq!(function.call::<i64>(())?, 2);
        let binary = lua.load("return 7").into_function()?.dump(true);
        assert_eq!(lua.load(&binary).eval::<i64>()?, 7);
        assert!(
            message(lua.load(&binary).set_mode(ChunkMode::Text).exec()).starts_with("attempt to load a binary chunk")
        );
        assert_eq!(
            message(lua.load("\u{feff}#!lua\nerror('x')").skip_preamble().set_name("=file").exec()),
            "file:2: x"
        );
        assert!(message(lua.load(Path::new("no such file.lua")).exec()).starts_with("cannot open no such file.lua"));
        Ok(())
    });
}

#[test]
fn the_collector_can_be_stopped_and_switched() {
    let lua = Lua::new();
    lua.gc_stop();
    assert!(!lua.gc_is_running());
    assert!(matches!(lua.gc_set_mode(GcMode::Incremental(GcIncParams::default().pause(150))), GcMode::Generational(_)));
    assert_eq!(run::<i64>(&lua, "return collectgarbage('setpause', 200)", ()).unwrap(), 150);
}

#[test]
fn a_mode_is_accepted_only_where_the_platform_has_it() {
    for mode in [JitMode::Off, JitMode::Tiered, JitMode::Eager] {
        assert_eq!(Lua::new().set_jit_mode(mode).is_ok(), JitMode::AVAILABLE.contains(&mode));
    }
}
