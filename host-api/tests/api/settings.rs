//! What a host changes about a whole runtime, and the small conveniences of mlua's API.

use std::collections::HashSet;

use perilune::{Chunk, Error, Function, Lua, Number, Result, StdLib, Table, Variadic};

use crate::support::{HOT, everywhere, in_every_mode, message, run};

#[test]
fn new_globals_serve_the_code_that_is_loaded_afterwards() {
    everywhere(|lua| {
        let earlier: Function = run(lua, "place = 'old'; return function() return place end", ())?;
        let globals: Table = run(lua, "return { place = 'new', load = load }", ())?;
        lua.set_globals(globals)?;
        lua.gc_collect()?;
        assert_eq!(
            run::<(String, String)>(lua, "return place, load('return place')()", ())?,
            ("new".into(), "new".into())
        );
        assert_eq!(earlier.call::<String>(())?, "old");
        assert!(matches!(lua.set_globals(Lua::new().globals()), Err(Error::MismatchedLua)));
        Ok(())
    });
}

#[test]
fn hot_code_follows_the_metatable_of_a_type() {
    in_every_mode(|lua, _| {
        let sum: Function =
            run(lua, "return function(n) local sum = 0; for i = 1, n do sum = sum + i.size end; return sum end", ())?;
        for size in [1, 2] {
            let metatable: Table = run(lua, "return { __index = { size = ... } }", size)?;
            lua.set_type_metatable::<Number>(Some(metatable.clone()));
            assert_eq!(lua.type_metatable::<Number>(), Some(metatable));
            assert_eq!(sum.call::<usize>(HOT)?, HOT * size);
        }
        lua.set_type_metatable::<Number>(None);
        assert!(sum.call::<usize>(1).is_err() && lua.type_metatable::<bool>().is_none());
        Ok(())
    });
}

#[test]
fn a_deep_clone_has_variables_of_its_own() {
    in_every_mode(|lua, _| {
        let count: Function = run(lua, "local n = 0; return function() n = n + 1; return n end", ())?;
        (0..HOT).try_for_each(|_| count.call::<()>(()))?;
        let copy = count.deep_clone()?;
        assert_eq!([copy.call::<usize>(())?, copy.call(())?, count.call(())?], [HOT + 1, HOT + 2, HOT + 1]);
        Ok(())
    });
}

#[test]
fn a_sandbox_can_have_tracebacks_and_the_modules_that_the_host_offers() -> Result<()> {
    let lua = Lua::new();
    lua.preload_module("earlier", lua.load("return 1").into_function()?)?;
    assert!(lua.create_environment()?.get::<Option<Function>>("require")?.is_none());
    lua.sandbox()?;
    assert!(run::<bool>(&lua, "return require == nil and debug == nil", ())?);
    lua.load_std_libs(StdLib::TRACEBACK)?;
    lua.register_module("two", 2)?;
    lua.preload_module("forty", lua.load("return 40").into_function()?)?;
    for environment in [lua.globals(), lua.create_environment()?] {
        let eval =
            |source: &str| lua.load(source).set_name("=test").set_environment(environment.clone()).eval::<String>();
        assert_eq!(eval("require 'two' + require 'forty'")?, "42");
        assert_eq!(eval("next(debug), debug.traceback()")?, "traceback");
        assert_eq!(eval("type(package) .. type(debug.getinfo)")?, "nilnil");
        for name in ["io", "os", "earlier", "perilune.hot"] {
            assert!(message(eval(&format!("require '{name}'"))).contains("not found"));
        }
    }
    Ok(())
}

#[test]
fn borrowed_text_gives_owned_text() -> Result<()> {
    let string = Lua::new().create_external_string("moon")?;
    let (text, bytes): (String, Vec<u8>) = (string.to_str()?.to_owned(), string.as_bytes().to_owned());
    assert_eq!((&*text, &*bytes, &*string.as_bytes_with_nul()), ("moon", &b"moon"[..], &b"moon\0"[..]));
    Ok(())
}

#[test]
fn registry_keys_can_be_members_of_a_set() -> Result<()> {
    let (lua, other) = (Lua::new(), Lua::new());
    let keys = [lua.create_registry_value(1)?, lua.create_registry_value(1)?, other.create_registry_value(1)?];
    assert_eq!(keys.iter().chain(&keys).collect::<HashSet<_>>().len(), 3);
    Ok(())
}

#[test]
fn code_and_variadic_closures_convert_to_functions() -> Result<()> {
    let sum = Function::wrap_raw(|first: i64, rest: Variadic<i64>| first + rest.iter().sum::<i64>());
    assert_eq!(
        run::<i64>(&Lua::new(), "local sum, two = ...; return sum(10, 30, two())", (sum, Chunk::wrap("return 2")))?,
        42
    );
    Ok(())
}
