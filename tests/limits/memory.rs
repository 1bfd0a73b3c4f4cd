//! The memory limit.

use perilune::{Error, Lua};

use crate::in_every_mode;

const LIMIT: usize = 4 << 20;

fn limited(test: impl Fn(&Lua)) {
    in_every_mode(|lua| {
        assert_eq!(lua.set_memory_limit(LIMIT).unwrap(), 0);
        test(lua);
    });
}

#[test]
fn whatever_a_script_holds_counts() {
    let hoards = [
        "{}",
        "tostring(index)",
        "function() return index end",
        "coroutine.create(print)",
        "{ ['key' .. index] = true }",
        "setmetatable({}, { __gc = true })",
        "('x'):rep(100000)",
        "load('return ' .. index)",
        "load('return function() end --' .. ('x'):rep(100000))()",
        "load('return', ('x'):rep(100000))",
        "string.gmatch('', '')",
    ];
    limited(|lua| {
        for hoard in hoards {
            let source = format!("local list for index = 1, 1e9 do list = {{ list, {hoard} }} count = index end");
            let outcome = lua.load(source).exec();
            assert!(matches!(outcome, Err(Error::MemoryError(_))), "{hoard}: {outcome:?}");
            let least = if hoard.contains("100000") { 100_000 } else { 64 };
            assert!(lua.globals().get::<usize>("count").unwrap() * least <= LIMIT, "{hoard}");
            // Objects with a finalizer take two collections to go.
            (0..2).for_each(|_| lua.gc_collect().unwrap());
        }
    });
}

#[test]
fn one_large_request_is_refused_and_can_be_caught() {
    let requests = [
        "('x'):rep(1 << 30)",
        "table.concat(setmetatable({}, { __index = function() return 'some text' end }), '', 1, 1e9)",
        "('x'):rep(10000):gsub('.', ('y'):rep(10000))",
        "string.pack('c1000000000', '')",
        "table.unpack({}, 1, 900000)",
        "load('return {' .. ('{},'):rep(200000) .. '}')",
        "load(function() return 'x = 1 ' end)",
        "(function() local function again() return 1 + again() end again() end)()",
    ];
    limited(|lua| {
        for request in requests {
            let message: String =
                lua.load(format!("select(2, pcall(function() return {request} end))")).eval().unwrap();
            assert_eq!(message, "not enough memory", "{request}");
            assert_eq!(lua.load("#('x'):rep(1 << 20)").eval::<i64>().unwrap(), 1 << 20, "after {request}");
        }
        assert!(matches!(lua.load("x = {} ".repeat(200_000)).exec(), Err(Error::MemoryError(_))));
    });
}

#[cfg(unix)]
#[test]
fn an_endless_file_is_not_read_whole() {
    limited(|lua| assert!(matches!(lua.load("dofile('/dev/zero')").exec(), Err(Error::MemoryError(_)))));
}

#[test]
fn garbage_alone_never_reaches_the_limit() {
    let source = "local function deep(depth) return depth == 0 and 0 or 1 + deep(depth - 1) end
        local long = ('x'):rep(100000)
        for round = 1, 60 do
          for index = 1, 3000 do local _ = { tostring(index * round), ('x'):rep(200) } end
          assert(coroutine.wrap(deep)(5000) == 5000)
          assert(#select(2, pcall(function() error(long) end)) > #long)
          assert(load(('x = 1 '):rep(1000)))
        end";
    limited(|lua| {
        lua.load(source).exec().unwrap();
        lua.gc_stop();
        lua.load(source).exec().unwrap();
    });
}

#[test]
fn a_script_that_keeps_catching_the_error_cannot_creep_past_the_limit() {
    let source = "local function grow() while true do list = { list } end end
        while true do pcall(pcall, pcall, grow) end";
    limited(|lua| {
        assert!(matches!(lua.load(source).exec(), Err(Error::MemoryError(_))));
        assert!(lua.used_memory() < LIMIT + (1 << 20));
        lua.load("list = nil").exec().unwrap();
        lua.load("local _ = ('x'):rep(1 << 20)").exec().unwrap();
    });
}

#[test]
fn many_calls_cannot_creep_past_the_limit_either() {
    limited(|lua| {
        let grow = lua.load("while true do list = { list } end").into_function().unwrap();
        for _ in 0..80 {
            assert!(matches!(grow.call::<()>(()), Err(Error::MemoryError(_))));
        }
        assert!(lua.used_memory() < LIMIT + (3 << 20));
        lua.globals().raw_set("list", perilune::Nil).unwrap();
    });
}

#[test]
fn the_collector_runs_while_native_code_calls_a_function_that_calls_nothing() {
    let callers = [
        "table.sort(list, function(a, b) litter() return a < b end)",
        "('x'):rep(200000):gsub('.', litter)",
        "for i = 1, 200000 // 20 do setmetatable({}, { __gc = function() for _ = 1, 20 do litter() end end }) end",
        "setmetatable({}, { __gc = function() for _ = 1, 200000 do litter() end end })",
    ];
    in_every_mode(|lua| {
        // The count of a weak table tells whether a collection has run, and reading it is no call.
        let source = "list = {} for i = 1, 20000 do list[i] = i * 7919 % 20011 end
            local weak = setmetatable({}, { __mode = 'v' })
            function litter()
              garbage = { 1, 2, 3, 4, 5, 6, 7, 8 }
              if weak[1] then calls = calls + 1 else weak[1], calls = {}, 0 end
              if calls > most then most = calls end
            end";
        lua.load(source).exec().unwrap();
        for caller in callers {
            lua.load(format!("calls, most = 0, 0 collectgarbage() do end; {caller} collectgarbage()")).exec().unwrap();
            let most: usize = lua.globals().get("most").unwrap();
            assert!((1..100_000).contains(&most), "{caller}: {most} calls with no collection");
        }
    });
}
