//! What the optimiser makes of small functions, as snapshots of their IR.

#![cfg(all(target_arch = "x86_64", unix))]

use std::cell::RefCell;
use std::rc::Rc;

use perilune_jit::{Mode, Stage};
use perilune_vm::{Runtime, compiler, stdlib};

/// Calls the global `subject` with 1, 2, 3 and so on until it is very hot, and gives its last IR. It must be defined on
/// the first line, and is called by way of a builtin so that it is not inlined.
fn optimised(source: &str) -> String {
    // SAFETY: the test roots what it keeps across a collection.
    let mut context = unsafe { Runtime::new() };
    stdlib::LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    perilune_jit::set_mode(&mut context, Mode::Tiered);
    assert!(perilune_jit::tune(&mut context, "heat", 50) && perilune_jit::tune(&mut context, "quick", 50));
    let last = Rc::new(RefCell::new(String::new()));
    let seen = last.clone();
    let keep = move |text: &str| {
        seen.borrow_mut().extend(text.strip_prefix("function at test:1\n").map(|ir| format!("\0{ir}")))
    };
    perilune_jit::set_dump(&mut context, Stage::Ir, Box::new(keep));
    let globals = context.objects.globals();
    let main = context.objects.instantiate(compiler::compile(source.as_bytes(), b"=test").unwrap(), globals.into());
    context.call_protected(main.into(), &[]).unwrap();
    for argument in 1..=400 {
        let subject = context.objects.get_named(globals, "subject");
        context.call_protected(subject, &[argument.into()]).unwrap();
    }
    last.take().rsplit_once('\0').expect("the function is compiled").1.to_owned()
}

#[test]
fn a_pcall_that_cannot_throw_leaves_no_trace() {
    let ir = optimised(
        "function subject(n) return (select(2, pcall(double, n))) end
         function double(n) return n * 2 end",
    );
    assert!(!ir.contains("Call "), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_throw_caught_in_the_same_unit_is_a_jump_and_its_table_is_never_made() {
    let ir = optimised(
        "function subject(n) local ok, result = pcall(check, n) if ok then return result end return result.code end
         function check(n) if n & 3 == 0 then error({ code = -n }) end return n end",
    );
    assert!(!ir.contains("Call ") && !ir.contains("Allocate"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn only_a_call_that_may_signal_is_checked() {
    let ir = optimised("function subject(n) local sine = math.sin(n) os.clock() return sine end");
    assert_eq!((ir.matches("Helper Sin").count(), ir.matches("CheckedCall").count()), (1, 1), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_real_call_under_pcall_has_an_edge_to_the_catch() {
    let ir = optimised("function subject(n) local ok = pcall(os.clock) if ok then return n end return 0 end");
    assert!(ir.contains("CheckedCall Native catching"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn objects_closures_and_metatables_that_do_not_escape_are_not_allocated() {
    let ir = optimised(
        "function subject(n) local sum = 0 Pair.new(n, 3):each(function(item) sum = sum + item end) return sum end
         Pair = {}
         function Pair.new(first, second) return setmetatable({ first = first, second = second }, { __index = Pair }) end
         function Pair:each(visit) visit(self.first) visit(self.second) end",
    );
    assert!(!ir.contains("Call ") && !ir.contains("Allocate"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn invariant_checks_and_loads_leave_the_loop() {
    let ir = optimised(
        "function subject(n) local sum, config = 0, configs[n & 1] for i = 1, 8 do sum = sum + i * config.scale end return sum end
         configs = { [0] = { scale = 2 }, { scale = 3 } }",
    );
    let in_loop = ir.split_once("loop:").expect("there is a loop").1;
    assert!(!in_loop.contains("Guard") && !in_loop.contains("Load"), "{ir}");
    insta::assert_snapshot!(ir);
}

/// The last loop of a function's IR, up to the next block.
fn last_loop(ir: &str) -> &str {
    let body = ir.rsplit_once("loop:").expect("there is a loop").1;
    body.split_once("\nb").map_or(body, |parts| parts.0)
}

#[test]
fn a_loop_over_a_list_checks_no_bounds() {
    let ir = optimised(
        "function subject(n) local sum, list = 0, lists[n & 1] for i = 1, #list do sum = sum + list[i] end return sum end
         lists = { [0] = { 1, 2, 3 }, { 4, 5, 6, 7 } }",
    );
    assert!(last_loop(&ir).contains("Load") && !last_loop(&ir).contains("Bounds"), "{ir}");
}

#[test]
fn a_table_that_each_turn_replaces_is_never_made() {
    let ir =
        optimised("function subject(n) local p = { x = n } for i = 1, 8 do p = { x = p.x + i } end return p.x end");
    assert!(ir.contains("loop:") && !ir.contains("Allocate"), "{ir}");
}

#[test]
fn a_running_remainder_with_a_constant_step_divides_nothing() {
    let ir = optimised("function subject() local at = 0 for _ = 1, 20 do at = (at + 3) % 7 end return at end");
    assert!(last_loop(&ir).contains("Select") && !ir.contains("Mul"), "{ir}");
}

#[test]
fn many_long_operations_in_a_row_have_polls_between_them() {
    let compare = "if a < b then n = n + 1 end a, b = b, a .. n ".repeat(40);
    let ir = optimised(&format!("function subject(n) local a, b = n .. 'a', n .. 'b' {compare} return n end"));
    let longest = ir.split("Poll").map(|part| part.matches("Helper Join").count()).max();
    assert!(ir.matches("Helper Join").count() >= 40 && longest <= Some(16), "{ir}");
}
