//! The runtime on the bare interpreter: the sizes of its hot types, its rare paths, and the guards of the debug library.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use perilune_vm::exec::Failure;
use perilune_vm::gc::GcSettings;
use perilune_vm::limits::Halt;
use perilune_vm::native::NativeResult;
use perilune_vm::object::{Builtin, Closure, Entry, LuaCell, Op, Pending, Slot, Table, Thread, Value};
use perilune_vm::runtime::FrameHeader;
use perilune_vm::stdlib::LIBRARIES;
use perilune_vm::{Context, Runtime};

static HELPERS: [Builtin; 3] = [
    // Sets the memory limit to this many bytes more than is held.
    Builtin::new("allow", |call| {
        call.objects.heap.limit = call.objects.heap.size().saturating_add(call.integer(1)? as usize);
        call.ret_none()
    }),
    // Works in a finalizer too, as a host's collection does.
    Builtin::new("collect", |call| {
        call.collector().collect_fully();
        call.ret_none()
    }),
    // Makes finalizers due, and throws a new string as a halt comes.
    Builtin::new("fail_late", |call| {
        call.collector().collect_fully();
        call.limits.set_halt(Halt::Interrupt);
        Err(call.throw_message("late"))
    }),
];

fn runtime(stress: bool) -> Runtime {
    // SAFETY: the test roots what it keeps across a collection.
    let mut context = unsafe { Runtime::new() };
    LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    let globals = context.objects.globals();
    context.add_builtins(globals, &HELPERS).unwrap();
    context.collector().set_settings(GcSettings { stress, ..GcSettings::default() });
    context
}

fn run(context: &mut Context, name: &str, source: &str) -> Result<Value, Failure> {
    let prototype = perilune_vm::compiler::compile(source.as_bytes(), format!("={name}").as_bytes()).unwrap();
    let globals = context.objects.globals();
    let main = context.objects.instantiate(prototype, globals.into());
    context.call_protected(main.into(), &[])
}

/// Runs a chunk that checks itself.
fn check(context: &mut Context, name: &str, source: &str) {
    if let Err(failure) = run(context, name, source) {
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
    assert_eq!(size_of::<Thread>(), 104);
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

#[test]
fn a_table_that_only_a_weak_metatable_holds_survives_the_collection_for_its_growth() {
    let source = "
        local function full_list()
          local list = {}
          for index = 1, 4096 do list[index] = index end
          allow(16000)
          return list
        end
        local metatable = setmetatable({}, { __mode = 'v' })
        local proxy = setmetatable({}, metatable)
        metatable.__newindex = full_list()
        proxy[4097] = true";
    assert!(matches!(run(&mut runtime(true), "weak", source), Err(Failure::OutOfMemory(_))));
}

#[test]
fn an_error_survives_the_finalizers_that_a_halt_runs() {
    let mut context = runtime(true);
    let source = "
        local function litter() setmetatable({}, { __gc = function () collect() finalized = true end }) end
        collectgarbage('stop')
        litter()
        fail_late()";
    context.limits.set_grace(std::time::Duration::from_secs(600));
    let error = run(&mut context, "late", source).unwrap_err().value();
    assert_eq!(error.as_string().unwrap().length, 4);
    let globals = context.objects.globals();
    assert!(context.objects.get_named(globals, "finalized").is_truthy());
}
