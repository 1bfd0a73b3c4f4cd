//! What the optimiser makes of small functions, as snapshots of their IR.

#![cfg(all(target_arch = "x86_64", unix))]

use std::cell::RefCell;
use std::rc::Rc;

use perilune_jit::{Mode, Stage};
use perilune_vm::{Context, compiler, stdlib};

/// Calls the global `subject` with 1, 2, 3 and so on until it is very hot, and gives its last IR. It must be defined on
/// the first line, and is called by way of a builtin so that it is not inlined.
fn optimised(source: &str) -> String {
    let mut context = Context::new();
    stdlib::LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    perilune_jit::set_mode(&mut context, Mode::Tiered);
    assert!(perilune_jit::tune(&mut context, "heat", 50) && perilune_jit::tune(&mut context, "quick", 50));
    let last = Rc::new(RefCell::new(String::new()));
    let seen = last.clone();
    let keep = move |text: &str| {
        seen.borrow_mut().extend(text.strip_prefix("function at test:1\n").map(|ir| format!("\0{ir}")))
    };
    perilune_jit::set_dump(&mut context, Stage::Ir, Box::new(keep));
    let main = context.instantiate(compiler::compile(source.as_bytes(), b"=test").unwrap(), context.globals.into());
    context.call_protected(main.into(), &[]).unwrap();
    for argument in 1..=400 {
        let subject = context.get_named(context.globals, "subject");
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
