//! State is kept, edited initialisers take effect, and definitions come and go.

use crate::world::{each_mode, names};

const COUNTER: &str = "local M = { hits = 0, config = { speed = 1, seen = 0, 'first' } }
    local count = 0
    local step = 1
    local LIMIT <const> = 10
    function M.tick() count = count + step M.hits = M.hits + 1 M.config.seen = M.config.seen + 1 end
    function M.state() return count, M.hits, M.config.seen end
    function M.settings() return step, LIMIT, M.config.speed, M.config[1] end
    return M";

#[test]
fn locals_and_fields_keep_their_live_values() {
    each_mode(COUNTER, |world| {
        world.run("for _ = 1, 500 do m.tick() end");
        world.edit(&[("M.hits + 1", "M.hits + 2")]);
        world.run("m.tick()");
        assert_eq!(world.show("m.state()"), "501 502 501");
    });
}

#[test]
fn an_edited_initialiser_takes_effect_and_the_state_beside_it_is_kept() {
    each_mode(COUNTER, |world| {
        world.run("for _ = 1, 500 do m.tick() end config = m.config");
        assert_eq!(world.heat("m.settings()"), "1 10 1 first");
        let report =
            world.edit(&[("step = 1", "step = 5"), ("= 10", "= 20"), ("speed = 1", "speed = 2"), ("first", "next")]);
        assert_eq!(world.show("probe()"), "5 20 2 next");
        assert_eq!(world.show("config == m.config, m.state()"), "true 500 500 500");
        assert_eq!(names(&report.run), ["M.config.speed", "M.config[1]", "step", "LIMIT"]);
        assert_eq!(names(&report.patched), ["M.settings"]);
    });
}

#[test]
fn one_of_several_locals_in_a_statement_can_be_edited() {
    each_mode("local a, b = 1, 2 return function(by) a = a + by return a, b end", |world| {
        world.run("m(10)");
        world.edit(&[("1, 2", "1, 3")]);
        assert_eq!(world.heat("m(0)"), "11 3");
    });
}

#[test]
fn constants_follow_what_they_are_computed_from_and_state_does_not() {
    let source = "local SIDE <const> = 2
        local AREA <const> = SIDE * SIDE
        local label = ('side %d'):format(SIDE)
        local health, spare = SIDE * 10, SIDE * 10
        local function build(size) return { size = size } end
        local grid = build(SIDE)
        local M = { volume = AREA * SIDE, fuel = SIDE }
        M.twice = M.volume * 2
        function M.hurt() health = health - 1 end
        function M.refill(amount) spare = amount end
        function M.get() return AREA, label, M.volume, M.twice, spare, health, M.fuel, grid.size end
        return M";
    each_mode(source, |world| {
        world.run("m.hurt() m.fuel = 0");
        assert_eq!(world.heat("m.get()"), "4 side 2 8 16 20 19 0 2");
        let report = world.edit(&[("= 2", "= 3")]);
        assert_eq!(world.show("probe()"), "9 side 3 27 54 30 19 0 2");
        assert_eq!(names(&report.left), ["health", "grid", "M.fuel"]);
    });
}

#[test]
fn a_constant_may_become_a_variable() {
    each_mode("local N <const> = 5 return function() return N end", |world| {
        world.edit(&[(" <const>", "")]);
        assert_eq!(world.heat("m()"), "5");
    });
}

#[test]
fn new_definitions_appear_and_old_closures_can_use_them() {
    each_mode("local M = {} function M.get() return 1 end return M", |world| {
        world.run("get = m.get");
        assert_eq!(world.heat("get(), m.extra"), "1 nil");
        let report = world.edit(&[
            ("local M = {}", "local base = 40 local function more() return 2 end local M = { extra = 'x' }"),
            ("return 1", "return base + more()"),
        ]);
        assert_eq!(world.show("probe()"), "42 x");
        assert_eq!(names(&report.run), ["base", "more", "M.extra"]);
    });
}

#[test]
fn deleted_definitions_go() {
    let source = "local M = { kept = 1, field = 2, nested = { inner = 3 }, 'a', 'b' }
        local unused = 4
        function M.method() end
        function global() end
        M[true] = 5
        return M";
    each_mode(source, |world| {
        world.run("m.added = 6");
        world.heat("m.kept, m.field, m.nested and 1, #m, m.method and 1, global and 1, m[true], m.added");
        world.source = "local M = { kept = 1, 'a' } return M".into();
        let report = world.edit(&[]);
        assert_eq!(world.show("probe()"), "1 nil nil 1 nil nil nil 6");
        assert_eq!(names(&report.removed), ["M.field", "M.nested", "M[2]", "unused", "M.method", "global", "M[true]"]);
    });
}

