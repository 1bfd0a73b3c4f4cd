//! The routines that need real frames, held to their twins in the vm: a generated script must log the same when it is compiled
//! as when it is interpreted. The other routines are run alone, in `jit/src/routines/tests`.

#![cfg(any(
    all(target_arch = "x86_64", any(unix, windows)),
    all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))
))]

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use perilune_jit::{Mode, Stage};
use perilune_vm::{Runtime, compiler, stdlib};

const SCRIPTS: u64 = 40;

/// `log` notes its arguments and gives them back. `opaque` makes a call a real one, by hiding its function from the inliner.
const PRELUDE: &str = "local lines = {}
    local function log(...)
        local values = table.pack(...)
        for i = 1, values.n do values[i] = type(values[i]) == 'table' and 'table' or tostring(values[i]) end
        lines[#lines + 1] = table.concat(values, ' ')
        return ...
    end
    local function opaque(f) local all = {} for i = 1, 7 do all[i] = f(i) end return all end";

fn run(body: &str, mode: Mode, ir: &Rc<RefCell<String>>) -> String {
    // SAFETY: nothing is kept across a collection.
    let mut context = unsafe { Runtime::new() };
    stdlib::LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    perilune_jit::set_mode(&mut context, mode);
    assert!(perilune_jit::tune(&mut context, "heat", 3));
    let ir = ir.clone();
    perilune_jit::set_dump(&mut context, Stage::Ir, Box::new(move |text| ir.borrow_mut().push_str(text)));
    let source = format!("{PRELUDE}\n{body}\nreturn table.concat(lines, '\\n')");
    let globals = context.objects.globals();
    let main = context.objects.instantiate(compiler::compile(source.as_bytes(), b"=test").unwrap(), globals.into());
    let Ok(log) = context.call_protected(main.into(), &[]) else { panic!("this failed in {mode:?}:\n{source}") };
    assert!(!perilune_jit::stats(&context).discarded.iter().any(|(why, _)| why.contains("panicked")));
    String::from_utf8_lossy(log.as_string().unwrap().bytes()).into_owned()
}

/// Each of `nodes` must be compiled for some script, or the test would compare the vm with itself.
fn compare(nodes: &[&str], generate: impl Fn(&mut Rng) -> String) {
    let ir = Rc::default();
    for seed in 0..SCRIPTS {
        let body = generate(&mut Rng::with_seed(seed));
        let expected = run(&body, Mode::Off, &ir);
        for mode in [Mode::Tiered, Mode::Eager] {
            assert!(run(&body, mode, &ir) == expected, "this differs in {mode:?}:\n{body}");
        }
    }
    nodes.iter().for_each(|node| assert!(ir.borrow().contains(node), "no {node} was compiled"));
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// `first`, then up to six values that may use `i`. Sometimes their number is not known until they are computed.
fn values(random: &mut Rng, first: &[&str]) -> String {
    let mut values = first.to_vec();
    values.extend((0..random.usize(..6)).map(|_| pick(random, &["i", "nil", "i / 2", "'s' .. i", "i % 2 == 0", "{}"])));
    values.extend(random.bool().then_some("table.unpack({ i, 2, 3, 4, 5 }, 1, i % 6)"));
    values.join(", ")
}

#[test]
fn resumes_and_yields_pass_the_same_values() {
    compare(&["Call Resume", "Call Wrapped", "Call Yield"], |random| {
        let step = format!("log(coroutine.yield({}))", values(random, &[]));
        let step = match random.u8(..5) {
            0 => format!("log(pcall(function() {step} end))"),
            1 => {
                format!("local function deep(n, ...) if n > 0 then deep(n - 1, n, ...) else {step} end end deep(i % 9)")
            }
            2 => format!("log(coroutine.wrap(function() {step} return i end)()) {step}"),
            _ => step,
        };
        let ending = pick(random, &["return 1, 2", "error('dead')", "error({})", ""]);
        let (start, resume) = match random.bool() {
            true => ("create", format!("log(coroutine.resume({})) log(coroutine.status(co))", values(random, &["co"]))),
            false => ("wrap", format!("log(co({}))", values(random, &[]))),
        };
        format!(
            "local function body() for i = 1, 30 do {step} end {ending} end
             local function drive(co) for i = 1, 35 do {resume} if i == 20 then collectgarbage() end end end
             for _ = 1, 3 do log(pcall(drive, coroutine.{start}(body))) end"
        )
    });
}

#[test]
fn frames_get_the_same_parameters_and_varargs_and_return_to_their_callers() {
    compare(&["Call Closure", "TailCall"], |random| {
        let mut names = ["a", "b", "c", "d"][..random.usize(..5)].to_vec();
        names.extend((random.u8(..3) > 0).then_some("..."));
        let (parameters, reversed) = (names.join(", "), names.iter().rev().copied().collect::<Vec<_>>().join(", "));
        let ending = match random.u8(..4) {
            0 => format!("return {parameters}"),
            1 => format!("return log({reversed})"),
            2 => format!("if i == 3 then error(i) end return {reversed}"),
            _ => String::new(),
        };
        format!(
            "local callees = opaque(function(i) return load([[local log, i = ...
                 return function({parameters}) log({parameters}) {ending} end]])(log, i) end)
             local function caller(i) local kept = i * 3 log(callees[i % 7 + 1]({})) return kept end
             for i = 1, 80 do log(pcall(caller, i)) end",
            values(random, &[])
        )
    });
}

#[test]
fn a_catch_takes_the_same_errors_after_the_same_handlers_and_closings() {
    compare(&["catching"], |random| {
        let closing = "local _ <close> = setmetatable({}, { __close = function(_, e) log('closed', e) end })";
        let fault = pick(random, &["error(i)", "error({})", "error()", "return i + {}", "coroutine.yield(i)"]);
        let (inner, outer) = (pick(random, &["", closing]), pick(random, &["", closing]));
        let protect =
            pick(random, &["pcall(try, i)", "xpcall(try, log, i)", "xpcall(try, error, i)", "pcall(pcall, try, i)"]);
        let driver =
            pick(random, &["drive()", "local co = coroutine.create(drive) while log(coroutine.resume(co)) do end"]);
        format!(
            "local callees = opaque(function(n) return load([[local log, n = ...
                 return function(i) {inner} if i % 3 == 0 then {fault} end return n end]])(log, n) end)
             local function try(i) return (callees[i % 7 + 1](i)) end
             local function protect(i) {outer} local ok, result = {protect} log(ok, result, i) end
             local function drive() for i = 1, 80 do protect(i) end end
             {driver}"
        )
    });
}
