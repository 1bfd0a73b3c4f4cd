//! A reload discards only the compiled code that it makes wrong.

use perilune::Function;

use crate::world::{World, each_mode};

#[test]
fn code_that_an_edit_does_not_touch_stays_compiled() {
    let source = "local M = { speed = 1 }
        function M.same(x) return x + 1 end
        function M.edited(x) return x + 2 end
        return M";
    each_mode(source, |world| {
        world.boot("other", "local same = m.same return function(x) local sum = 0 for i = 1, 9 do sum = sum + same(i) end return sum end");
        world.run("function user() return m.edited(m.speed) end");
        world.heat("user()");
        assert_eq!(world.heat("other()"), "54");
        let probe: Function = world.lua.globals().get("probe").unwrap();
        let compilations = |world: &World| {
            (0..20).for_each(|_| probe.call::<()>(()).unwrap());
            // A call that starts with a poll is interpreted, and may have its loop compiled.
            world.lua.jit_stats().units.iter().filter(|unit| !unit.is_loop).count()
        };
        if !world.compiles {
            return;
        }
        let before = (0..4).map(|_| compilations(world)).max().unwrap();
        world.refuse(&[("return M", "error() return M")]);
        world.edit(&[("x + 2", "x + 3"), ("speed = 1", "speed = 10")]);
        assert_eq!(compilations(world), before);
        world.edit(&[("x + 1", "x")]);
        assert!(compilations(world) > before);
        assert_eq!(world.show("probe(), user()"), "45 13");
    });
}
