//! Constants follow an edit into every module that has read them.

use perilune::Module;

use crate::world::each_mode;

const CONFIG: &str = "return { speed = 10, screen = { width = 640 }, name = 'a' }";

#[test]
fn constants_follow_through_any_number_of_modules_and_state_is_kept() {
    each_mode(CONFIG, |world| {
        world.boot(
            "ship",
            "local config = require 'm'
            local MAX, fuel = config.speed, config.speed
            local M = { boost = config.speed * 2, health = config.speed + 1, label = ('%d'):format(MAX) }
            function M.get() return MAX, fuel, M.health end
            function M.hurt() fuel, M.health = 0, 1 end
            return M",
        );
        world.boot(
            "hud",
            "local BAR = require('ship').boost + require('m').screen.width return function() return BAR end",
        );
        world.run("ship.hurt()");
        assert_eq!(world.heat("hud(), ship.label, ship.get()"), "660 10 10 0 1");
        let report = world.edit(&[("10", "30")]);
        assert_eq!(world.show("probe()"), "700 30 30 0 1");
        let run = "run (export).speed, MAX in ship, M.boost in ship, M.label in ship, BAR in hud; left fuel in ship";
        assert!(report.to_string().starts_with(&format!("m: {run}")), "{report}");
        world.edit(&[("640", "800")]);
        assert_eq!(world.show("hud()"), "860");
    });
}

#[test]
fn a_place_is_followed_by_whatever_way_it_was_reached() {
    let source =
        "GRAVITY = 1 local Kind = { A = 'a' } local M = { by_kind = { a = 1 }, Kind = Kind, defaults = { size = 1 } }
        local alias = M.defaults
        M.area = alias.size * 2
        M.settings = setmetatable({}, { __index = M.defaults })
        return M";
    each_mode(source, |world| {
        world.boot("number", "return 5");
        world.boot(
            "user",
            "local settings, N = m.settings, require 'number'
            local G, A, SIZE = GRAVITY, m.by_kind[m.Kind.A], settings.size
            return function() return G, A, SIZE, m.area, N end",
        );
        world.edit(&[("GRAVITY = 1", "GRAVITY = 2"), ("a = 1", "a = 3"), ("size = 1", "size = 4")]);
        world.lua.reload(&Module::compile("number", "return 6").unwrap()).unwrap();
        assert_eq!(world.heat("user()"), "2 3 4 8 6");
    });
}

#[test]
fn the_length_and_the_items_of_a_list_are_followed() {
    each_mode("return { waves = { 1, 2 }, colour = { 3, 4 } }", |world| {
        world.boot(
            "user",
            "local r, g = table.unpack(m.colour) return { count = #m.waves + 10, get = function() return r, g end }",
        );
        world.edit(&[("1, 2", "1, 2, 9"), ("4", "5")]);
        assert_eq!(world.heat("user.count, user.get()"), "13 3 5");
    });
}

#[test]
fn modules_that_are_edited_together_agree_in_either_order() {
    for order in [[0, 1], [1, 0]] {
        each_mode(CONFIG, |world| {
            let ship = "local MAX = m.speed local M = { twice = MAX * 2 } return M";
            world.boot("ship", ship);
            let edited =
                [("m", CONFIG.replace("10", "20")), ("ship", ship.replace("return", "M.half = MAX // 2 return"))];
            let modules = order.map(|index: usize| Module::compile(edited[index].0, &edited[index].1).unwrap());
            world.lua.reload_all(&modules).unwrap();
            assert_eq!(world.heat("ship.twice, ship.half"), "40 10");
        });
    }
}

#[test]
fn an_error_in_a_module_that_follows_undoes_the_whole_reload() {
    each_mode(CONFIG, |world| {
        world.boot("ship", "local M = { name = m.name }\nM.half = m.speed // 2 return M");
        assert!(world.refuse(&[("10", "{}"), ("'a'", "'b'")]).starts_with("ship:2: attempt to perform arithmetic"));
        assert_eq!(world.heat("m.speed, ship.name, ship.half"), "10 a 5");
    });
}

#[test]
fn a_module_does_not_follow_one_that_loaded_after_it() {
    each_mode("local show = tostring return function() return show(1) end", |world| {
        world.boot("patch", "");
        world.lua.reload(&Module::compile("patch", "function tostring() return 'patched' end").unwrap()).unwrap();
        assert_eq!(world.heat("m(), tostring(1)"), "1 patched");
    });
}

#[test]
fn an_effect_that_has_used_the_old_value_is_reported() {
    each_mode(CONFIG, |world| {
        world.boot("user", "note(m.speed)");
        let left = "note() in user (line 1: it used a value that has changed, and is not run again)";
        assert_eq!(world.edit(&[("10", "20")]).to_string(), format!("m: run (export).speed; left {left}"));
        assert_eq!(world.log(), "10");
    });
}
