//! What the optimiser makes of small functions, as snapshots of their IR. Other targets show other addresses and constants.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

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
        "function subject(n) local sum, config = 0, configs[n & 1] for i = 1, 12 do sum = sum + i * config.scale end return sum end
         configs = { [0] = { scale = 2 }, { scale = 3 } }",
    );
    let in_loop = ir.split_once("loop:").expect("there is a loop").1;
    assert!(!in_loop.contains("Guard") && !in_loop.contains("Load"), "{ir}");
    insta::assert_snapshot!(ir);
}

/// The last loop of a function's IR, up to the next block.
fn last_loop(ir: &str) -> &str {
    let body = ir.rsplit_once(" loop").expect("there is a loop").1;
    body.split_once("\nb").map_or(body, |parts| parts.0)
}

#[test]
fn a_loop_over_a_list_checks_no_bounds() {
    let ir = optimised(
        "function subject(n) local sum, list = 0, lists[n & 1] for i = 1, #list do sum = sum + list[i] end return sum end
         lists = { [0] = { 1, 2, 3 }, { 4, 5, 6, 7 } }",
    );
    assert!(last_loop(&ir).contains("Load") && !last_loop(&ir).contains("Bounds"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_table_that_each_iteration_replaces_is_never_made() {
    let ir =
        optimised("function subject(n) local p = { x = n } for i = 1, 12 do p = { x = p.x + i } end return p.x end");
    assert!(ir.contains("loop:") && !ir.contains("Allocate"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn many_long_operations_in_a_row_have_polls_between_them() {
    let compare = "if a < b then n = n + 1 end a, b = b, a .. n ".repeat(40);
    let ir = optimised(&format!(
        "function subject(n) local a, b = long .. 'a', long .. 'b' {compare} return n end long = ('x'):rep(200)"
    ));
    let longest = ir.split("Poll").map(|part| part.matches("Helper Join").count()).max();
    assert!(ir.matches("Helper Join").count() >= 40 && longest <= Some(16), "{ir}");
}

/// For each optimisation: a function, what its IR must have and lack, and a snapshot of it.
macro_rules! snapshots {
    ($($name:ident: $source:literal has $present:tt lacks $absent:tt;)*) => {$(
        #[test]
        fn $name() {
            let ir = optimised($source);
            let (present, absent): (&[(usize, &str)], &[&str]) = (&$present, &$absent);
            present.iter().for_each(|&(count, text)| assert_eq!(ir.matches(text).count(), count, "{text}\n{ir}"));
            absent.iter().for_each(|text| assert!(!ir.contains(text), "{text}\n{ir}"));
            insta::assert_snapshot!(ir);
        }
    )*};
}

snapshots! {
    constants_are_folded:
        "function subject(n) local a, b = 6, 7 return n + a * b - 2 end"
        has [(1, "Add ")] lacks ["Mul"];
    constant_text_is_joined_once:
        "function subject() local a = 'x' return a .. 1 .. 'y' end"
        has [] lacks ["Join"];
    a_pure_node_is_reused:
        "function subject(n) return (n * 3) ~ (n * 3 + 1) end"
        has [(1, "Mul")] lacks [];
    a_type_is_checked_once:
        "function subject(n) return n + n * n - n end"
        has [(1, "; Type")] lacks [];
    an_unused_result_is_not_computed:
        "function subject(n) local unused = math.sin(n * 5) return n end"
        has [] lacks ["Sin", "Mul"];
    code_that_has_never_run_is_an_exit:
        "function subject(n) if n < 0 then return n .. '' end return n end"
        has [(1, "Unreached")] lacks ["Join"];
    division_by_a_constant_multiplies:
        "function subject(n) return n // 7 + n % 10 + n // 8 end"
        has [(2, "MulHigh")] lacks ["FloorDiv", "Mod "];
    float_division_by_a_power_of_two_and_a_square_multiply:
        "function subject(n) return (n / 4) ^ 2 end"
        has [(2, "FloatMul")] lacks ["FloatDiv", "Pow"];
    a_type_name_is_a_test_of_the_tag:
        "function subject(n) if type(values[n & 1]) == 'string' then return 1 end return 2 end values = { [0] = 1, 's' }"
        has [] lacks ["Word[fixed", "Call "];
    a_shape_is_checked_once_and_a_field_loaded_once:
        "function subject(n) local p = points[n % 2 + 1] return p.x + p.y + p.x end points = { { x = 1, y = 2 }, { x = 3, y = 4 } }"
        has [(1, "; Shape"), (2, "Load Word[field")] lacks [];
    a_store_is_forwarded_past_a_store_to_another_field:
        "function subject(n) local p = points[n % 2 + 1] p.x = n p.y = 0 return p.x end points = { { x = 1, y = 2 }, { x = 3, y = 4 } }"
        has [] lacks ["Load Word[field"];
    a_store_ends_what_was_known_of_the_same_field_of_another_table:
        "function subject(n) local p, q = points[n % 2 + 1], points[1] p.x = n q.x = 0 return p.x end points = { { x = 1 }, { x = 3 } }"
        has [(1, "Load Word[field")] lacks [];
    a_store_to_one_item_leaves_its_neighbour_known:
        "function subject(n) local i = n % 2 + 1 local a = list[i + 1] list[i] = n return a + list[i + 1] end list = { 1, 2, 3 }"
        has [(1, "Load Word[item")] lacks [];
    two_shapes_at_one_place_need_no_lookup:
        "function subject(n) return points[n % 2 + 1].x end points = { { x = 1 }, { y = 2, x = 3 } }"
        has [(2, "Load Word[field")] lacks ["Find"];
    a_global_an_upvalue_and_a_field_are_constants:
        "local up, config = 2, { size = 3 } function subject(n) return n + up * config.size * global end global = 5"
        has [(1, ", 30")] lacks ["Load"];
    a_field_is_constant_though_another_table_overwrites_its_name:
        "local config, other = { size = 3 }, { size = 0 } function subject(n) other.size = n return n + config.size end"
        has [(1, "Add v")] lacks ["Load Word[field", "Call "];
    a_global_is_constant_though_a_table_overwrites_its_name:
        "local other = { size = 0 } function subject(n) other.size = n return n + size end size = 3"
        has [(1, "Add v")] lacks ["Load Word[field", "Call "];
    a_method_is_found_by_the_shape_and_inlined:
        "function subject(n) return objects[n % 2 + 1]:get() end
         local class = {} class.__index = class function class:get() return self.x end
         objects = { setmetatable({ x = 1 }, class), setmetatable({ x = 2 }, class) }"
        has [(1, "; Shape")] lacks ["Call ", "Find"];
    two_callees_at_one_place_are_inlined:
        "function subject(n) return (functions[n % 2 + 1](n)) end
         functions = { function(n) return n + 1 end, function(n) return n * 3 end }"
        has [(1, "Mul ")] lacks ["Call "];
    a_metamethod_is_inlined:
        "function subject(n) return objects[n % 2 + 1] + n end
         local class = { __add = function(a, b) return a.x + b end }
         objects = { setmetatable({ x = 1 }, class), setmetatable({ x = 2 }, class) }"
        has [] lacks ["Call "];
    varargs_of_an_inlined_function_are_variables:
        "function subject(n) return (second(1, n, 3)) end function second(...) return select('#', ...) + select(2, ...) end"
        has [(1, "Add ")] lacks ["Call ", "Load"];
    a_new_object_needs_no_barrier:
        "function subject(n) local t = { n = n } kept = t t.n = 'text' end"
        has [(1, "Allocate"), (1, "Barrier")] lacks [];
    a_list_grows_and_shrinks_in_place:
        "function subject(n) table.insert(list, n) return (table.remove(list)) end list = { 1 }"
        has [(1, "Store U32[length")] lacks ["Call "];
    a_field_that_a_loop_changes_goes_round_in_a_register:
        "function subject(n) local p = points[n % 2 + 1] for i = 1, 20 do p.x = p.x + i end end points = { { x = 1 }, { x = 3 } }"
        has [(1, "Load Word[field"), (1, " loop")] lacks [];
    ipairs_runs_in_place:
        "function subject() local sum = 0 for _, item in ipairs(list) do sum = sum + item end return sum end list = { 1, 2, 3 }"
        has [(1, " loop")] lacks ["Call "];
    pairs_runs_in_place:
        "function subject() local sum = 0 for _, item in pairs(map) do sum = sum + item end return sum end map = { 1, 2, a = 3 }"
        has [(1, " loop")] lacks ["Call "];
    nested_loops_form_a_tree:
        "function subject(n) local sum = 0 for i = 1, 12 do for j = 1, n % 3 + 2 do sum = sum + i * j end end return sum end"
        has [(1, " loop:"), (1, " loop, 2 deep")] lacks [];
    a_yield_switches_in_place:
        "function subject(n) if coroutine.isyieldable() then coroutine.yield(n) else coroutine.wrap(subject)(n) end end"
        has [(1, "CheckedCall Yield"), (1, "CheckedCall Wrapped")] lacks [];
}

#[test]
fn inlining_goes_on_however_many_functions_are_alive() {
    let ir = optimised(
        "function subject(n) return (functions[n % 2 + 1](n)) end
         kept = {} for i = 1, 14 do kept[i] = load(('f = function() end '):rep(5000)) kept[i]() end
         functions = { load 'return ... + 1', load 'return ... * 3' }",
    );
    assert!(!ir.contains("Call "), "{ir}");
}

#[test]
fn the_entry_of_a_loop_checks_its_bounds() {
    let ir = optimised(
        "function subject(n) local sum, list, k = 1, lists[n & 1], n & 3 for i = 12, 2, -1 do sum = sum * list[i + k] end return sum end
         lists = { [0] = {}, {} } for i = 1, 15 do lists[0][i], lists[1][i] = i, i end",
    );
    assert!(ir.contains("LoopRange") && last_loop(&ir).contains("Load") && !last_loop(&ir).contains("Bounds"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_message_that_nothing_reads_is_never_made() {
    let ir = optimised("function subject(n) return assert(n, ('bad %s: %d'):format('number', n) .. '!') + 1 end");
    assert!(!ir.contains("Join") && !ir.contains("Call"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_metamethod_that_each_object_has_its_own_closure_of_is_inlined() {
    let ir = optimised(
        "local function proxy(n) return setmetatable({}, { __index = function() return n end }) end
         proxy(0) proxies = {} for i = 1, 8 do proxies[i] = proxy(i) end
         function subject(n) return proxies[(n & 7) + 1].x end",
    );
    assert!(!ir.contains("Call"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn the_floor_of_a_quotient_of_integers_is_an_integer_division() {
    let ir = optimised("function subject(n) return math.floor(n / 10) end");
    assert!(ir.contains("MulHigh") && !ir.contains("Round"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn the_key_zero_is_an_item_like_any_other() {
    let ir = optimised(
        "function subject(n) local list = lists[n & 1] for i = 0, #list do list[i] = list[i] * 3 end end
         lists = { [0] = { [0] = 0, 1, 2, 3, 4, 5 }, { [0] = 0, 1, 2, 3, 4, 5 } }",
    );
    assert!(last_loop(&ir).contains("Store") && !ir.contains("Find"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_loop_over_floats_starts_with_a_kernel() {
    let ir = optimised(
        "function subject(n) local x, y = xs[n & 1], ys for i = 1, #y do y[i] = y[i] + 0.5 * x[i] end end
         xs, ys = { [0] = { 0.5, 1.5, 2.5 }, { 0.5, 1.5, 2.5 } }, { 0.5, 1.5, 2.5 }",
    );
    assert_eq!(ir.matches(" = Vector ").count(), 1, "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_sum_of_floats_is_not_regrouped() {
    let ir = optimised(
        "function subject(n) local sum = 0.5 for i = 1, #list do sum = sum + list[i] end return sum end
         list = { 0.5, 1.5, 2.5 }",
    );
    assert!(!ir.contains("Vector"), "{ir}");
}

#[test]
fn a_loop_of_a_few_known_iterations_is_unrolled() {
    let ir = optimised("function subject(n) local sum = 0 for i = 1, 3 do sum = sum * n + i end return sum end");
    assert!(!ir.contains("loop"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_float_that_starts_as_an_integer_has_one_kind_in_the_loop() {
    let ir = optimised("function subject(n) local z = 0 for _ = 0, n & 3 do z = z * z + 0.25 end return z end");
    assert!(last_loop(&ir).contains("FloatMul") && !ir.contains("NumberToFloat"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_store_in_a_row_leaves_the_row_known() {
    let ir = optimised(
        "function subject(n) local y = (n & 1) + 1 for x = 1, #grid do grid[y][x] = x end end
         grid = { { 0, 0, 0 }, { 0, 0, 0 }, { 0, 0, 0 } } grid[3] = nil",
    );
    assert!(last_loop(&ir).contains("Store") && !last_loop(&ir).contains("Load"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn tables_from_two_paths_merge_without_being_made() {
    let ir = optimised(
        "function subject(n) local point = n & 1 == 0 and { x = n, y = 1 } or { x = 2, y = n } return point.x - point.y end",
    );
    assert!(!ir.contains("Allocate"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_call_that_a_loop_seldom_makes_is_on_a_side_path() {
    let ir = optimised(
        "function subject(n) local it, sum = items[n & 1], 0 for i = 1, 100 do sum = sum + it.step if i == 77 then os.clock() end end return sum end
         items = { [0] = { step = 1 }, { step = 2 } }",
    );
    assert!(ir.contains("SidePath") && ir.contains("Call ") && !last_loop(&ir).contains("Load"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_loop_is_built_for_each_outcome_of_an_invariant_branch() {
    let ir = optimised(
        "function subject(n) local it, sum = items[n & 1], 0 for i = 1, 10 do if it.adds then sum = sum + i else sum = sum ~ i end end return sum end
         items = { [0] = { adds = true }, { adds = false } }",
    );
    assert_eq!(ir.matches("loop:").count(), 2, "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn an_item_that_the_last_iteration_stored_is_not_loaded() {
    let ir = optimised(
        "function subject(n) local sums = lists[n & 1] for i = 2, #sums do sums[i] = sums[i - 1] + i end end
         lists = { [0] = { 1, 2, 3, 4, 5, 6 }, { 4, 5, 6, 7, 8 } }",
    );
    assert!(last_loop(&ir).contains("Store") && !last_loop(&ir).contains("Load"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_metatable_that_each_object_gets_is_not_allocated() {
    let ir = optimised(
        "function subject(n) return setmetatable({ n = n }, { __index = Class }) end
         Class = { method = print }",
    );
    assert_eq!(ir.matches("Allocate").count(), 1, "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_metamethod_that_no_metatable_has_is_not_looked_for() {
    let source = "function subject(n) return #lists[n & 1] end
                  lists = { [0] = { 1, x = 1 }, setmetatable({ 1, 2 }, {}) }";
    let (unused, used) = (optimised(source), optimised(&format!("{source} setmetatable({{}}, {{ __len = print }})")));
    assert!(unused.len() < used.len(), "{unused}\n{used}");
    insta::assert_snapshot!(unused);
}

#[test]
fn small_integers_take_a_short_division() {
    let ir = optimised("function subject(n) local by = (n & 7) + 1 return math.floor(n / by) + n % by end");
    assert!(ir.contains("Div32") && ir.contains("Mod32") && !ir.contains("Float"), "{ir}");
}

#[test]
fn each_number_of_results_has_a_path_on_which_the_next_call_is_inlined() {
    let ir = optimised(
        "function subject(n) return (count(string.byte('ab', 1, (n & 1) + 1))) end
         function count(...) return select('#', ...) end",
    );
    assert!(ir.matches("Call ").count() == 1 && ir.contains("Return 3, 2"), "{ir}");
    insta::assert_snapshot!(ir);
}

#[test]
fn a_match_that_is_only_tested_makes_no_string() {
    let ir = optimised(
        "function subject(n) if words[n & 1]:match('^(%a+)%d') then return 1 end return 0 end
         words = { [0] = 'item7', '-' }",
    );
    assert!(ir.contains("Search") && !ir.contains("Part") && !ir.contains("Call "), "{ir}");
}

#[test]
fn a_prefix_is_compared_where_it_lies() {
    let ir = optimised(
        "function subject(n) if words[n & 1]:sub(1, 2) == 'it' then return 1 end return 0 end
         words = { [0] = 'item7', '-' }",
    );
    assert!(!ir.contains("Part") && !ir.contains("Substring") && !ir.contains("Call "), "{ir}");
}

#[test]
fn a_random_number_is_drawn_in_place() {
    let ir = optimised("function subject(n) return math.random() * math.random(8) end");
    assert!(!ir.contains("Random") && !ir.contains("Call "), "{ir}");
}
