//! A reload that fails leaves the old version and the heap as they were.

use perilune::{Error, JitMode, Module};

use crate::world::{each_mode, runtime};

const SOURCE: &str = "local M = { list = { 3, 1, 2 }, doomed = true }
local count = 0
function M.bump() count = count + 1 end
function M.adder(n) return function() return n + count end end
function M.get() return 'old', count, M.doomed, table.concat(M.list, ',') end
--[[more]]
return M";

#[test]
fn a_syntax_error_gives_its_place_and_changes_nothing() {
    each_mode(SOURCE, |world| {
        let before = world.heat("m.get()");
        assert_eq!(world.refuse(&[("'old'", "'new' +")]), "m:5: unexpected symbol near ','");
        assert_eq!(world.show("probe()"), before);
    });
}

#[test]
fn an_error_in_a_new_statement_undoes_every_kind_of_write() {
    let writes = [
        "count = 5",
        "M.bump()",
        "M.list[1] = 9 M.list[#M.list + 1] = 8 M.extra = 1",
        "leaked = true",
        "table.insert(M.list, 7)",
        "table.insert(M.list, 1, 7)",
        "table.remove(M.list)",
        "table.remove(M.list, 1)",
        "table.sort(M.list)",
        "table.move({ 5, 6, 7, 8 }, 1, 4, 1, M.list)",
        "rawset(M, 'doomed', false)",
        "setmetatable(M, { __index = function() return 1 end })",
        "setmetatable({}, { __newindex = M }).extra = 1",
        "pcall(M.bump)",
        "coroutine.wrap(M.bump)()",
        "coroutine.resume(waiting)",
        "for i = 1, 500 do M.bump() M.list[i] = { i } end collectgarbage()",
        "require 'other'",
    ];
    each_mode(SOURCE, |world| {
        world.run(
            "adders = { m.adder(1), m.adder(2) }
             waiting = coroutine.create(function() while true do coroutine.yield() m.bump() end end)
             coroutine.resume(waiting)
             function package.preload.other() return {} end",
        );
        let before = world.heat("adders[1](), m.extra, leaked, package.loaded.other, m.get()");
        for write in writes {
            let more = format!("adders[1]() {write} error('stop')");
            let edits =
                [("--[[more]]", more.as_str()), ("'old'", "'new'"), (", doomed = true", ""), ("n + count", "-n")];
            assert_eq!(world.refuse(&edits), "m:6: stop");
            assert_eq!(world.show("probe()"), before, "after {write}");
        }
        world.edit(&[("n + count", "n * 100")]);
        assert_eq!(world.show("adders[1](), adders[2]()"), "100 200");
    });
}

#[test]
fn an_error_without_a_place_is_given_that_of_its_statement() {
    each_mode(SOURCE, |world| {
        assert_eq!(world.refuse(&[("--[[more]]", "error({})")]), "m:6: (error object is a table value)");
        assert_eq!(world.refuse(&[("--[[more]]", "error('bare', 0)")]), "m:6: bare");
        assert_eq!(world.refuse(&[("--[[more]]", "M.a.b = 1")]), "m:6: attempt to index a nil value (field 'a')");
        assert!(world.refuse(&[("--[[more]]", "coroutine.yield()")]).contains("attempt to yield"));
    });
}

#[test]
fn an_error_in_the_hook_undoes_the_reload() {
    each_mode(SOURCE, |world| {
        let before = world.heat("m.__reload, m.get()");
        let edits = [("'old'", "'new'"), ("--[[more]]", "function M.__reload() count = 9 error('unfit') end")];
        assert_eq!(world.refuse(&edits), "m:6: unfit");
        assert_eq!(world.show("probe()"), before);
    });
}

#[test]
fn a_finalizer_that_runs_during_a_failed_reload_keeps_its_effect() {
    each_mode(SOURCE, |world| {
        world.run("doomed = setmetatable({}, { __gc = function() note('finalized') end })");
        world.run("function release() debug.setupvalue(peek, 1, nil) end");
        world.run("local held = doomed function peek() return held end doomed = nil");
        world.refuse(&[("--[[more]]", "release() collectgarbage() error()")]);
        assert_eq!(world.log(), "finalized");
    });
}

#[test]
fn a_debug_hook_outlasts_a_reload() {
    each_mode(SOURCE, |world| {
        world.run("lines = 0 debug.sethook(function() lines = lines + 1 end, 'l')");
        world.edit(&[("--[[more]]", "M.bump()")]);
        assert_eq!(world.show("(function() local before = lines\nm.bump()\nreturn lines > before end)()"), "true");
    });
}

