//! An error that nothing catches waits for an edit, and the script then goes on.

use perilune::{JitMode, Module};

use crate::world::runtime;

/// Runs `source`, makes the next list of edits at each error, and checks what `note` has been given and where it went on.
#[track_caller]
fn check(source: &str, mends: &[&[(&str, &str)]], expected: &str) {
    let plain = JitMode::AVAILABLE.iter().map(|&mode| (mode, false));
    for (mode, is_stressed) in plain.chain([(JitMode::Off, true)]) {
        let (lua, mut mends) = (runtime(mode), mends.iter());
        let mut source = source.replace("HOT", if is_stressed { "3" } else { "3000" });
        lua.load("log = {} function note(entry) log[#log + 1] = tostring(entry) end").exec().unwrap();
        lua.gc_set_stress(is_stressed);
        let main = Module::compile("m", &source).unwrap().loader(&lua, None).unwrap();
        let outcome = lua.call_restartable::<()>(&main, (), |_| {
            let Some(edits) = mends.next() else { return false };
            source = edits.iter().fold(source.clone(), |source, (old, new)| source.replacen(old, new, 1));
            let report = lua.reload(&Module::compile("m", &source).unwrap()).unwrap();
            assert!(report.left.is_empty() && !report.is_empty(), "{report}");
            lua.load("note(...)").call::<()>(lua.restart_point().unwrap()).is_ok()
        });
        let log: String = lua.load("table.concat(log, ' ')").eval().unwrap();
        assert_eq!(
            outcome.map_or_else(|error| format!("{log}; {}", error.message()), |()| log.clone()),
            expected,
            "{mode:?}"
        );
    }
}

#[test]
fn the_edited_call_starts_again_with_its_arguments() {
    let source = "local total = 0
        local function add(x, ...) if x == HOT then note('add') total = total + typo + select('#', ...) end total = total + 1 end
        for i = 1, HOT + 1 do add(i, nil, nil) end
        note(total - HOT)";
    check(source, &[&[("typo", "typo2")], &[("typo2", "10")]], "add m:2 add m:2 add 13");
}

#[test]
fn the_outermost_of_the_edited_calls_starts_again_and_closes_its_variables() {
    let source = "local function inner(t) return t.x.y end
        local function outer()
            local _ <close> = setmetatable({}, { __close = function() note('closed') end })
            note(inner {})
        end
        outer()";
    check(source, &[&[("t.x.y", "t.x"), ("inner {}", "inner { x = 1 }")]], "m:2 closed 1 closed");
}

#[test]
fn a_loop_repeats_its_iteration_and_keeps_its_locals() {
    for header in ["for i = 1, 3 do", "for _, i in ipairs { 1, 2, 3 } do", "for _, i in pairs { 1, 2, 3 } do"] {
        let source = format!(
            "local function sum() local n = 0 {header} n = n + (i == 2 and typo() or i) end return n end note(sum())"
        );
        check(&source, &[&[("typo()", "20")]], "m:1 24");
    }
    let source = "local n = 0\nwhile true do if n == HOT then n = n + typo end n = n + 1 if n > HOT then break end end note(n - HOT)";
    check(source, &[&[("typo", "5")]], "m:2 6");
}

#[test]
fn an_edit_before_the_loop_starts_the_call_again() {
    let source = "local function last() local t = {} for i = 1, 2 do note(t.list[i]) end end last()";
    check(source, &[&[("{}", "{ list = { 'a', 'b' } }")]], "m:1 a b");
}

#[test]
fn a_main_chunk_goes_on_from_the_statement_that_failed() {
    let source = "note('once')\nlocal x = typo.x\nnote(x)\nmissing()\nerror('last')";
    let helper = ("note(x)", "note(x) function missing() note('found') end");
    check(source, &[&[("typo.x", "7")], &[helper], &[("error('last')", "")]], "once m:2 7 m:4 found m:4");
}

#[test]
fn a_cause_that_is_not_on_the_stack_repeats_the_iteration() {
    let source = "local function find() end
        local function draw(it) note(it.name) end
        for _ = 1, 2 do draw(find()) end";
    check(source, &[&[("find() end", "find() return { name = 'a' } end")]], "m:3 a a");
}

#[test]
fn a_new_parameter_is_passed_by_the_caller() {
    check("local function f(a) return a + b end\nnote(f(1, 2))", &[&[("(a)", "(a, b)")]], "m:2 3");
}

#[test]
fn a_coroutine_survives_an_error_that_is_passed_on() {
    let think = "local function think() local n = 0 while true do
            if n == HOT then typo() end n = n + 1 coroutine.yield(n)
        end end\n";
    for (start, step) in [("wrap", "co()"), ("create", "select(2, assert(coroutine.resume(co)))")] {
        let source =
            format!("{think}local co = coroutine.{start}(think) for _ = 0, HOT do last = {step} end note(last - HOT)");
        check(&source, &[&[("typo()", "n = n + 10")]], if start == "wrap" { "m:2 11" } else { "m:4 11" });
    }
}

#[test]
fn an_initialiser_that_fails_on_the_way_to_a_new_loop_runs_again() {
    let source = "local function f()\nlocal n = 0 while true do n = n + 1 note(n) first() break end end f()";
    check(
        source,
        &[
            &[("while", "local step = typo() while"), ("n + 1", "n + step"), ("first()", "")],
            &[("typo()", "tonumber('5')")],
        ],
        "1 m:2 m:2 6",
    );
}

#[test]
fn endless_recursion_can_be_mended() {
    let source = "local function depth(n) return 1 + depth(n - 1) end note(depth(4))";
    let mend = ("return 1", "return n == 0 and 0 or 1");
    let lua = runtime(JitMode::default());
    lua.load("function note(it) result = it end").exec().unwrap();
    let [broken, mended] =
        [source.into(), source.replace(mend.0, mend.1)].map(|it: String| Module::compile("m", it).unwrap());
    lua.call_restartable::<()>(&broken.loader(&lua, None).unwrap(), (), |_| lua.reload(&mended).is_ok()).unwrap();
    assert_eq!(lua.globals().get::<i64>("result").unwrap(), 4);
}

#[test]
fn a_caught_error_is_not_held_and_one_that_is_given_up_ends_the_call() {
    let source = "note(pcall(coroutine.wrap(error))) note(coroutine.resume(coroutine.create(error)))
        coroutine.wrap(function() error('last', 0) end)()";
    check(source, &[], "false false; m:2: last");
}
