//! Edited functions change everywhere, and frames that cannot move finish as they began.

use perilune::Function;

use crate::world::{each_mode, names};

#[test]
fn an_edited_function_changes_everywhere_and_keeps_its_identity() {
    let source = "local M = {}
        local function helper(x) return x + 1 end
        function M.scale(x) return helper(x) * 2 end
        function shout() return 'old' end
        return M";
    each_mode(source, |world| {
        world.run("stored, keyed = m.scale, { [m.scale] = 'found' }");
        let held: Function = world.lua.export("m", "scale").unwrap();
        assert_eq!(world.heat("m.scale(1), stored(2), shout()"), "4 6 old");
        let report = world.edit(&[("x + 1", "x + 2"), ("* 2", "* 10"), ("'old'", "'new'")]);
        assert_eq!(world.show("probe()"), "30 40 new");
        assert_eq!(held.call::<i64>(3).unwrap(), 50);
        assert_eq!(world.show("stored == m.scale, keyed[m.scale]"), "true found");
        assert_eq!(report.to_string(), "m: patched helper, M.scale, shout");
    });
}

#[test]
fn a_module_that_is_a_function_is_patched() {
    each_mode("local calls = 0 return function() calls = calls + 1 return 'old', calls > 1 end", |world| {
        assert_eq!(world.heat("m()"), "old true");
        world.edit(&[("'old'", "'new'")]);
        assert_eq!(world.show("m()"), "new true");
        assert_eq!(world.show("probe()"), "new true");
    });
}

const FACTORY: &str = "local M = {}
    function M.adder(amount, unused)
        return function(x) return x + amount end
    end
    return M";

#[test]
fn closures_that_a_factory_made_earlier_get_the_new_code_and_keep_their_variables() {
    each_mode(FACTORY, |world| {
        world.run("one, two, idle = m.adder(1), m.adder(2), m.adder(7)");
        assert_eq!(world.heat("one(10), two(10), m.adder(3)(10)"), "11 12 13");
        assert_eq!(names(&world.edit(&[("x + amount", "x * amount")]).patched), ["M.adder > (result)"]);
        assert_eq!(world.show("probe()"), "10 20 30");
        world.edit(&[("local M", "local bonus = 100 local M"), ("x * amount", "bonus + x * amount")]);
        assert_eq!(world.show("probe()"), "110 120 130");
        assert_eq!(world.show("idle(10)"), "170");
    });
}

#[test]
fn a_closure_follows_an_edit_that_drops_its_variable_and_the_edit_that_brings_it_back() {
    each_mode(FACTORY, |world| {
        world.run("before = m.adder(1)");
        world.edit(&[("x + amount", "42")]);
        world.run("between = m.adder(2)");
        assert_eq!(world.heat("before(10), between(10)"), "42 42");
        assert!(world.edit(&[("42", "x - amount")]).left.is_empty());
        assert_eq!(world.show("probe()"), "9 8");
    });
}

#[test]
fn a_closure_that_lacks_a_variable_stays_on_the_last_code_that_it_can_run() {
    each_mode(FACTORY, |world| {
        world.run("early = m.adder(1, 5)");
        world.edit(&[("x + amount", "x - amount")]);
        let report = world.edit(&[("x - amount", "x + unused")]);
        assert_eq!(world.heat("early(10), m.adder(1, 5)(10)"), "9 15");
        let note = "M.adder > (result) (line 3: the closures made so far did not capture 'unused')";
        assert_eq!(report.to_string(), format!("m: left {note}"));
    });
}

#[test]
fn deeply_nested_closures_keep_the_variables_of_their_own_makers() {
    let source = "return function(a) return function(b) return function() return a + b end end end";
    each_mode(source, |world| {
        world.run("first, second = m(1)(10), m(2)(20) collectgarbage()");
        world.edit(&[("a + b", "b - a")]);
        world.run("maker = m(3)");
        assert_eq!(world.heat("first(), second(), maker(30)()"), "9 18 27");
    });
}

#[test]
fn existing_objects_get_new_methods_and_share_their_metatable_with_new_ones() {
    let source = "local Point = {}
        Point.__index = Point
        function Point.new(x) return setmetatable({ x = x }, Point) end
        function Point:size() return self.x end
        return Point";
    each_mode(source, |world| {
        world.run("old = m.new(3)");
        assert_eq!(world.heat("old:size(), old.double, #old"), "3 nil 0");
        let added = "function Point:double() return self.x * 2 end function Point:__len() return 9 end return Point";
        world.edit(&[("return self.x", "return -self.x"), ("return Point", added)]);
        assert_eq!(world.show("old:double(), getmetatable(old) == getmetatable(m.new(1))"), "6 true");
        assert_eq!(world.show("(probe()), select(3, probe())"), "-3 9");
    });
}