#[test]
fn a_definition_that_moves_keeps_its_state() {
    each_mode("local M = { count = 0 } local other = 1 return M", |world| {
        world.run("m.count = 7");
        world.source = "local other = 1 local M = {} M.count = 0 return M".into();
        assert!(world.edit(&[]).is_empty());
        assert_eq!(world.show("m.count"), "7");
    });
}

#[test]
fn deleting_an_override_restores_the_definition_before_it() {
    each_mode("local M = { level = 1 } M.level = 2 return M", |world| {
        world.edit(&[("level = 1", "level = 3")]);
        assert_eq!(world.show("m.level"), "2");
        world.edit(&[("M.level = 2", "")]);
        assert_eq!(world.show("m.level"), "3");
    });
}

#[test]
fn a_table_that_gains_or_loses_a_metatable_is_the_same_table() {
    each_mode("local M = { count = 0 } return M", |world| {
        world.run("m.count = 7");
        assert_eq!(world.heat("m.count, m.missing"), "7 nil");
        world.edit(&[("{ count = 0 }", "setmetatable({ count = 0 }, { __index = function() return 'a' end })")]);
        assert_eq!(world.show("probe()"), "7 a");
        world.edit(&[("'a'", "'b'")]);
        assert_eq!(world.show("probe()"), "7 b");
        world.edit(&[("setmetatable(", ""), (", { __index = function() return 'b' end })", "")]);
        assert_eq!(world.show("probe()"), "7 nil");
    });
}

#[test]
fn a_table_that_is_made_anew_gets_its_definitions_again() {
    let source = "local function class(name) return { name = name } end
        local Dog = class('dog')
        function Dog.speak() return Dog.name end
        return Dog";
    each_mode(source, |world| {
        let report = world.edit(&[("'dog'", "'wolf'")]);
        assert_eq!(world.heat("require('m').speak(), m.name"), "wolf dog");
        assert_eq!(names(&report.left), ["(export)"]);
    });
}

#[test]
fn definitions_go_through_the_metamethods_of_a_class_library() {
    let source = "methods = {}
        local Class = setmetatable({}, { __newindex = methods, __index = methods })
        function Class.old() end
        return Class";
    each_mode(source, |world| {
        world.edit(&[("Class.old", "Class.new")]);
        assert_eq!(world.show("methods.old, type(methods.new), next(m)"), "nil function nil");
    });
}

#[test]
fn a_field_under_a_named_key_is_a_definition() {
    let source = "local Kind = { A = 'a', B = 'b' }
        local M = { [Kind.A] = 1, state = 0 }
        M[Kind.B] = function() end
        return M";
    each_mode(source, |world| {
        world.run("m.state = 9");
        world.edit(&[("] = 1", "] = 2"), ("M[Kind.B] = function() end", "")]);
        assert_eq!(world.show("m.a, m.b, m.state"), "2 nil 9");
    });
}

#[test]
fn locals_of_one_name_keep_their_own_values() {
    let source = "local M = {}
        do local n = 0 function M.a() n = n + 1 return n end end
        do local n = 0 function M.b() n = n + 10 return n end end
        return M";
    each_mode(source, |world| {
        world.run("m.a() m.b()");
        world.edit(&[("do local", "do local n = 0 function M.c() n = n + 100 return n end end do local")]);
        assert_eq!(world.show("m.a(), m.b(), m.c()"), "2 20 100");
    });
}

#[test]
fn the_hook_migrates_state_after_each_reload_that_changes_code() {
    each_mode("local M = { players = {} } return M", |world| {
        world.run("m.players[1] = { name = 'ada' }");
        let hook =
            "function M.__reload(self) note('hook') for _, p in ipairs(self.players) do p.lives = p.lives or 3 end end";
        world.edit(&[("return M", &format!("{hook} return M"))]);
        world.edit(&[("return M", "return M -- done")]);
        assert_eq!((world.show("m.players[1].lives").as_str(), world.log().as_str()), ("3", "hook"));
    });
    each_mode("local function __reload() note('old') end", |world| {
        world.edit(&[("old", "new")]);
        assert_eq!(world.log(), "new");
    });
}
