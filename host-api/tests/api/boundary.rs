//! A throw reaches the host as an `Err`, and the next call cannot tell that it happened.

use perilune::{Error, Function, JitMode, Lua, ObjectLike, Result, Table, Value};

use crate::support::{HOT, everywhere, in_every_mode, message, run};

const MODULE: &str = "local module = { thrown = {} }
function module.run() error(module.thrown) end
function module.after() return 'answer ' .. 42 end
return module";

fn module(lua: &Lua) -> Result<(Table, Table)> {
    let module: Table = lua.load(MODULE).set_name("=module").eval()?;
    Ok((module.get("thrown")?, module))
}

/// Checks that `outcome` is the module's throw, and that the module then answers.
#[track_caller]
fn assert_thrown(lua: &Lua, module: &Table, outcome: Result<()>) -> Result<()> {
    let thrown: Table = outcome.unwrap_err().thrown().expect("a script threw").value(lua)?;
    assert_eq!(thrown, module.get::<Table>("thrown")?);
    assert_eq!(module.call_function::<String>("after", ())?, "answer 42");
    Ok(())
}

#[test]
fn a_throw_leaves_the_next_call_unharmed_cold_and_hot() {
    in_every_mode(|lua, _| {
        let (_, module) = module(lua)?;
        (0..HOT).try_for_each(|_| assert_thrown(lua, &module, module.call_function("run", ())))
    });
}

#[test]
fn both_the_thrower_and_the_next_function_are_compiled() {
    in_every_mode(|lua, mode| {
        let (_, module) = module(lua)?;
        (0..HOT).try_for_each(|_| assert_thrown(lua, &module, module.call_function("run", ())))?;
        let units = lua.jit_stats().units;
        for line in [2, 3] {
            let is_compiled = units.iter().any(|unit| unit.chunk == "module" && unit.line == line);
            assert_eq!(is_compiled, mode != JitMode::Off, "the function at line {line}");
        }
        Ok(())
    });
}

#[test]
fn throws_grow_neither_the_stack_nor_the_heap() {
    in_every_mode(|lua, _| {
        let (_, module) = module(lua)?;
        let settled = || {
            (0..HOT).try_for_each(|_| assert_thrown(lua, &module, module.call_function("run", ())))?;
            lua.gc_collect().map(|()| lua.used_memory())
        };
        let (warm, later) = (settled().and(settled())?, settled().and(settled())?);
        assert!(later <= warm, "{warm} bytes became {later}");
        assert!(lua.capture_traceback()?.is_empty());
        Ok(())
    });
}

#[test]
fn it_holds_however_the_host_came_in() {
    in_every_mode(|lua, _| {
        let (_, module) = module(lua)?;
        let closure: Function =
            run(lua, "local module, calls = ..., 0; return function() calls = calls + 1; module.run() end", &module)?;
        let proxy: Table = run(
            lua,
            "local run = (...).run; return setmetatable({}, { __index = run, __newindex = run, __len = run, __call = run, __tostring = run })",
            &module,
        )?;
        let top_level = lua.load("local module = ...; module.run()").into_function()?;
        let body: Function =
            run(lua, "local module = ...; return function() coroutine.yield(); module.run() end", &module)?;
        for _ in 0..HOT / 4 {
            assert_thrown(lua, &module, closure.call(()))?;
            assert_thrown(lua, &module, proxy.get::<Value>("key").map(drop))?;
            assert_thrown(lua, &module, proxy.set("key", 1))?;
            assert_thrown(lua, &module, proxy.len().map(drop))?;
            assert_thrown(lua, &module, proxy.call(()))?;
            assert_thrown(lua, &module, proxy.to_string().map(drop))?;
            assert_thrown(lua, &module, top_level.call(&module))?;
            let thread = lua.create_thread(body.clone())?;
            thread.resume::<()>(())?;
            assert_thrown(lua, &module, thread.resume(()))?;
        }
        Ok(())
    });
}

#[test]
fn a_host_function_can_handle_an_inner_throw() {
    in_every_mode(|lua, _| {
        let (thrown, module) = module(lua)?;
        let handle = lua.create_function(|lua, inner: Function| {
            inner.call::<()>(()).unwrap_err().thrown().unwrap().value::<Table>(lua)
        })?;
        let outer =
            lua.load("local handle, module = ...; return handle(module.run), module.after()").into_function()?;
        for _ in 0..HOT {
            assert_eq!(outer.call::<(Table, String)>((&handle, &module))?, (thrown.clone(), "answer 42".into()));
        }
        Ok(())
    });
}