#[test]
fn a_handler_is_updated_and_is_still_registered_once() {
    let source = "handlers = {}
        local function on(event, handler) handlers[#handlers + 1] = handler end
        on('tick', function() return 'tick' end)
        on('draw', function() return 'draw' end)
        on('draw', function() return 'overlay' end)";
    each_mode(source, |world| {
        assert_eq!(world.heat("#handlers, handlers[1](), handlers[2](), handlers[3]()"), "3 tick draw overlay");
        world.edit(&[("return 'tick'", "return 'tock'"), ("'overlay'", "'menu'")]);
        assert_eq!(world.show("probe()"), "3 tock draw menu");
        let report = world.edit(&[("on('draw'", "on('draw', function() return 'sky' end) on('draw'")]);
        assert_eq!(world.show("probe()"), "4 tock draw menu");
        assert_eq!(world.show("handlers[4]()"), "sky");
        assert_eq!(report.to_string(), "m: run on()");
    });
}

#[test]
fn closures_that_a_top_level_loop_made_are_patched_without_running_the_loop() {
    let source = "local M = {}
        for index = 1, 3 do note(index) M[index] = function() return index end end
        return M";
    each_mode(source, |world| {
        assert_eq!(world.heat("m[1](), m[3]()"), "1 3");
        world.edit(&[("return index", "return index * #M")]);
        assert_eq!(world.show("probe()"), "3 9");
        assert_eq!(world.log(), "1 2 3");
    });
}

#[test]
fn a_coroutine_that_cannot_move_keeps_its_old_code_and_variables_and_calls_the_new() {
    let source = "local M, first, second = {}, 'a', 'b'
        local function step() return 'old step' end
        function M.work()
            while true do coroutine.yield('old work', first, second, step()) end
        end
        return M";
    each_mode(source, |world| {
        world.run("running = coroutine.wrap(m.work)");
        assert_eq!(world.heat("running()"), "old work a b old step");
        world.edit(&[
            ("first, second = {}, 'a', 'b'", "third = {}, 'c'"),
            ("'old step'", "'new step'"),
            ("work()", "work(unused)"),
            ("'old work', first, second", "'new work', third"),
        ]);
        assert_eq!(world.show("coroutine.wrap(m.work)()"), "new work c new step");
        assert_eq!(world.show("probe()"), "old work a b new step");
        for round in 0..20 {
            let (old, new) = (if round == 0 { "third".into() } else { format!("v{round}") }, format!("v{}", round + 1));
            world.edit(&[(&old, &new), (&old, &new)]);
            world.run("collectgarbage()");
        }
        assert_eq!(world.show("running()"), "old work a b new step");
        assert_eq!(world.show("coroutine.wrap(m.work)()"), "new work c new step");
    });
}

#[test]
fn a_hot_loop_that_reloads_its_own_module_moves_to_the_new_code() {
    let source = "local M = {}
        local function weight() return 1 end
        function M.sum(halfway)
            local total = 0
            for turn = 1, 10000 do
                if turn == 5001 then halfway() end
                total = total + weight()
            end
            return total, 'old'
        end
        return M";
    each_mode(source, |world| {
        let module =
            perilune::Module::compile("m", world.edited(&[("return 1", "return 2"), ("'old'", "'new'")])).unwrap();
        let reload = world.lua.create_function(move |lua, ()| Ok(lua.reload(&module)?.to_string())).unwrap();
        world.lua.globals().set("reload", reload).unwrap();
        assert_eq!(world.show("m.sum(function() note(reload()) end)"), "15000 new");
        assert_eq!(world.show("m.sum(os.clock)"), "20000 new");
        assert_eq!(world.log(), "m: patched weight, M.sum");
    });
}

#[test]
fn a_function_may_change_its_parameters_and_its_kind_of_definition() {
    each_mode("function greet(a) return a end", |world| {
        world.run("stored = greet");
        assert_eq!(world.heat("stored(1, 2, 3)"), "1");
        assert_eq!(
            world.edit(&[("function greet(a) return a", "greet = function(...) return select('#', ...)")]).run,
            []
        );
        assert_eq!(world.show("probe()"), "3");
        world.edit(&[("greet = function(...) return select('#', ...)", "local function greet(a, b) return b")]);
        assert_eq!(world.show("probe(), greet"), "2 nil");
    });
}

#[test]
fn a_joined_upvalue_stays_joined() {
    each_mode("local value = 1 return function() return function() return value end end", |world| {
        world.run(
            "plain, joined = m(), m() local other = 5 debug.upvaluejoin(joined, 1, function() return other end, 1)",
        );
        world.edit(&[("return value", "return value * 2")]);
        assert_eq!(world.heat("plain(), joined()"), "2 10");
    });
}

#[test]
fn a_patched_function_dumps_as_its_new_source() {
    each_mode(FACTORY, |world| {
        world.run("one, two = m.adder(1), m.adder(2)");
        world.edit(&[("x + amount", "x * 7")]);
        assert_eq!(world.show("load(string.dump(two))(2)"), "14");
    });
}
