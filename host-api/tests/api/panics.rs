//! A panic in host code resumes at the outermost call, and the runtime stays usable.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use perilune::{Error, Function, IntoLua, Lua, Result, Value};

use crate::support::{Drops, HOT, OnDrop, everywhere, in_every_mode, run};

struct Payload;

fn explode() -> ! {
    resume_unwind(Box::new(Payload))
}

#[track_caller]
fn assert_resumes<T>(lua: &Lua, action: impl FnOnce() -> T) -> Result<()> {
    assert!(catch_unwind(AssertUnwindSafe(action)).err().expect("the panic was swallowed").is::<Payload>());
    assert!(lua.capture_traceback()?.is_empty());
    assert!(run::<bool>(lua, "return reached == nil", ())?);
    Ok(())
}

#[test]
fn no_script_or_host_function_can_swallow_a_panic() {
    everywhere(|lua| {
        lua.globals().set("explode", lua.create_function(|_, ()| -> Result<()> { explode() })?)?;
        let swallow = |_: &Lua, inner: Function| {
            assert!(matches!(inner.call::<()>(()), Err(Error::Panicked)));
            Ok(())
        };
        lua.globals().set("swallow", lua.create_function(swallow)?)?;
        for attempt in [
            "pcall(explode)",
            "xpcall(explode, function() reached = true end)",
            "xpcall(error, explode)",
            "coroutine.resume(coroutine.create(explode))",
            "pcall(swallow, explode)",
            "pcall(table.sort, { 1, 2, 3 }, explode)",
            "load(explode)",
            "setmetatable({}, { __gc = explode }); collectgarbage()",
            "local guard <close> = setmetatable({}, { __close = explode }); error()",
            "error(setmetatable({}, { __tostring = explode }))",
        ] {
            println!("{attempt}");
            assert_resumes(lua, || run::<()>(lua, &format!("do {attempt} end; reached = true"), ()))?;
        }
        Ok(())
    });
}

#[test]
fn a_panic_leaves_hot_code() {
    in_every_mode(|lua, _| {
        let step = lua.create_function(|_, count: usize| if count == HOT { explode() } else { Ok(()) })?;
        assert_resumes(lua, || run::<()>(lua, "local step = ...; for i = 1, math.huge do pcall(step, i) end", step))
    });
}

#[test]
fn a_panic_in_a_conversion_leaves_the_stack_as_it_was() {
    struct Explosive;

    impl IntoLua for Explosive {
        fn into_lua(self, _: &Lua) -> Result<Value> {
            explode()
        }
    }

    everywhere(|lua| {
        assert_resumes(lua, || run::<()>(lua, "reached = true", (1, Explosive)))?;
        let give = lua.create_function(|_, ()| Ok((1, Explosive)))?;
        assert_resumes(lua, || run::<()>(lua, "pcall(...); reached = true", give))
    });
}

#[test]
fn a_panic_in_a_drop_does_not_unwind_through_the_collector() {
    everywhere(|lua| {
        let make = lua.create_function(|lua, ()| lua.create_any_userdata(OnDrop(|| explode())))?;
        assert_resumes(lua, || run::<()>(lua, "(...)(); pcall(collectgarbage); reached = true", &make))?;
        assert_resumes(lua, || make.call::<()>(()).and_then(|()| lua.gc_collect()))
    });
}

#[test]
fn a_panic_in_a_writer_resumes() {
    struct Explosive;

    impl Write for Explosive {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            explode()
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    everywhere(|lua| {
        lua.set_stdout(Explosive)?;
        assert_resumes(lua, || run::<()>(lua, "pcall(print, 1); reached = true", ()))
    });
}

/// Panics with a payload that runs `action` as it is dropped.
fn explode_with(action: impl FnMut() + Send + 'static) -> ! {
    resume_unwind(Box::new(OnDrop(action)))
}

#[test]
fn a_later_payload_may_panic_as_it_is_dropped() {
    fn endless() {
        explode_with(endless)
    }

    everywhere(|lua| {
        for on_drop in [|| explode(), endless] as [fn(); 2] {
            let first = lua.create_function(|_, ()| -> Result<()> { explode() })?;
            let later = lua.create_function(move |_, ()| -> Result<()> { explode_with(on_drop) })?;
            let source = "local first, later = ...
                local guard <close> = setmetatable({}, { __close = later })
                pcall(first); reached = true";
            assert_resumes(lua, || run::<()>(lua, source, (&first, later)))?;
            let both = lua.create_function(move |_, first: Function| -> Result<()> {
                _ = first.call::<()>(());
                explode_with(on_drop)
            })?;
            assert_resumes(lua, || run::<()>(lua, "pcall(...); reached = true", (both, first)))?;
        }
        Ok(())
    });
}

#[test]
fn a_later_payload_cannot_enter_the_runtime_as_it_is_dropped() {
    thread_local!(static RUNTIME: Lua = Lua::new());
    let (lua, drops) = (RUNTIME.with(Lua::clone), Drops::default());
    let counted = drops.clone();
    let enter = move || {
        assert!(matches!(RUNTIME.with(Lua::gc_collect), Err(Error::Busy)));
        drop(counted.token());
    };
    let first = lua.create_any_userdata(OnDrop(|| explode())).unwrap();
    let later = lua.create_any_userdata(OnDrop(move || explode_with(enter.clone()))).unwrap();
    drop((first, later));
    assert_resumes(&lua, || lua.gc_collect()).unwrap();
    assert_eq!(drops.count(), 1);
}

#[test]
fn any_number_of_drops_may_panic_as_a_runtime_closes() {
    let open = || {
        let lua = Lua::new();
        lua.set_app_data(OnDrop(|| explode()));
        lua.set_app_data(OnDrop(|| explode()));
        lua
    };
    assert!(catch_unwind(|| drop(open())).unwrap_err().is::<Payload>());

    let while_unwinding = || {
        let lua = Lua::new();
        lua.set_app_data(OnDrop(|| explode_with(|| explode())));
        explode()
    };
    assert!(catch_unwind(while_unwinding).unwrap_err().is::<Payload>());
}
