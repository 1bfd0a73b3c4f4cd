//! Runtimes of Lua 5.4 and 5.5, side by side.

use perilune::{Function, Lua, LuaOptions, LuaVersion, Module, StdLib};

fn runtime(version: LuaVersion) -> Lua {
    Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().version(version)).unwrap()
}

#[test]
fn each_runtime_speaks_its_own_version() {
    let [old, new] = LuaVersion::ALL.map(runtime);
    for _ in 0..2 {
        let show = |lua: &Lua| lua.load("_VERSION .. ' ' .. 1 / 3").eval::<String>().unwrap();
        assert_eq!([show(&old), show(&new)], ["Lua 5.4 0.33333333333333", "Lua 5.5 0.33333333333333331"]);
        let accepts = |source| [&old, &new].map(|lua| lua.load(source).into_function().is_ok());
        assert_eq!(accepts("for i = 1, 2 do i = 3 end"), [true, false]);
        assert_eq!(accepts("global x"), [false, true]);
    }
    assert_eq!([old.version(), new.version()], LuaVersion::ALL);
}

#[test]
fn a_binary_chunk_loads_only_in_its_own_version() {
    for (index, version) in LuaVersion::ALL.into_iter().enumerate() {
        let lua = runtime(version);
        let chunk = lua.load("return 7").into_function().unwrap().dump(false);
        assert_eq!(lua.load(&chunk).eval::<i64>().unwrap(), 7);
        let error = runtime(LuaVersion::ALL[1 - index]).load(&chunk).exec().unwrap_err();
        assert!(error.to_string().contains("version mismatch"), "{error}");
    }
}

#[test]
fn a_module_of_another_version_is_refused() {
    let (lua, old) = (runtime(LuaVersion::Lua55), Module::compile_for(LuaVersion::Lua54, "m", "return {}").unwrap());
    let expected = "module 'm' was compiled as Lua 5.4, and this runtime is Lua 5.5";
    assert_eq!(lua.boot(&old).unwrap_err().message(), expected);
    lua.boot(&Module::compile_for(LuaVersion::Lua55, "m", "return {}").unwrap()).unwrap();
    assert_eq!(lua.reload(&old).unwrap_err().message(), expected);
}

#[test]
fn a_reload_follows_declared_globals_and_keeps_their_state() {
    let module = |step: i64, body: &str| {
        let source = format!(
            "global <const> STEP = {step}
             global count, ipairs
             global total = 0
             global function add(...rest) total = total + STEP return {body} end"
        );
        Module::compile_for(LuaVersion::Lua55, "m", source).unwrap()
    };
    let lua = runtime(LuaVersion::Lua55);
    lua.boot(&module(1, "total")).unwrap();
    let add: Function = lua.globals().get("add").unwrap();
    assert_eq!(add.call::<i64>(()).unwrap(), 1);
    lua.reload(&module(10, "total + rest.n * 100")).unwrap();
    assert_eq!(add.call::<i64>((0, 0)).unwrap(), 211);
}
