//! The sandbox preset, and separate environments.

use perilune::{Error, Lua};

#[test]
fn the_sandbox_holds_only_what_reaches_nothing_outside() {
    let names = "local names = {} for name in pairs(...) do names[#names + 1] = name end
        table.sort(names) return table.concat(names, ' ')";
    let converted = Lua::new();
    converted.sandbox().unwrap();
    for lua in [Lua::sandboxed().unwrap(), converted] {
        for globals in [lua.globals(), lua.create_environment().unwrap()] {
            assert_eq!(
                lua.load(names).call::<String>(&globals).unwrap(),
                "_G _VERSION assert collectgarbage coroutine error getmetatable ipairs load math next os pairs pcall print \
                 rawequal rawget rawlen rawset select setmetatable string table tonumber tostring type utf8 warn xpcall"
            );
            let os: perilune::Table = globals.get("os").unwrap();
            assert_eq!(lua.load(names).call::<String>(os).unwrap(), "clock date difftime time");
        }
        assert!(lua.load("collectgarbage('stop')").exec().is_err());
        assert!(matches!(lua.load("local _ = ('x'):rep(300 << 20)").exec(), Err(Error::MemoryError(_))));
    }
}

#[test]
fn environments_cannot_change_each_other() {
    let vandal = "string.upper, math.pi, table.insert, _G.print = nil, 3, nil, nil
        assert(getmetatable('') == false)
        load('leaked = true')()
        assert(leaked and load('return _G')() == _G)
        setmetatable(_G, { __index = function() return 1 end })";
    let witness =
        "string.upper('a') .. ('b'):upper() == 'AB' and math.pi > 3 and table.insert and print and not leaked";
    for lua in [Lua::sandboxed().unwrap(), Lua::new()] {
        let earlier = lua.create_environment().unwrap();
        lua.load(vandal).set_environment(lua.create_environment().unwrap()).exec().unwrap();
        for environment in [earlier, lua.create_environment().unwrap(), lua.globals()] {
            assert!(lua.load(witness).set_environment(environment).eval::<bool>().unwrap());
        }
    }
    let lua = Lua::sandboxed().unwrap();
    lua.load(vandal).exec().unwrap();
    assert!(lua.load(witness).set_environment(lua.create_environment().unwrap()).eval::<bool>().unwrap());
}
