//! The options that choose a mode and look into the JIT.

use crate::run::{assert_contains, perilune};

const COLD: &str = "local function once() end once()";
const HOT: &str = "local function add(a, b) return a + b end
                   local sum = 0
                   for i = 1, 100000 do sum = add(sum, i == 90000 and 0.5 or i) end";

fn statistics(options: &[&str], script: &str) -> String {
    perilune([options, &["--jit-stats", "main.lua"]].concat()).file("main.lua", script).finish().errors
}

#[test]
fn each_mode_compiles_what_it_says() {
    let compiles = |options, script| !statistics(options, script).starts_with("compiled functions: 0 ");
    assert!(compiles(&[], HOT) && compiles(&["-jit"], HOT) && compiles(&["-jit=eager"], COLD));
    assert!(!compiles(&["-jit"], COLD) && !compiles(&["-no-jit"], HOT) && !compiles(&["-jit", "-no-jit"], HOT));
}

#[test]
fn statistics_name_lines_however_the_script_ends() {
    for ending in ["", "os.exit(0)", "error 'bad'"] {
        let report = statistics(&[], &format!("{HOT} {ending}"));
        let (compiled, exits) = report.split_once("\nexits to the interpreter:").expect(&report);
        assert_contains(compiled, " at main.lua:");
        assert_contains(exits, "main.lua:");
    }
}

#[test]
fn each_stage_of_the_jit_can_be_printed() {
    let [ir, asm] = ["ir", "asm"].map(|stage| perilune(["--dump", stage, "main.lua"]).file("main.lua", HOT).output());
    assert_contains(&ir, "main.lua");
    assert_contains(&asm, "mov ");
    assert!(!ir.contains("mov "), "{ir}");
}

#[test]
fn statistics_start_with_what_cost_time_and_not_with_what_was_frequent() {
    let script = format!(
        "local function huge(x) {} return x end\n{HOT}\nfor i = 1, 2000 do huge(i) end",
        "x = x + 1 ".repeat(9000)
    );
    let report = statistics(&[], &script);
    assert_contains(report.lines().nth(3).unwrap(), "function at main.lua:1: a function was too large to compile");
}
