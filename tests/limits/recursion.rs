//! Recursion ends in an error, however little native stack there is.

use perilune::{FromLua, Function, Lua, LuaSerdeExt, Module, Result, Table, Value};

use crate::in_every_mode;

const KIB: usize = 1024;

const ROUTES: [&str; 11] = [
    "local function again() return 1 + again() end again()",
    "local function again() assert(pcall(again)) end again()",
    "local function again() coroutine.wrap(again)() end again()",
    "local function again() table.sort({ 1, 2 }, again) end again()",
    "local function again() ('x'):gsub('x', again) end again()",
    "local function again() assert(load(again)) end again()",
    "local function again() host(again) end again()",
    "package.preload.again = function() require('again') end require('again')",
    "local _ = setmetatable({}, { __index = function(self, key) return self[key] .. '' end }).key",
    "local function again()
       local thread = coroutine.create(function()
         local _ <close> = setmetatable({}, { __close = again }) coroutine.yield()
       end)
       assert(coroutine.resume(thread)) assert(coroutine.close(thread))
     end again()",
    "local next_one
     for _ = 1, 1000 do
       local inner = next_one
       next_one = coroutine.wrap(function() coroutine.yield() inner() end) next_one()
     end
     next_one()",
];

/// The start of a text, and what opens, fills and closes each level of it.
const NESTINGS: [[&str; 4]; 10] = [
    ["return ", "(", "a", ")"],
    ["return ", "{", "a", "}"],
    ["return ", "a..", "a", ""],
    ["return ", "a[", "a", "]"],
    ["return ", "f(", "a", ")"],
    ["return a and ", "not (a or ", "a", ")"],
    ["", "f(function() ", "", " end)"],
    ["", "if a then ", "", " end"],
    ["", "while a do ", "", " end"],
    ["", "function f() ", "", " end"],
];

fn on_thread(size: usize, test: impl FnOnce() + Send) {
    std::thread::scope(|threads| _ = std::thread::Builder::new().stack_size(size).spawn_scoped(threads, test).unwrap());
}

fn define_host(lua: &Lua) {
    lua.globals().set("host", lua.create_function(|_, body: Function| body.call::<()>(())).unwrap()).unwrap();
}

fn assert_every_route_overflows(lua: &Lua) {
    define_host(lua);
    for route in ROUTES {
        let message: String = lua.load(format!("tostring(select(2, pcall(function() {route} end)))")).eval().unwrap();
        assert!(message.contains("stack overflow"), "{route}: {message}");
    }
}

/// Runs `work` with less and less of the stack left, down to where the least fails.
fn with_ever_less_room(work: &dyn Fn()) {
    let padding = std::hint::black_box([0_u8; 3 * KIB]);
    work();
    if Lua::new().load("return 1").exec().is_ok() {
        with_ever_less_room(work);
    }
    std::hint::black_box(&padding);
}

#[track_caller]
fn assert_ends_well<T>(outcome: Result<T>) {
    if let Err(error) = outcome {
        assert!(error.to_string().contains("stack overflow"), "{error}");
    }
}

#[test]
fn endless_recursion_by_any_route_is_an_error() {
    for size in [96, 128, 2048] {
        on_thread(size * KIB, || in_every_mode(assert_every_route_overflows));
    }
}

#[test]
fn a_small_thread_runs_deep_recursion_with_calls_back_at_its_end() {
    let source = "local function depth(n)
          if n % 500 == 0 then host(function() end) coroutine.wrap(function() end)() end
          return n == 0 and 0 or 1 + depth(n - 1)
        end
        return depth(50000)";
    on_thread(128 * KIB, || {
        in_every_mode(|lua| {
            define_host(lua);
            assert_eq!(lua.load(source).eval::<i64>().unwrap(), 50_000);
        });
    });
}

#[test]
fn recursion_through_new_runtimes_is_an_error() {
    fn again() -> Result<()> {
        Lua::new().create_function(|_, ()| again())?.call(())
    }
    on_thread(256 * KIB, || assert!(again().unwrap_err().message().contains("stack overflow")));
}

#[test]
fn deep_source_is_refused_where_it_does_not_fit() {
    for [start, open, middle, close] in NESTINGS {
        for depth in [10, 30, 60, 95, 195] {
            let text = format!("{start}{}{middle}{}", open.repeat(depth), close.repeat(depth));
            let Ok(binary) = Lua::new().load(&text).into_function().map(|it| it.dump(false)) else { continue };
            on_thread(160 * KIB, || {
                let lua = Lua::new();
                let function = lua.load(&text).into_function();
                with_ever_less_room(&|| {
                    assert_ends_well(lua.load(&text).into_function());
                    assert_ends_well(lua.load(&binary).into_function());
                    assert_ends_well(Module::compile("deep", &text));
                    function.iter().for_each(|function| _ = (function.dump(false), function.disassemble()));
                    lua.gc_collect().unwrap();
                });
            });
        }
    }
}

