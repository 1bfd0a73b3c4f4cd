//! The top level of a reloadable module means what it does in a plain chunk, whatever its form.

use std::fs;
use std::path::Path;

use perilune::{JitMode, Module};

use crate::world::{each_mode, names, runtime};

#[test]
fn an_edit_to_comments_or_layout_changes_only_line_numbers() {
    let source = "note('ran') local M = {}\nfunction M.fail() error('here') end\nreturn M";
    each_mode(source, |world| {
        assert_eq!(world.heat("pcall(m.fail)"), "false m:2: here");
        let report = world.edit(&[("note('ran')", "-- A comment.\nnote \"ran\";\n"), ("() error", "(  )\n  error")]);
        assert_eq!(report.to_string(), "m: no change to the code");
        assert_eq!(world.show("probe()"), "false m:5: here");
        assert_eq!((world.show("debug.getinfo(m.fail).linedefined").as_str(), world.log().as_str()), ("4", "ran"));
    });
}

#[test]
fn a_new_statement_runs_once_among_the_locals_that_are_in_scope_there() {
    each_mode("local x = 'outer' do local x = 'inner' --[[1]] end --[[2]] local x = 'last'", |world| {
        world.edit(&[("--[[1]]", "note(x)"), ("--[[2]]", "for i = 1, 2 do note(x .. i .. ...) end")]);
        world.edit(&[("'last'", "'final'")]);
        assert_eq!(world.log(), "inner outer1m outer2m");
    });
}

#[test]
fn a_module_may_have_an_environment_of_its_own() {
    each_mode("local M = {} local _ENV = M speed = 1 function get() return speed end return M", |world| {
        world.edit(&[("speed = 1", "speed = 2 extra = 3")]);
        assert_eq!(world.heat("m.get(), m.extra, extra"), "2 3 nil");
    });
}

#[test]
fn several_results_are_defined_together() {
    each_mode("local a, b = string.byte('ab', 1, 2) return function() return a, b end", |world| {
        assert_eq!(names(&world.edit(&[("'ab'", "'cd'")]).run), ["a", "b"]);
        assert_eq!(world.heat("m()"), "99 100");
    });
}

#[test]
fn statements_after_a_value_to_close_can_be_reloaded() {
    let source = "local guard <close> = setmetatable({}, { __close = function() note('closed') end })
        local M = {}
        for i = 1, 2 do M[i] = function() return i end end
        return M";
    each_mode(source, |world| {
        world.edit(&[("1, 2", "3, 4")]);
        assert_eq!(world.heat("m[1](), m[4]()"), "1 4");
        assert_eq!(names(&world.edit(&[("{}, {", "{ 1 }, {")]).left), ["guard[1]"]);
        assert_eq!(world.log(), "closed");
    });
}

#[test]
fn a_top_level_that_jumps_has_its_functions_patched_and_is_not_run_again() {
    let source = "local made = {}
        if #made > 0 then goto again end
        ::again::
        local number = #made + 1
        made[number] = function() return number end
        if number < 2 then goto again end
        return made";
    each_mode(source, |world| {
        let report = world.edit(&[("return number", "return -number"), ("> 0", "> 1"), ("< 2", "< 3")]);
        assert_eq!(world.heat("m[1](), m[2](), #m"), "-1 -2 2");
        assert_eq!(names(&report.left), ["if", "if"]);
    });
}

#[test]
fn statements_after_an_early_return_stay_unrun() {
    each_mode("local M = {} if true then return M end note('never')", |world| {
        let report = world.edit(&[("note('never')", "note('never') note('either')")]);
        assert_eq!((world.log().as_str(), names(&report.left)), ("", vec!["note()"]));
    });
}

