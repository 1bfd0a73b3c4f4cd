//! Time slices.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use perilune::{Budget, Error, FromLuaMulti, Function, Lua, Task};

use crate::{define_guards, in_every_mode, log, use_counting_clock};

fn start<R: FromLuaMulti>(lua: &Lua, source: &str) -> Task<R> {
    lua.load(source).into_function().unwrap().start(()).unwrap()
}

/// The outcome, and how many slices it took.
fn finish<R: FromLuaMulti>(mut task: Task<R>, budget: Budget) -> (perilune::Result<R>, usize) {
    let step = |slices| match task.resume(budget) {
        Ok(Poll::Pending) => None,
        Ok(Poll::Ready(results)) => Some((Ok(results), slices)),
        Err(error) => Some((Err(error), slices)),
    };
    (1..).find_map(step).unwrap()
}

#[test]
fn scripts_print_the_same_however_they_are_sliced() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lua/cases");
    let scripts = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for script in scripts.filter(|path| path.extension().is_some_and(|extension| extension == "lua")) {
        in_every_mode(|lua| {
            let output = Arc::new(Mutex::new(Vec::new()));
            lua.set_stdout(Capture(output.clone())).unwrap();
            let chunk = lua.load(&script).set_name(format!("@{}", script.file_name().unwrap().display()));
            finish::<()>(chunk.into_function().unwrap().start(()).unwrap(), Budget::Steps(37)).0.unwrap();
            lua.flush_output().unwrap();
            let expected = std::fs::read_to_string(script.with_extension("out")).unwrap();
            assert_eq!(String::from_utf8_lossy(&output.lock().unwrap()), expected, "{}", script.display());
        });
    }
}

struct Capture(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_slice_ends_wherever_script_code_runs() {
    let places = [
        "spin()",
        "pcall(spin)",
        "xpcall(error, spin)",
        "coroutine.wrap(function() coroutine.resume(coroutine.create(spin)) end)()",
        "table.sort({ 1, 2 }, spin)",
        "string.gsub('x', 'x', spin)",
        "load(spin)",
        "package.preload.slow = spin require('slow')",
        "for _ in spin do end",
        "local _ = setmetatable({}, { __index = spin }).key",
        "local _ <close> = setmetatable({}, { __close = spin })",
    ];
    in_every_mode(|lua| {
        lua.load("function spin() for _ = 1, 5000 do end end").exec().unwrap();
        for (place, steps) in places.into_iter().flat_map(|place| [(place, 0), (place, 100)]) {
            lua.unload_module("slow").unwrap();
            let (outcome, slices) = finish::<()>(start(lua, place), Budget::Steps(steps));
            assert!(outcome.is_ok() && slices > 10, "{place}: {outcome:?} in {slices} slices");
        }
    });
}

#[test]
fn an_endless_script_gives_way_on_either_clock() {
    in_every_mode(|lua| {
        for prepare in [|_: &Lua| {}, use_counting_clock] {
            prepare(lua);
            let mut task = start::<()>(lua, "is_done = false repeat until is_done");
            (0..5).for_each(|_| assert!(task.resume(Budget::Time(Duration::from_millis(2))).unwrap().is_pending()));
            lua.globals().set("is_done", true).unwrap();
            assert!(task.resume(Budget::Steps(100)).unwrap().is_ready());
            assert!(matches!(task.resume(Budget::Steps(1)), Err(Error::CoroutineUnresumable)));
        }
    });
}

#[test]
fn a_task_takes_itself_for_the_main_coroutine() {
    in_every_mode(|lua| {
        let source = "me, is_main = coroutine.running()
            assert(is_main and not coroutine.isyieldable())
            assert(select(2, pcall(coroutine.yield)):find('outside a coroutine'))
            coroutine.wrap(function() inner = coroutine.running() while true do end end)()";
        let mut task = start::<()>(lua, source);
        assert!(task.resume(Budget::Steps(1000)).unwrap().is_pending());
        let meddler = "for _, thread in ipairs({ me, inner }) do
            assert(not coroutine.resume(thread) and not pcall(coroutine.close, thread)) end collectgarbage()";
        lua.load(meddler).exec().unwrap();
        assert!(task.resume(Budget::Steps(1000)).unwrap().is_pending());
    });
}

#[test]
fn a_slice_waits_for_a_host_function_to_return() {
    in_every_mode(|lua| {
        lua.globals().set("host", lua.create_function(|_, body: Function| body.call::<()>(())).unwrap()).unwrap();
        let mut task =
            start::<()>(lua, "host(function() for turn = 1, 5000 do turns = turn end end) while true do end");
        assert!(task.resume(Budget::Steps(100)).unwrap().is_pending());
        assert_eq!(lua.globals().get::<i64>("turns").unwrap(), 5000);
    });
}

#[test]
fn the_time_limit_adds_up_over_slices() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        lua.set_time_limit(Some(Duration::from_millis(200))).unwrap();
        let (outcome, slices) = finish::<()>(start(lua, "while true do end"), Budget::Steps(500));
        assert!(matches!(outcome, Err(Error::TimedOut)) && slices > 10, "{outcome:?} in {slices} slices");
    });
}

#[test]
fn an_error_closes_variables_and_has_a_traceback() {
    in_every_mode(|lua| {
        define_guards(lua);
        let task = start::<()>(lua, "local _ <close> = guard('task') for _ = 1, 99 do end\nerror('late', 0)");
        let error = finish(task, Budget::Steps(10)).0.unwrap_err();
        assert_eq!((error.message().as_str(), log(lua).as_str()), ("late", "task: late"));
        assert_eq!(error.traceback().unwrap().frames().find_map(|frame| frame.line()), Some(2));
    });
}

#[test]
fn dropping_a_task_closes_its_variables_within_the_grace() {
    in_every_mode(|lua| {
        use_counting_clock(lua);
        define_guards(lua);
        let source = "local _ <close> = guard('never')
            local _ <close> = setmetatable({}, { __close = function() while true do end end })
            local _ <close> = guard('outer')
            coroutine.wrap(function() local _ <close> = guard('inner') while true do end end)()";
        let mut task = start::<()>(lua, source);
        assert!(task.resume(Budget::Steps(1000)).unwrap().is_pending());
        drop(task);
        assert_eq!(log(lua), "inner: cancelled, outer: cancelled");
    });
}

#[test]
fn a_task_may_outlive_its_runtime() {
    let lua = Lua::new();
    let mut task = start::<()>(&lua, "while true do end");
    assert!(task.resume(Budget::Steps(10)).unwrap().is_pending());
    drop(lua);
    assert!(matches!(task.resume(Budget::Steps(10)), Err(Error::Closed)));
}
