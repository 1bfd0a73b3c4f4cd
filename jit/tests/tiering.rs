//! How often code is compiled, and from where, under the default thresholds.

#![cfg(any(
    all(target_arch = "x86_64", any(unix, windows)),
    all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))
))]

use perilune_jit::{Mode, Stats};
use perilune_vm::{Runtime, compiler, stdlib};

fn stats_of(source: &str) -> Stats {
    // SAFETY: the test keeps nothing across a collection.
    let mut context = unsafe { Runtime::new() };
    stdlib::LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    perilune_jit::set_mode(&mut context, Mode::Tiered);
    let globals = context.objects.globals();
    let main = context.objects.instantiate(compiler::compile(source.as_bytes(), b"=test").unwrap(), globals.into());
    context.call_protected(main.into(), &[]).unwrap();
    perilune_jit::stats(&context)
}

fn lines_of_loops(source: &str) -> Vec<u32> {
    stats_of(source).units.iter().filter(|unit| unit.is_loop).map(|unit| unit.line).collect()
}

#[test]
fn a_nest_of_short_loops_is_entered_at_the_outer_one() {
    let nest = "for _ = 1, 200 do local sum = 0
                    for i = 1, 100 do sum = sum + i end
                end";
    assert_eq!(lines_of_loops(nest), [1]);
}

#[test]
fn a_long_inner_loop_does_not_wait_for_the_outer_one() {
    let nest = "for round = 1, 5 do local sum = 0
                    for i = 1, round < 5 and 10 or 30000 do sum = sum + i end
                end";
    assert_eq!(lines_of_loops(nest), [2]);
}

#[test]
fn stores_that_all_meet_a_metatable_do_not_each_cost_a_compilation() {
    let stores: String = (1..=16).map(|index| format!("list[{index}] = 0 ")).collect();
    let stats = stats_of(&format!(
        "local function clear(list) {stores} end
         local list = setmetatable({{ ('x'):rep(16):byte(1, -1) }}, {{ __newindex = error }})
         for _ = 1, 5000 do string.gsub(('x'):rep(10), '.', function() clear(list) end) end"
    ));
    let compilations = stats.units.iter().filter(|unit| unit.line == 1).count();
    assert!((1..=4).contains(&compilations), "{compilations}");
}