#[test]
fn a_main_chunk_that_is_still_running_takes_edits_and_does_not_start_again() {
    let source = "local speed = 1
        local function frame() return speed end
        for turn = 1, 3 do note(frame()) pause() end
        note('end')";
    for &mode in JitMode::AVAILABLE {
        let lua = runtime(mode);
        lua.load("log = {} pause = coroutine.yield function note(entry) log[#log + 1] = entry end").exec().unwrap();
        let main = lua.create_thread(Module::compile("m", source).unwrap().loader(&lua, None).unwrap()).unwrap();
        main.resume::<()>(()).unwrap();
        let source =
            source.replace("speed = 1", "speed = 2 note('new')").replace("1, 3", "1, 9").replace("'end'", "'fin'");
        let report = lua.reload(&Module::compile("m", &source).unwrap()).unwrap();
        assert!(report.to_string().ends_with("keeps the old value of the range of a 'for')"), "{report}");
        main.resume::<()>(()).unwrap();
        let source = source.replace("return speed", "return -speed").replace("local speed", "note('top') local speed");
        lua.reload(&Module::compile("m", source).unwrap()).unwrap();
        (0..2).for_each(|_| main.resume::<()>(()).unwrap());
        assert_eq!(lua.load("table.concat(log, ' ')").eval::<String>().unwrap(), "1 new 2 top -2 fin");
    }
}

#[test]
fn long_chains_and_deep_nesting_reload_on_a_small_stack() {
    let chain = format!("local t = {{}} t.t = t local x = t{} return 1{}", ".t".repeat(20_000), " + 1".repeat(20_000));
    let functions = format!("local v = 1 {} v {}", "return function() ".repeat(90) + "return", "end ".repeat(90));
    let tables = format!("local v = 1 return {} v {}", "{".repeat(190), "}".repeat(190));
    let blocks = "do local v = 1 end ".repeat(2500);
    for source in [chain, functions, tables, blocks] {
        let reload = move || {
            let lua = runtime(JitMode::Off);
            lua.boot(&Module::compile("m", &source).unwrap()).unwrap();
            lua.reload(&Module::compile("m", source.replacen(" 1", " 2", 1)).unwrap()).unwrap()
        };
        assert!(!std::thread::Builder::new().stack_size(2 << 20).spawn(reload).unwrap().join().unwrap().run.is_empty());
    }
}

#[test]
fn deep_nesting_is_refused_or_loaded_on_any_stack() {
    let functions = format!("local v = 1 {} v {}", "return function() ".repeat(95) + "return", "end ".repeat(95));
    let tables = format!("return {} 1 {}", "{".repeat(190), "}".repeat(190));
    let loops = format!("{} x = 1 {}", "while x do ".repeat(190), "end ".repeat(190));
    for source in [functions, tables, loops] {
        let [old, new] = [source.clone(), source.replacen(" 1", " 2", 1)].map(|it| Module::compile("m", it).unwrap());
        for kib in (48..400).step_by(16) {
            let attempt = || {
                let lua = runtime(JitMode::Off);
                let reloaded = lua.boot(&old).and_then(|_| lua.reload(&new));
                for error in [reloaded.err(), Module::compile("m", &source).err()].into_iter().flatten() {
                    assert!(error.message().contains("overflow"), "{error}");
                }
            };
            std::thread::scope(|scope| {
                _ = std::thread::Builder::new().stack_size(kib << 10).spawn_scoped(scope, attempt).unwrap()
            });
        }
    }
}

/// The scripts that test the language pass as reloadable modules too, and a new first line changes nothing in them.
#[test]
fn ordinary_scripts_run_as_modules_and_match_themselves() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lua");
    for name in
        ["language/close", "language/goto", "language/literals", "stdlib/coroutine", "stdlib/table", "stdlib/pack"]
    {
        let (lua, text) =
            (runtime(JitMode::default()), fs::read_to_string(folder.join(name).with_extension("lua")).unwrap());
        lua.boot(&Module::compile(name, &text).unwrap()).unwrap();
        let report = lua.reload(&Module::compile(name, format!("\n{text}")).unwrap()).unwrap();
        assert!(report.is_empty(), "{report}");
    }
}
