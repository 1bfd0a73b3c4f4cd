//! The runtime on the bare interpreter: the sizes of its hot types, its rare paths, and the guards of the debug library.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use perilune_vm::Context;
use perilune_vm::gc::GcSettings;
use perilune_vm::native::NativeResult;
use perilune_vm::object::{Closure, Entry, LuaCell, Op, Pending, Slot, Table, Thread, Value};
use perilune_vm::runtime::FrameHeader;
use perilune_vm::stdlib::LIBRARIES;

fn runtime(stress: bool) -> Box<Context> {
    let mut context = Context::new();
    LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    context.set_gc_settings(GcSettings { stress, ..GcSettings::default() });
    context
}

/// Runs a chunk that checks itself.
fn check(context: &mut Context, name: &str, source: &str) {
    let prototype = perilune_vm::compiler::compile(source.as_bytes(), format!("={name}").as_bytes()).unwrap();
    let main = context.instantiate(prototype, context.globals.into());
    if let Err(failure) = context.call_protected(main.into(), &[]) {
        panic!("{name}: {:?}", failure.value());
    }
}

fn check_folder(folder: &str, stress: bool, prelude: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/lua").join(folder);
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let source = prelude.to_owned() + &std::fs::read_to_string(&path).unwrap();
        check(&mut runtime(stress), &path.file_name().unwrap().to_string_lossy(), &source);
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn hot_types_keep_their_sizes() {
    assert_eq!(size_of::<Value>(), 16);
    assert_eq!(size_of::<Slot>(), 16);
    assert_eq!(size_of::<Pending>(), 0);
    assert_eq!(size_of::<NativeResult>(), 16);
    assert_eq!(size_of::<FrameHeader>(), 32);
    assert_eq!(size_of::<Op>(), 32);
    assert_eq!(size_of::<LuaCell>(), 16);
    assert_eq!(size_of::<Closure>(), 24);
    assert_eq!(size_of::<Table>(), 48);
    assert_eq!(size_of::<Entry>(), 24);
    assert_eq!(size_of::<Thread>(), 88);
}

#[test]
fn the_lua_tests_pass_when_every_poll_collects() {
    check_folder("language", true, "");
    check_folder("stdlib", true, "");
}

#[test]
fn a_hook_changes_nothing_that_a_script_computes() {
    let prelude = "local function ignore() end debug.sethook(ignore, 'crl', 1) local create = coroutine.create \
        coroutine.create = function (f) local thread = create(f) debug.sethook(thread, ignore, 'crl') return thread end ";
    check_folder("language", false, prelude);
}

#[test]
fn what_the_runtime_relies_on_cannot_be_replaced() {
    let source = "
        local function replace_all(level)
          for number = 1, 20 do
            local name = debug.getlocal(level, number)
            if name and name:find('^%(') then debug.setlocal(level, number, print) end
          end
          return 1
        end
        local sum = 0
        for i = 1, 3 do sum = sum + i replace_all(2) end
        for _, i in pairs({ 4, 5 }) do sum = sum + i replace_all(2) end
        assert(sum == 15)
        local built = { a = replace_all(2), b = 2, replace_all(2) }
        assert(built.a == 1 and built.b == 2 and built[1] == 1)
        assert(('x'):rep(50):gsub('x', function () replace_all(3) collectgarbage() return 'y' end) == ('y'):rep(50))
        local words = ('one two'):gmatch('%a+')
        assert(debug.setupvalue(words, 1, {}) == nil and words() == 'one')";
    check(&mut runtime(true), "replace", source);
}

#[test]
fn no_local_shows_a_cell_or_a_dead_register() {
    let source = "
        local known = { ['nil'] = 1, boolean = 1, number = 1, string = 1, table = 1, ['function'] = 1 }
        debug.sethook(function ()
          for number = 1, 30 do
            local name, value = debug.getlocal(2, number)
            assert(known[type(value)] and tostring(value))
            if name then debug.setlocal(2, number, value) end
          end
        end, 'crl', 1)
        local function outer(a, ...)
          local function inner() return inner, a end
          for k, v in pairs({ {}, ... }) do a = function () return k, v end end
          return select('#', inner(), { inner() }, ...)
        end
        assert(outer({}, {}, {}) == 4)";
    check(&mut runtime(true), "locals", source);
}

#[test]
fn warnings_and_errors_in_finalizers_reach_the_host() {
    let (mut context, log) = (runtime(false), Rc::new(RefCell::new(Vec::new())));
    let sink = log.clone();
    context.warn = Some(Box::new(move |piece, continues| {
        sink.borrow_mut().extend([piece, if continues { b"+" } else { b"\n" }].concat());
    }));
    let source = "
        warn('one', 2)
        setmetatable({}, { __gc = function () error({}) end })
        collectgarbage()
        kept = setmetatable({}, { __gc = function () error('at the end') end })";
    check(&mut context, "warn", source);
    context.shut_down();
    let expected = "one+2\nerror in __gc (error object is not a string)\nerror in __gc (warn:5: at the end)\n";
    assert_eq!(String::from_utf8_lossy(&log.borrow()), expected);
}
