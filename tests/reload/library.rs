//! `perilune.hot`.

use perilune::JitMode;

use crate::world::runtime;

/// Runs `script` in each mode with `hot`, and with `save(name, text)`, which writes a module where `require` looks.
fn check(script: &str) {
    for &mode in JitMode::AVAILABLE {
        let (lua, folder) = (runtime(mode), tempfile::tempdir().unwrap());
        let setup = "local folder = ...
            package.path = folder .. '/?.lua'
            hot = require 'perilune.hot'
            function save(name, text)
                local file <close> = assert(io.open(folder .. '/' .. name .. '.lua', 'w'))
                file:write(text)
            end";
        lua.load(setup).call::<()>(folder.path().to_str().unwrap()).unwrap();
        lua.load(script).exec().unwrap();
    }
}

#[test]
fn a_script_reloads_a_module_from_inside_a_hot_loop() {
    check(
        "save('m', '#!shebang\\nreturn { value = function() return 1 end, name = ... }')
         local m, file = hot.require 'm'
         assert(m.name == 'm' and file:find('m.lua', 1, true) and require 'm' == m and hot.require 'm' == m)
         local sum, report = 0
         for turn = 1, 10000 do
             if turn == 5001 then
                 save('m', '\\nreturn { value = function() return 2 end, name = ..., new = 1 }')
                 report = hot.reload 'm'
             end
             sum = sum + m.value()
         end
         assert(sum == 15000)
         assert(tostring(report) == 'm: patched (export).value; run (export).new', tostring(report))
         assert(report.module == 'm' and report.patched[1].line == 2 and report.run[1].name == '(export).new')
         assert(#report.removed + #report.left + #report.ambiguous == 0)",
    );
}

#[test]
fn a_failed_reload_gives_nil_and_a_message() {
    check(
        "save('m', 'return { a = 1 }')
         local m = hot.require 'm'
         local function refusal(name)
             local report, message = hot.reload(name)
             assert(report == nil)
             return message
         end
         save('m', 'return { a = 2,\\n b = nil + 1 }')
         assert(refusal('m'):find('m.lua:2: attempt to perform arithmetic', 1, true) and m.a == 1)
         save('m', 'return {')
         assert(refusal('m'):find('m.lua:1: unexpected symbol', 1, true))
         os.remove(package.searchpath('m', package.path))
         assert(refusal('m'):find('cannot open', 1, true))
         assert(refusal('string') == [[module 'string' is not loaded as a reloadable module]])
         assert(select(2, pcall(hot.require, 'absent')):find([[module 'absent' not found]], 1, true))
         assert(not pcall(hot.reload))",
    );
}

#[test]
fn a_script_reloads_several_modules_at_once_and_unloads_one() {
    check(
        "save('a', 'A = 1') save('b', 'B = 1')
         assert(hot.require 'a' == true and hot.require 'b')
         save('a', 'A = 2') save('b', 'B = 2')
         local first, second = coroutine.wrap(hot.reload)('a', 'b')
         assert(first.module == 'a' and second.module == 'b' and A + B == 4)
         assert(hot.unload 'a' and not hot.unload 'a' and package.loaded.a == nil)",
    );
}