#[test]
fn a_pcall_between_catches_the_inner_throw() {
    in_every_mode(|lua, _| {
        let (thrown, module) = module(lua)?;
        let pass_on = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let source = "local pass_on, module = ...; local ok, error = pcall(pass_on, module.run); return ok, error, module.after()";
        let outer = lua.load(source).into_function()?;
        for _ in 0..HOT {
            let outcome: (bool, Table, String) = outer.call((&pass_on, &module))?;
            assert_eq!(outcome, (false, thrown.clone(), "answer 42".into()));
        }
        Ok(())
    });
}

#[test]
fn an_inner_throw_passes_on_to_the_outermost_caller() {
    in_every_mode(|lua, _| {
        let (_, module) = module(lua)?;
        let pass_on = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let outer =
            lua.load("local pass_on, module = ...; pass_on(function() pass_on(module.run) end)").into_function()?;
        (0..HOT).try_for_each(|_| assert_thrown(lua, &module, outer.call((&pass_on, &module))))
    });
}

#[test]
fn every_type_of_thrown_value_passes_through_the_host_unchanged() {
    everywhere(|lua| {
        let pass_on = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let source = r#"
            local pass_on = ...
            local values = table.pack(nil, false, 1, 1.0, "text", "\xff\0", ("long"):rep(50), {}, print, coroutine.running(), io.stdout)
            for index = 1, values.n do
                local ok, caught = pcall(pass_on, function() error(values[index], 0) end)
                assert(not ok and rawequal(caught, values[index]) and math.type(tonumber(caught) or 0) == math.type(tonumber(values[index]) or 0))
            end
            return values.n"#;
        assert_eq!(run::<i64>(lua, source, pass_on)?, 11);
        Ok(())
    });
}

#[test]
fn pending_variables_are_closed_before_the_error_arrives() {
    everywhere(|lua| {
        let source = "local guard <close> = setmetatable({}, { __close = function(_, error) seen = error end }); error('first', 0)";
        assert_eq!(message(run::<()>(lua, source, ())), "first");
        assert_eq!(lua.globals().get::<String>("seen")?, "first");
        let source =
            "local guard <close> = setmetatable({}, { __close = function() error('second', 0) end }); error('first')";
        assert_eq!(message(run::<()>(lua, source, ())), "second");
        Ok(())
    });
}

#[test]
fn endless_recursion_through_the_host_is_an_error() {
    in_every_mode(|lua, _| {
        lua.globals().set("host", lua.create_function(|_, inner: Function| inner.call::<()>(()))?)?;
        assert!(
            message(run::<()>(lua, "local function again() host(again) end again()", ())).contains("C stack overflow")
        );
        assert!(
            message(run::<()>(lua, "local function again() return 1 + again() end again()", ()))
                .contains("stack overflow")
        );
        assert_eq!(run::<i64>(lua, "return 1", ())?, 1);
        Ok(())
    });
}

#[test]
fn a_yield_cannot_cross_a_host_function() {
    everywhere(|lua| {
        let host = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let caught: String =
            run(lua, "return select(2, coroutine.resume(coroutine.create(...), coroutine.yield))", host)?;
        assert!(caught.contains("attempt to yield across"), "{caught}");
        Ok(())
    });
}

#[test]
fn an_exit_passes_every_catcher() {
    everywhere(|lua| {
        let swallow = lua.create_function(|_, inner: Function| Ok(inner.call::<()>(()).is_err()))?;
        let outcome = run::<()>(lua, "pcall(..., function() pcall(os.exit, 3, true) end); reached = true", swallow);
        assert!(matches!(outcome, Err(Error::Exit { code: 3, close: true })), "{outcome:?}");
        assert!(run::<bool>(lua, "return reached == nil", ())?);
        Ok(())
    });
}

#[test]
fn an_interrupt_ends_a_loop_that_catches_errors() {
    in_every_mode(|lua, _| {
        let (handle, (started, has_started)) = (lua.interrupt_handle(), std::sync::mpsc::channel());
        let interrupter = std::thread::spawn(move || has_started.recv().map(|()| handle.interrupt()));
        let start = lua.create_function(move |_, ()| Ok(started.send(()).is_ok()))?;
        let outcome = run::<()>(lua, "(...)(); while true do pcall(function() while true do end end) end", start);
        assert!(matches!(outcome, Err(Error::Interrupted)), "{outcome:?}");
        interrupter.join().unwrap().unwrap();
        assert_eq!(run::<i64>(lua, "return 1", ())?, 1);
        Ok(())
    });
}
