//! A frame in an edited loop moves to the new code at its next iteration.

use perilune::{JitMode, Module};

use crate::world::{World, each_mode, names, runtime};

/// Starts the module's function in a coroutine, and has it run `body` hot. `step()` gives what it yields next.
fn each_coroutine(body: &str, test: impl Fn(&mut World)) {
    each_mode(&format!("local yield = coroutine.yield\nreturn function(...)\n{body}\nend"), |world| {
        world.run("local resume = coroutine.wrap(m) function step(...) return resume(...) end step('first', 2)");
        world.heat("step()");
        test(world);
    });
}

#[test]
fn each_kind_of_loop_moves_and_keeps_its_locals() {
    let body = "n = n + 1 yield('old', n == seen)";
    for form in [
        "while true do BODY end",
        "repeat BODY until n < 0",
        "for _ = 1, math.huge do BODY end",
        "for _ = 0.5, math.huge do BODY end",
        "for _ in function() return 1 end do BODY end",
        "local list = { ('x'):rep(20000):byte(1, -1) } for _ in pairs(list) do BODY end",
        "::again:: BODY goto again",
        "while true do for _ = 1, 1e9 do BODY end end",
        "while true do pcall(function() while true do BODY end end) end",
    ] {
        each_coroutine(&format!("local n = 0 {}", form.replace("BODY", body)), |world| {
            let report = world.edit(&[("'old', n == seen", "'new', n")]);
            assert_eq!((report.left.len(), report.patched.len()), (0, 1), "{report}");
            let count: i64 = world.show("select(2, step())").parse().unwrap();
            assert!(count > 5);
            world.edit(&[("'new', n", "'newer', -n")]);
            assert_eq!(world.show("step()"), format!("newer {}", -count - 1));
            assert_eq!(world.show("(probe())"), "newer");
        });
    }
}

#[test]
fn a_for_goes_on_from_where_it_was() {
    let source = "return function() for i, word in ipairs { 'a', 'b', 'c' } do for j = 1, 2 do coroutine.yield(word .. j) end end end";
    each_mode(source, |world| {
        assert_eq!(world.show("(function() step = coroutine.wrap(m) return step(), step(), step() end)()"), "a1 a2 b1");
        world.edit(&[
            ("for i, word", "local pad = '-' for _, name"),
            ("for j", "for k"),
            ("word .. j", "name .. pad .. k"),
        ]);
        assert_eq!(world.show("step(), step(), step()"), "b-2 c-1 c-2");
    });
}

#[test]
fn a_loop_variable_keeps_what_an_inner_loop_has_assigned_to_it() {
    each_coroutine("for i = 1, 1 do while true do i = math.min(i + 1, 3) yield(i) end end", |world| {
        world.edit(&[("yield(i)", "yield(-i)")]);
        assert_eq!(world.show("step()"), "-3");
    });
}

#[test]
fn new_locals_get_their_initial_values() {
    each_coroutine("local n, first = 0, ... while true do n = n + 1 yield(first) end", |world| {
        let added = "local count, word = 10, first:upper() .. select('#', ...)
            local function twice(x) return x > 1 and twice(x - 1) + 2 or count end
            local answer = yield('asked') or 'none'
            local unset
            while";
        let report =
            world.edit(&[("while", added), ("yield(first)", "count = count + 1 yield(word, twice(2), answer, unset)")]);
        assert_eq!(report.left, []);
        assert_eq!(world.show("step()"), "asked");
        world.edit(&[("+ 2 or", "+ 3 or")]);
        assert_eq!(world.show("step('told')"), "FIRST2 14 told nil");
        assert_eq!(world.show("step()"), "FIRST2 15 told nil");
    });
}

#[test]
fn an_edited_constant_takes_effect_and_edited_state_is_reported() {
    let body = "local speed, x = 1, 0 local double = speed * 2 local function get() return speed end
        while true do x = math.min(x + 1, 3) yield(get(), double, x) end";
    each_coroutine(body, |world| {
        let report = world.edit(&[("1, 0", "5, -100")]);
        assert_eq!(world.show("step()"), "5 10 3");
        assert!(report.to_string().ends_with("a call that is running keeps the old value of 'x')"), "{report}");
    });
}

#[test]
fn a_local_may_become_captured_and_cease_to_be() {
    each_coroutine("local n = 0 while true do n = math.min(n + 1, 3) yield(n) end", |world| {
        world.edit(&[("yield(n)", "local function add() n = n + 10 end add() yield(n)")]);
        assert_eq!(world.show("step()"), "13");
        world.edit(&[("local function add() n = n + 10 end add()", "")]);
        assert_eq!(world.show("step()"), "3");
    });
}

