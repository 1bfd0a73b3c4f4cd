//! The standard library on the bare interpreter: its Lua tests, and what it promises a host.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use perilune_vm::exec::Failure;
use perilune_vm::limits::Halt;
use perilune_vm::object::{Builtin, Resync};
use perilune_vm::platform::Device;
use perilune_vm::runtime::Request;
use perilune_vm::stdlib::streams::{Standard, redirect};
use perilune_vm::stdlib::{LIBRARIES, base, os};
use perilune_vm::{Context, Runtime};

static HELPERS: [Builtin; 2] = [
    // Drops every Rust frame below it, as invalidated code or a suspension does.
    Builtin::new("unwind", |call| {
        call.objects.code.resync.add(Resync::STRESS);
        call.ret_none()
    }),
    // Runs the builtin that is its last argument on the others, as if an interrupt had come just after its start.
    Builtin::new("interrupted", |call| {
        let count = call.count();
        let builtin = call.arg(count).as_builtin().unwrap();
        call.stack.truncate(count - 1);
        call.interrupts().request(Request::Halt);
        (builtin.function)(call)
    }),
];

fn runtime() -> Runtime {
    // SAFETY: the test roots what it keeps across a collection.
    let mut context = unsafe { Runtime::new() };
    LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    let globals = context.objects.globals();
    context.add_builtins(globals, &HELPERS).unwrap();
    context
}

/// The chunk's first result or its error, as text.
fn run(context: &mut Context, name: &str, source: &str) -> Result<String, String> {
    let prototype = perilune_vm::compiler::compile(source.as_bytes(), format!("={name}").as_bytes()).unwrap();
    let globals = context.objects.globals();
    let main = context.objects.instantiate(prototype, globals.into());
    let outcome = context.call_protected(main.into(), &[]);
    let mut text = |value| String::from_utf8_lossy(base::plain_text(context, value).bytes()).into_owned();
    match outcome {
        Ok(value) => Ok(text(value)),
        Err(Failure::Halt) => Err("halted".into()),
        Err(failure) => Err(text(failure.value())),
    }
}

fn run_lua_tests(prepare: impl Fn(&mut Context, String) -> String) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/lua/stdlib");
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut context = runtime();
        let source = prepare(&mut context, std::fs::read_to_string(&path).unwrap());
        assert_eq!(run(&mut context, &path.file_name().unwrap().to_string_lossy(), &source).err(), None);
    }
}

#[test]
fn the_lua_tests_pass() {
    run_lua_tests(|_, source| source);
}

#[test]
fn builtins_carry_on_when_every_callback_drops_their_rust_frames() {
    run_lua_tests(|_, source| {
        let mut pieces = source.split("function(");
        let head = pieces.next().unwrap().to_owned();
        pieces.fold(head, |source, piece| source + "function(" + &piece.replacen(')', ") unwind();", 1))
    });
}

#[test]
fn long_builtins_notice_an_interrupt() {
    let setup = "local text, list = ('value,'):rep(400), {} for i = 1, 5000 do list[i] = -i end ";
    for slow in [
        "text, '(.-),(.-),(.-),(.-),(.-);', string.match",
        "text, '', text, string.gsub",
        "'x', 1e8, string.rep",
        "list, table.sort",
        "list, table.concat",
        "list, 1, 0, table.insert",
    ] {
        assert_eq!(run(&mut runtime(), "slow", &format!("{setup}interrupted({slow})")), Err("halted".into()), "{slow}");
    }
}

#[test]
fn results_too_large_for_the_memory_limit_are_refused() {
    let mut context = runtime();
    context.collector().set_memory_limit(4 << 20);
    for greedy in [
        "text:rep(100)",
        "text:gsub('.', text)",
        "text:gsub('.', function() return text end)",
        "('%s'):rep(100):format(table.unpack(copies))",
        "table.concat(copies)",
        "string.pack('c100000000', '')",
        "text:find(('.'):rep(1e6))",
        "package.searchpath(text, ('?'):rep(100))",
        "table.move(setmetatable({}, { __index = function() return 0 end }), 1, 1e9, 1, {})",
    ] {
        let source = format!(
            "local text, copies = ('x'):rep(1e5), {{}} for i = 1, 100 do copies[i] = text end local _ = {greedy}"
        );
        assert_eq!(run(&mut context, "greedy", &source), Err("not enough memory".into()), "{greedy}");
        assert_eq!(run(&mut context, "after", "return #('x'):rep(3e6)"), Ok("3000000".into()), "{greedy}");
    }
}

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_host_can_redirect_the_standard_streams() {
    let (mut context, output) = (runtime(), Captured::default());
    redirect(&mut context, Standard::Output, Device::Writer(Box::new(output.clone())));
    redirect(&mut context, Standard::Input, Device::Reader(Box::new(&b"12 rest\n"[..])));
    run(&mut context, "echo", "print(io.read('n', 'l')) io.write('a') io.stdout:write('b')").unwrap();
    assert_eq!(*output.0.lock().unwrap(), b"12\t rest\nab");
}

#[test]
fn a_host_can_supply_the_clock() {
    struct Stopped;
    impl os::Clock for Stopped {
        fn unix_time(&mut self) -> i64 {
            86_400
        }

        fn cpu_seconds(&mut self) -> f64 {
            1.5
        }
    }
    let mut context = runtime();
    os::set_clock(&mut context, Box::new(Stopped));
    let shown = run(&mut context, "time", "return os.time() .. ' ' .. os.clock() .. os.date('! %F')");
    assert_eq!(shown, Ok("86400 1.5 1970-01-02".into()));
}

#[test]
fn buffered_writes_survive_an_exit_and_a_dropped_runtime() {
    let open = "name = os.tmpname() file = io.open(name, 'w'):write('kept') return name";
    let mut context = runtime();
    let exited = run(&mut context, "open", open).unwrap();
    assert_eq!(run(&mut context, "exit", "os.exit(3)"), Err("halted".into()));
    assert!(matches!(context.limits.halt(), Some(Halt::Exit { code: 3, close: false })));
    let dropped = run(&mut runtime(), "open", open).unwrap();
    for name in [exited, dropped] {
        assert_eq!(std::fs::read_to_string(&name).unwrap(), "kept");
        std::fs::remove_file(name).unwrap();
    }
}

#[test]
fn a_c_module_is_refused_by_name() {
    let source = "
        local name = os.tmpname()
        package.cpath = name
        local _, message = pcall(require, 'native')
        os.remove(name)
        return message:match('[^\\t]*$') .. '; ' .. select(3, package.loadlib(name, '*'))";
    assert_eq!(run(&mut runtime(), "native", source), Ok("C modules are not enabled in this runtime; absent".into()));
}