#[test]
fn builtins_and_the_jit_fit_in_the_least_room() {
    let source = r#"
        local function in_loops(depth, body) return ('for i = 1, 1 do '):rep(depth) .. body .. (' end'):rep(depth) end
        for _, depth in ipairs { 2, 6, 12, 22 } do
          -- Loops around inlined calls around a chain of virtual objects that escapes.
          local text = 'local function call() local t = {} ' .. ('t = { t } '):rep(depth * 3) .. 'kept = t end '
            .. ('local inner = call local function call() inner() end '):rep(depth // 2)
            .. 'return function() ' .. in_loops(depth, 'call()') .. ' end'
          local compiled = assert(load(text))()
          for _ = 1, 12 do compiled() end
          compiled = assert(load('local t = {} ' .. ('t = { t } '):rep(depth * 3) .. in_loops(depth, 'kept = t')))
          for _ = 1, 4 do compiled() end
        end
        local list = {}
        for i = 1, 300 do list[i] = i * 7919 % 301 end
        table.sort(list, function(a, b) return a < b end)
        table.sort(list)
        assert(('a'):rep(150):match(('a?'):rep(150)) and ('%99.99f'):format(1e308) and tonumber(('1'):rep(150) .. '.5'))
        assert(os.date('%c') and io.tmpfile():write(1.5):close() and debug.traceback())
        pcall(assert(load('local t = {} t.a = t return t' .. ('.a'):rep(300) .. '.b.c')))
        collectgarbage()"#;
    on_thread(256 * KIB, || {
        in_every_mode(|lua| {
            // Only a build with a JIT has this setting.
            _ = lua.set_stress("heat=2,quick=2");
            with_ever_less_room(&|| assert_ends_well(lua.load(source).exec()));
        });
    });
}

#[test]
fn conversions_of_deep_tables_are_errors() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Chain(Vec<Chain>);

    impl FromLua for Chain {
        fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
            Table::from_lua(value, lua)?.sequence_values().collect::<Result<_>>().map(Self)
        }
    }

    let chain = (0..60).fold(Chain(Vec::new()), |inner, _| Chain(vec![inner]));
    on_thread(128 * KIB, || {
        let lua = Lua::new();
        let endless: Value = lua.load("local t = {} t[1] = t return t").eval().unwrap();
        assert!(lua.unpack::<Chain>(endless).is_err());
        let deep: Value = lua.load("local t = {} for _ = 1, 60 do t = { t } end return t").eval().unwrap();
        with_ever_less_room(&|| {
            assert_ends_well(lua.from_value::<Chain>(deep.clone()).map(std::mem::forget));
            assert_ends_well(lua.to_value(&deep));
            assert_ends_well(lua.to_value(&chain));
        });
    });
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod fibers {
    use std::cell::Cell;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use nix::libc;

    use super::*;

    /// Runs `work` on a stack that the system knows nothing of.
    fn on_fiber(stack: &mut [u8], work: impl FnOnce()) {
        thread_local!(static START: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) });
        extern "C" fn start() {
            // SAFETY: `on_fiber` has stored this closure, and waits for it.
            unsafe { (*START.get().cast::<&mut dyn FnMut()>())() }
        }

        let (mut work, mut has_passed) = (Some(work), false);
        let mut run: &mut dyn FnMut() =
            &mut || has_passed = catch_unwind(AssertUnwindSafe(work.take().unwrap())).is_ok();
        START.set((&raw mut run).cast());
        // SAFETY: both contexts and the stack stay where they are until the fiber has returned.
        unsafe {
            let (mut outer, mut fiber): (libc::ucontext_t, libc::ucontext_t) = std::mem::zeroed();
            libc::getcontext(&mut fiber);
            (fiber.uc_stack.ss_sp, fiber.uc_stack.ss_size) = (stack.as_mut_ptr().cast(), stack.len());
            fiber.uc_link = &raw mut outer;
            libc::makecontext(&mut fiber, start, 0);
            libc::swapcontext(&raw mut outer, &fiber);
        }
        assert!(has_passed);
    }

    #[test]
    fn a_fiber_of_a_small_thread_has_its_own_room() {
        on_thread(64 * KIB, || on_fiber(&mut vec![0; 2048 * KIB], || in_every_mode(assert_every_route_overflows)));
    }

    #[test]
    fn a_host_function_may_call_back_from_another_stack() {
        let mut memory = vec![0; 16 << 20];
        let (low, high) = memory.split_at_mut(8 << 20);
        let mut stacks = [&mut low[..2 << 20], &mut high[..2 << 20]];
        for _ in 0..2 {
            stacks.reverse();
            let [outer, inner] = &mut stacks;
            on_fiber(outer, || {
                let lua = Lua::new();
                let outcome = lua.scope(|scope| {
                    let switch = |lua: &Lua, ()| {
                        on_fiber(inner, || assert_every_route_overflows(lua));
                        Ok(())
                    };
                    lua.load("(...)() assert(coroutine.wrap(function() return true end)())")
                        .call::<()>(scope.create_function_mut(switch)?)
                });
                outcome.unwrap();
            });
        }
    }
}