#[test]
fn an_interrupt_ends_a_statement_that_runs_for_ever_and_undoes_it() {
    each_mode(SOURCE, |world| {
        let (before, handle) = (world.heat("m.get()"), world.lua.interrupt_handle());
        let interrupt = move |_: &_, ()| {
            handle.interrupt();
            Ok(())
        };
        let interrupt = world.lua.create_function(interrupt).unwrap();
        world.lua.globals().set("interrupt", interrupt).unwrap();
        let module = Module::compile("m", world.edited(&[("--[[more]]", "while true do M.bump() interrupt() end")]));
        assert!(matches!(world.lua.reload(&module.unwrap()), Err(Error::Interrupted)));
        assert_eq!(world.show("probe()"), before);
    });
}

#[test]
fn several_modules_reload_together_or_not_at_all() {
    let lua = runtime(JitMode::default());
    let module = |name: &str, body: &str| Module::compile(name, format!("local M = {{}} {body} return M")).unwrap();
    lua.boot(&module("a", "function M.get() return 1 end")).unwrap();
    lua.boot(&module("b", "M.seen = 0")).unwrap();
    let show = || lua.load("require('a').get() .. require('b').seen").eval::<String>().unwrap();

    let a = module("a", "function M.get() return 2 end");
    assert_eq!(lua.reload_all([&a, &module("b", "M.seen = 5 error('no')")]).unwrap_err().message(), "b:1: no");
    assert_eq!(show(), "10");
    assert_eq!(lua.reload_all([&module("b", "M.seen = require('a').get()"), &a]).unwrap().len(), 2);
    assert_eq!(show(), "22");
    assert_eq!(lua.reload_all([&a, &a]).unwrap_err().message(), "module 'a' is given twice");
}

#[test]
fn what_cannot_be_reloaded_is_refused_with_the_reason() {
    each_mode(SOURCE, |world| {
        let stranger = Module::compile("stranger", "").unwrap();
        let refusal = world.lua.reload(&stranger).unwrap_err().message();
        assert_eq!(refusal, "module 'stranger' is not loaded as a reloadable module");

        let inner = Module::compile("m", SOURCE).unwrap();
        let reload = world.lua.create_function(move |lua, ()| lua.reload(&inner).map(drop)).unwrap();
        world.lua.globals().set("reload", reload).unwrap();
        assert!(world.refuse(&[("--[[more]]", "reload()")]).contains("cannot be reloaded during another reload"));
    });
    let binary = runtime(JitMode::Off).load("return 1").into_function().unwrap().dump(false);
    assert_eq!(Module::compile("b", binary).unwrap_err().message(), "b: a binary chunk cannot be reloadable");
}

#[test]
fn a_traversal_goes_on_as_if_a_failed_reload_had_not_been() {
    let fills = [
        "for i = 1, 40 do t['k' .. i] = i end t.k1, t.k2 = nil",
        "t.a, t.b, t.c, t.d = 1, 2, 3, 4",
        "t.a, t.b = 1, 2 for i = 50, 90, 2 do t[i] = i end",
        "for i = 0, 300 do t[i] = i % 50 == 0 or nil end t[true] = 1",
        "for i = 1, 9 do t[i] = i end for i = 2, 8 do t[i] = nil end t[0.5] = 1",
    ];
    let writes = [
        "for i = 1, 99 do t['z' .. i] = 1 end",
        "for i = 1, 600 do t[i] = 1 end collectgarbage()",
        "for key in pairs(t) do t[key] = nil end next(t) t[{}] = 1",
        "t[9] = nil local _ = #t",
        "t[9] = nil local _ = #t for i = 1, 9 do t[-i] = 1 end",
    ];
    each_mode(SOURCE, |world| {
        for (fill, write) in fills.into_iter().flat_map(|fill| writes.map(|write| (fill, write))) {
            world.run(&format!(
                "t = {{}} {fill}
                 function walk()
                   local keys = {{}}
                   for key in pairs(t) do keys[#keys + 1] = tostring(key) if #keys == 2 then coroutine.yield() end end
                   return table.concat(keys, ' ')
                 end
                 first, second = coroutine.wrap(walk), coroutine.wrap(walk) first() second()"
            ));
            let expected = world.show("first()");
            assert_eq!(world.refuse(&[("--[[more]]", &format!("{write} error('stop')"))]), "m:6: stop");
            assert_eq!(world.show("second()"), expected, "after {fill}, and {write}");
        }
    });
}
