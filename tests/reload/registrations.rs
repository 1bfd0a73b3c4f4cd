//! An edited or deleted registration stops acting, and a module can undo an effect itself.

use crate::world::{World, each_mode, names};

const TIMERS: &str = "timers = {}
    function every(period, action) timers[#timers + 1] = { period = period, action = action } return #timers end
    function add(timer) return every(timer.period, timer.action) end
    function fire()
        local fired = {}
        for _, timer in ipairs(timers) do
            local word = timer.action()
            if word then fired[#fired + 1] = word .. timer.period end
        end
        return '<' .. table.concat(fired, ' ') .. '>'
    end";

fn each_with_timers(source: &str, test: impl Fn(&mut World)) {
    each_mode(&format!("{TIMERS}\n{source}"), test);
}

#[test]
fn the_function_of_an_edited_or_deleted_statement_no_longer_acts() {
    for statement in [
        "every(10, function() return 'a' end)",
        "local timer = every(10, function() return 'a' end)",
        "add { period = 10, action = function() return 'a' end }",
        "timers[#timers + 1] = { period = 10, action = function() return 'a' end }",
        "if timers then every(10, function() return 'a' end) end",
        "for _ = 1, 1 do local function act() return 'a' end every(10, act) end",
    ] {
        each_with_timers(&format!("{statement} every(7, function() return 'other' end)"), |world| {
            assert_eq!(world.heat("fire()"), "<a10 other7>");
            let report = world.edit(&[("10", "5")]);
            assert_eq!((world.show("probe()").as_str(), report.removed.len()), ("<other7 a5>", 1), "{report}");
            world.edit(&[("'a'", "'b'")]);
            assert_eq!(world.show("probe()"), "<other7 b5>");
            let last = statement.replace("10", "5").replace("'a'", "'b'");
            assert_eq!(world.edit(&[(&last, ""), ("'other'", "'rest'")]).left, []);
            assert_eq!(world.show("probe()"), "<rest7>");
        });
    }
}

#[test]
fn a_failed_reload_leaves_the_old_registration_acting() {
    each_with_timers("every(10, function() return 'a' end)", |world| {
        world.heat("fire()");
        world.refuse(&[("every(10,", "fire() error() every(5,")]);
        assert_eq!(world.show("probe()"), "<a10>");
    });
}

#[test]
fn a_guarded_registration_that_is_not_made_again_goes_on() {
    each_with_timers("if not started then started = 1 every(10, function() return 'a' end) end", |world| {
        world.heat("fire()");
        assert_eq!(names(&world.edit(&[("started = 1", "started = 2"), ("'a'", "'b'")]).left), ["if"]);
        assert_eq!(world.show("probe()"), "<b10>");
        world.edit(&[("'b'", "'c'")]);
        assert_eq!(world.show("probe()"), "<c10>");
        world.edit(&[("not started", "false")]);
        assert_eq!(world.show("probe()"), "<>");
    });
}

#[test]
fn the_coroutine_of_a_deleted_statement_ends_at_its_next_iteration() {
    let statement = "spawn(function()
        local _ <close> = setmetatable({}, { __close = function() note('closed') end })
        while true do coroutine.yield('acting') end
    end)";
    each_mode(&format!("function spawn(body) task = coroutine.create(body) end {statement}"), |world| {
        assert_eq!(world.heat("coroutine.resume(task)"), "true acting");
        assert_eq!(world.edit(&[(statement, "")]).to_string(), "m: removed spawn()");
        assert_eq!(world.show("coroutine.resume(task), coroutine.status(task)"), "true dead");
        assert_eq!(world.log(), "closed");
    });
}

#[test]
fn the_methods_of_a_class_that_is_made_anew_still_serve_its_old_objects() {
    each_mode(
        "local function class(t) return t end Dog = class { legs = 4, speak = function() return 'a' end }",
        |world| {
            world.run("old = Dog");
            world.edit(&[("4", "3"), ("'a'", "'b'")]);
            assert_eq!(world.heat("old.speak(), Dog.legs"), "b 3");
        },
    );
}

#[test]
fn a_named_function_that_stays_registered_is_reported() {
    each_with_timers("local function act() return 'a' end every(10, act)", |world| {
        assert_eq!(names(&world.edit(&[("10", "5")]).left), ["every()"]);
    });
}

#[test]
fn a_statement_is_undone_before_it_is_edited_deleted_or_run_again() {
    let source = "local hot, RATE = require 'perilune.hot', 1
        local function open(name) note('+' .. name) return hot.undo(function(it) note('-' .. it) end, name) end
        open('a')
        local M = { kept = open('k'),
            field = open('f') }
        open(RATE)";
    each_mode(source, |world| {
        let report = world.edit(&[("'a'", "'b'"), ("'f'", "'g'")]);
        assert_eq!(report.to_string(), "m: run open(), M.field; removed open(), M.field");
        world.refuse(&[("open('b')", "error()")]);
        world.edit(&[("open('b')", ""), ("hot', 1", "hot', 2")]);
        world.edit(&[("open(RATE)", "")]);
        assert_eq!(world.log(), "+a +k +f +1 -f -a +b +g -b -1 +2 -2");
        assert_eq!(world.show("require('perilune.hot').undo(error, 'outside')"), "outside");
    });
}