#[test]
fn variables_to_close_move_with_their_frame() {
    let body = "local function guard(name) return setmetatable({}, { __close = function() note(name) end }) end
        local outer <close> = guard('outer')
        for _ in function() return 1 end, nil, nil, guard('loop') do yield() end
        note('after')";
    each_coroutine(body, |world| {
        world.edit(&[("local outer", "local a, b, c, d, e, f = 1 local outer"), ("yield()", "break")]);
        world.run("step()");
        assert_eq!(world.log(), "loop after outer");
    });
}

#[test]
fn the_report_counts_the_coroutines_that_cannot_move() {
    let source = "local M = {}
        function M.patrol(name) while true do coroutine.yield('old') end end
        function M.scene() coroutine.yield('one') coroutine.yield('two') end
        return M";
    each_mode(source, |world| {
        world.run("all = {} for i = 1, 4 do all[i] = coroutine.wrap(i < 4 and m.patrol or m.scene) all[i]() end");
        let report = world.edit(&[("(name)", "(name, route)"), ("'old'", "route"), ("'two'", "'2'")]);
        let reasons: Vec<_> = report.left.iter().filter_map(|note| note.reason.as_deref()).collect();
        let in_loop = "3 calls that are running finish their loop on the old code, since nothing gives 'route' a value";
        assert_eq!(reasons, [in_loop, "a call that is running finishes on its old code"]);
        assert_eq!(world.heat("all[1]()"), "old");
        assert_eq!(world.show("all[4]()"), "two");
        assert_eq!(world.edit(&[("(name, route)", "(name)"), ("yield(route)", "yield('new')")]).left, []);
        assert_eq!(world.show("all[1](), all[2]()"), "new new");
        let renamed = world.edit(&[("M.patrol", "M.guard")]).to_string();
        assert!(
            renamed.ends_with("left M.patrol (line 2: 3 calls that are running finish on their old code)"),
            "{renamed}"
        );
    });
}

#[test]
fn a_frame_stays_if_it_would_miss_the_code_that_sets_a_local_up() {
    each_coroutine("while true do yield('old') end", |world| {
        let report = world.edit(&[("while", "local t = {} t.word = 'new' while"), ("'old'", "t.word:upper()")]);
        assert_eq!((names(&report.left), world.show("step()").as_str()), (vec!["(export)"], "old"));
    });
}

#[test]
fn a_failed_reload_moves_no_frame() {
    each_coroutine("while true do yield('old') end", |world| {
        world.refuse(&[("'old'", "'new'"), ("return", "step() step() error() return")]);
        assert_eq!(world.show("probe()"), "old");
    });
}

#[test]
fn a_main_loop_moves_and_the_chunk_ends_as_its_newest_version() {
    let source = "local frames = 0
        while frames < 3000 do frames = frames + 1 if frames % 1000 == 0 then pause('a' .. frames) end end
        return 'old end'";
    for &mode in JitMode::AVAILABLE {
        let lua = runtime(mode);
        lua.load("pause = coroutine.yield").exec().unwrap();
        let main = lua.create_thread(Module::compile("m", source).unwrap().loader(&lua, None).unwrap()).unwrap();
        assert_eq!(main.resume::<String>(()).unwrap(), "a1000");
        let source = source.replace("while", "local mark = ('b'):upper() while").replace("'a'", "mark");
        let report = lua.reload(&Module::compile("m", &source).unwrap()).unwrap();
        assert_eq!(report.to_string(), "m: patched (main chunk); run mark");
        assert_eq!(main.resume::<String>(()).unwrap(), "B2000");
        let source =
            source.replace("'b'", "'c'").replace("return 'old end'", "local last = 'new end' .. frames return last");
        assert_eq!(lua.reload(&Module::compile("m", &source).unwrap()).unwrap().left, []);
        assert_eq!(main.resume::<String>(()).unwrap(), "C3000");
        assert_eq!(main.resume::<String>(()).unwrap(), "new end3000");
        assert_eq!(
            names(&lua.reload(&Module::compile("m", source.replace("new end", "x")).unwrap()).unwrap().run),
            ["last", "(export)"]
        );
    }
}

#[test]
fn a_moved_loop_is_compiled_again() {
    each_mode(
        "return function(edit) local sum = 0 for i = 1, 60000 do if i == 20000 then edit() end sum = sum + 1 end return sum end",
        |world| {
            if world.compiles {
                let module = Module::compile("m", world.edited(&[("sum + 1", "sum + 2")])).unwrap();
                let edit = world.lua.create_function(move |lua, ()| {
                    lua.reload(&module).map(|_| lua.globals().set("before", lua.jit_stats().compiled_functions))?
                });
                world.lua.globals().set("edit", edit.unwrap()).unwrap();
                assert_eq!(world.show("m(edit)"), "100000");
                assert!(world.lua.jit_stats().compiled_functions > world.lua.globals().get("before").unwrap());
            }
        },
    );
}
