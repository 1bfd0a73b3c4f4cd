//! Async calls, polled by hand.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_core::Stream;
use perilune::{
    Budget, Error, Function, HookTriggers, LightUserData, Lua, MultiValue, ObjectLike, Thread, UserData,
    UserDataMethods, UserDataRegistry, VmState,
};

use crate::{define_guards, in_every_mode, log, use_counting_clock};

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// The output, and how often the future was pending. Each time, it must have asked to be polled again.
fn block_on<F: Future>(future: F) -> (F::Output, usize) {
    let (wakes, mut future) = (Arc::new(Wakes::default()), pin!(future));
    let waker = Waker::from(wakes.clone());
    let poll = |waits| match future.as_mut().poll(&mut Context::from_waker(&waker)) {
        Poll::Ready(output) => Some((output, waits)),
        Poll::Pending => {
            assert!(wakes.0.swap(0, Ordering::Relaxed) > 0, "nothing would wake the call");
            None
        }
    };
    (0..).find_map(poll).unwrap()
}

fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

async fn pause() {
    let mut has_paused = false;
    let poll = |context: &mut Context| {
        if std::mem::replace(&mut has_paused, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    };
    std::future::poll_fn(poll).await;
}

/// Each of these pauses once: `echo` gives its arguments, `fail` throws its own, and `nest` makes an async call.
fn with_async_functions(test: impl Fn(&Lua)) {
    in_every_mode(|lua| {
        let echo = lua.create_async_function(|_, values: MultiValue| async {
            pause().await;
            Ok(values)
        });
        let fail = lua.create_async_function(|_, message: String| async {
            pause().await;
            Err::<(), _>(Error::runtime(message))
        });
        let nest = lua.create_async_function(|_, body: Function| body.call_async::<MultiValue>(()));
        let host = lua.create_function(|_, body: Function| body.call::<MultiValue>(()));
        for (name, function) in [("echo", echo), ("fail", fail), ("nest", nest), ("host", host)] {
            lua.globals().set(name, function.unwrap()).unwrap();
        }
        define_guards(lua);
        test(lua);
    });
}

#[test]
fn an_await_passes_through_everything_that_calls_script_code() {
    let places = [
        "select('#', echo(1, nil, nil)) == 3",
        "select(2, pcall(echo, true))",
        "select(2, xpcall(error, echo, true))",
        "select(2, coroutine.resume(coroutine.create(echo), true))",
        "coroutine.wrap(function() coroutine.yield(coroutine.wrap(echo)(true)) end)()",
        "setmetatable({}, { __index = function(_, key) return echo(key) end }).key == 'key'",
        "setmetatable({}, { __lt = echo }) < {}",
        "1 .. setmetatable({}, { __concat = echo }) == 1",
        "tostring(setmetatable({}, { __tostring = function() return echo('text') end })) == 'text'",
        "(function() for value in echo, true do return value end end)()",
        "(function() local _ <close> = setmetatable({}, { __close = echo }) return true end)()",
        "(function() package.loaded.slow, package.preload.slow = nil, echo return require('slow') == 'slow' end)()",
        "(function(list) table.sort(list, function(a, b) return echo(a < b) end) return list[1] == 1 end)({ 3, 1, 2 })",
        "('abc'):gsub('%a', function(letter) return echo(letter:upper()) end) == 'ABC'",
        "load(coroutine.wrap(function() coroutine.yield(echo('return ')) coroutine.yield(echo('true')) end))()",
        "nest(function() return nest(function() return echo(true) end) end)",
    ];
    with_async_functions(|lua| {
        for place in places {
            let source = format!("for _ = 1, 300 do assert({place}) end");
            let (outcome, waits) = block_on(lua.load(source).exec_async());
            assert!(outcome.is_ok() && waits >= 300, "{place}: {outcome:?} after {waits} waits");
        }
    });
}

#[test]
fn a_suspended_call_survives_every_collection() {
    with_async_functions(|lua| {
        lua.gc_set_stress(true);
        let source = "local kept = { 'kept' }
            local text = coroutine.wrap(function() return (('ab'):gsub('.', function(c) return echo({ c .. c })[1] end)) end)()
            return kept[1] .. text";
        let mut call = lua.load(source).eval_async::<String>().time_slice(Budget::Steps(0));
        let outcome = std::iter::repeat_with(|| (lua.gc_collect(), poll_once(&mut call)).1).find(Poll::is_ready);
        assert!(matches!(outcome, Some(Poll::Ready(Ok(text))) if text == "keptaabb"));
    });
}

#[test]
fn interleaved_calls_see_only_their_own_errors() {
    with_async_functions(|lua| {
        let source = "local name = ...
            local is_ok, outer = pcall(function()
              local _, inner = pcall(fail, 'inner ' .. name)
              assert(inner.message == 'inner ' .. name)
              fail('outer ' .. name)
            end)
            assert(not is_ok) fail(outer.message)";
        let body = lua.load(source).into_function().unwrap();
        let mut calls: Vec<_> = (0..50).map(|name| body.call_async::<()>(name)).collect();
        (0..3).for_each(|_| calls.iter_mut().for_each(|call| assert!(poll_once(call).is_pending())));
        for (name, call) in calls.into_iter().enumerate() {
            assert_eq!(block_on(call).0.unwrap_err().message(), format!("outer {name}"));
        }
    });
}

#[test]
fn an_await_under_a_synchronous_call_is_an_error() {
    with_async_functions(|lua| {
        let mut sliced = lua.load("echo()").into_function().unwrap().start::<()>(()).unwrap();
        let outcomes = [
            lua.load("echo()").exec(),
            block_on(lua.load("host(echo)").exec_async()).0,
            sliced.resume(Budget::Steps(99)).map(drop),
        ];
        for outcome in outcomes {
            assert!(outcome.unwrap_err().message().starts_with("attempt to await"));
        }
    });
}

#[test]
fn dropping_a_call_drops_its_future_and_then_closes_its_variables() {
    with_async_functions(|lua| {
        let token = Arc::new(());
        let (lent, watched) = (Arc::downgrade(&token), Arc::downgrade(&token));
        let hold = lua.create_async_function(move |_, ()| {
            let token = lent.upgrade();
            async move { Ok((std::future::pending::<()>().await, token).1.is_some()) }
        });
        let holders = lua.create_function(move |_, ()| Ok(watched.strong_count() - 1));
        let source = "local hold, holders = ...
            local _ <close> = setmetatable({}, { __close = function() log[#log + 1] = holders() .. ' holders' end })
            nest(coroutine.wrap(function() local _ <close> = guard('inner') hold() end))";
        let mut call = lua.load(source).call_async::<()>((hold.unwrap(), holders.unwrap()));
        assert!(poll_once(&mut call).is_pending());
        assert_eq!(Arc::strong_count(&token), 2);
        drop(call);
        assert_eq!(log(lua), "inner: cancelled, 0 holders");
    });
}

#[test]
fn cancelled_calls_leave_nothing_behind() {
    with_async_functions(|lua| {
        let body = lua.load("local kept = ('x'):rep(1000) coroutine.wrap(echo)(kept)").into_function().unwrap();
        let sizes = [100, 5000].map(|count| {
            (0..count).for_each(|_| assert!(poll_once(&mut body.call_async::<()>(())).is_pending()));
            lua.gc_collect().unwrap();
            lua.used_memory()
        });
        assert!(sizes[1] < sizes[0] + 50_000, "{sizes:?}");
    });
}

#[test]
fn a_busy_script_gives_the_executor_turns_until_its_time_is_up() {
    with_async_functions(|lua| {
        use_counting_clock(lua);
        lua.set_async_slice(Some(Budget::Steps(500)));
        for source in ["while true do end", "while true do pcall(nest, function() while true do end end) end"] {
            let (outcome, waits) = block_on(lua.load(source).exec_async().time_limit(Duration::from_millis(300)));
            assert!(matches!(outcome, Err(Error::TimedOut)) && waits > 10, "{outcome:?} after {waits} waits");
        }
    });
}

#[test]
fn endless_recursion_through_async_calls_is_an_error() {
    with_async_functions(|lua| {
        let (outcome, _) = block_on(lua.load("local function again() echo() nest(again) end again()").exec_async());
        assert!(outcome.unwrap_err().message().contains("stack overflow"));
    });
}

#[test]
fn a_panic_in_a_future_resumes_in_the_poll() {
    with_async_functions(|lua| {
        let explode = lua.create_async_function(|_, ()| async {
            pause().await;
            Ok::<(), _>(()).map(|()| -> () { std::panic::resume_unwind(Box::new("exploded")) })
        });
        let call = lua.load("local _ <close> = guard('task') pcall(...)").call_async::<()>(explode.unwrap());
        let payload = catch_unwind(AssertUnwindSafe(|| block_on(call))).unwrap_err();
        assert_eq!((payload.downcast_ref(), log(lua).as_str()), (Some(&"exploded"), "task: a host function panicked"));
    });
}

#[test]
fn a_coroutine_is_a_stream_of_its_yields_and_a_future_of_its_results() {
    with_async_functions(|lua| {
        let body: Function =
            lua.load("function(n) coroutine.yield(echo(n)) coroutine.yield(n + 1) return echo(9) end").eval().unwrap();
        let start = || lua.create_thread(body.clone()).unwrap().into_async::<i64>(5).unwrap();
        assert_eq!(block_on(start()).0.unwrap(), 9);
        let mut stream = pin!(start());
        let next = || block_on(std::future::poll_fn(|context| stream.as_mut().poll_next(context))).0;
        assert_eq!(std::iter::from_fn(next).map(Result::unwrap).collect::<Vec<_>>(), [5, 6, 9]);
    });
}

#[derive(UserData)]
struct Account {
    balance: i64,
}

#[perilune::userdata_impl]
impl Account {
    async fn deposit(&mut self, amount: i64) -> perilune::Result<()> {
        pause().await;
        self.balance += amount;
        Ok(())
    }

    async fn describe(&self, lua: &Lua, unit: &str) -> perilune::Result<perilune::LuaString> {
        pause().await;
        lua.create_string(format!("{} {unit}", self.balance))
    }

    #[lua(meta, infallible)]
    async fn __len(&self) -> i64 {
        pause().await;
        self.balance
    }

    #[lua(infallible)]
    async fn close(self, _lua: Lua) -> i64 {
        pause().await;
        self.balance
    }
}

#[test]
fn async_methods_borrow_their_value_until_they_end_or_are_cancelled() {
    in_every_mode(|lua| {
        let account = lua.create_userdata(Account { balance: 0 }).unwrap();
        let mut deposit = account.call_async_method::<()>("deposit", 100);
        assert!(poll_once(&mut deposit).is_pending());
        assert!(matches!(account.borrow::<Account>(), Err(Error::UserDataBorrowError)));
        drop(deposit);
        let source = "local account = ... account:deposit(7) return account:describe('ore'), #account, account:close()";
        let (outcome, waits) = block_on(lua.load(source).call_async::<(String, i64, i64)>(account));
        assert_eq!((outcome.unwrap(), waits), (("7 ore".into(), 7, 7), 4));
    });
}

#[test]
fn a_plain_async_closure_converts_to_a_function() {
    let lua = Lua::new();
    let parse = Function::wrap_async(|text: String| async move { (pause().await, text.parse::<i64>()).1 });
    let call = lua.load("local parse = ... return parse('42'), (pcall(parse, 'x'))").call_async::<(i64, bool)>(parse);
    assert_eq!(block_on(call).0.unwrap(), (42, false));
}

#[test]
fn a_yield_outside_a_coroutine_gives_the_executor_a_turn() {
    with_async_functions(|lua| {
        let source =
            "local count = 0 for i = 1, 3000 do count = count + 1 + select('#', coroutine.yield(i)) end return count";
        let (count, waits) = block_on(lua.load(source).eval_async::<usize>());
        assert_eq!((count.unwrap(), waits), (3000, 3000));
        assert!(block_on(lua.load("host(coroutine.yield)").exec_async()).0.is_err());
        let mut sliced = lua.load("coroutine.yield()").into_function().unwrap().start::<()>(()).unwrap();
        assert!(sliced.resume(Budget::Steps(99)).is_err());
    });
}

#[test]
fn a_coroutine_that_waits_outside_an_async_call_yields_that_it_is_pending() {
    with_async_functions(|lua| {
        let thread = lua.create_thread(lua.load("return echo({ 40 })[1] + echo(2)").into_function().unwrap()).unwrap();
        assert_eq!(thread.resume::<LightUserData>(()).unwrap(), Lua::poll_pending());
        lua.gc_collect().unwrap();
        assert_eq!(block_on(thread.into_async::<i64>(()).unwrap()).0.unwrap(), 42);
    });
}

#[test]
fn a_future_yields_from_its_coroutine_or_else_to_the_executor() {
    with_async_functions(|lua| {
        let ask = lua.create_async_function(|lua, question: i64| async move {
            pause().await;
            let answer: Option<i64> = lua.yield_with(question).await?;
            pause().await;
            Ok(answer.unwrap_or(-1))
        });
        let source = "local ask = ... local next = coroutine.wrap(ask) return next(1), next(2), ask(3)";
        let (answers, _) = block_on(lua.load(source).call_async::<(i64, i64, i64)>(ask.unwrap()));
        assert_eq!(answers.unwrap(), (1, 2, -1));
        assert!(block_on(lua.yield_with::<()>(())).0.is_err());
    });
}

#[test]
fn an_async_index_stands_beside_methods() {
    with_async_functions(|lua| {
        let register = |registry: &mut UserDataRegistry<u8>| {
            registry.add_method("get", |_, byte, ()| Ok(*byte));
            registry.add_async_meta_method("__index", |_, byte, key: u8| async move {
                pause().await;
                Ok(*byte * key)
            });
        };
        lua.register_userdata_type(register).unwrap();
        let call = lua
            .load("local it = ... return it[20] + it:get()")
            .call_async::<u8>(lua.create_any_userdata(2_u8).unwrap());
        assert_eq!(block_on(call).0.unwrap(), 42);
    });
}

#[test]
fn a_global_hook_reaches_an_async_call_and_can_give_the_executor_a_turn() {
    with_async_functions(|lua| {
        lua.set_global_hook(HookTriggers::new().every_nth_instruction(1000), |_, _| Ok(VmState::Yield)).unwrap();
        let (sum, waits) =
            block_on(lua.load("local sum = 0 for i = 1, 1e5 do sum = sum + i end return sum").eval_async::<i64>());
        assert_eq!(sum.unwrap(), 5_000_050_000);
        assert!((100..=300).contains(&waits), "{waits}");
    });
}

#[test]
fn a_coroutine_that_fails_as_a_future_tells_where_and_keeps_its_variables_open() {
    with_async_functions(|lua| {
        let source =
            "local _ <close> = setmetatable({}, { __close = function() closed = true end })\n echo() error({})";
        let body = lua.load(source).into_function().unwrap();
        let thread = lua.create_thread(body.clone()).unwrap();
        let error = block_on(thread.clone().into_async::<()>(()).unwrap()).0.unwrap_err();
        assert_eq!(error.traceback().unwrap().frames().find_map(|frame| frame.line()), Some(2));
        assert!(!lua.globals().get::<bool>("closed").unwrap());
        thread.reset(body).unwrap();
        assert!(lua.globals().get::<bool>("closed").unwrap());
    });
}

#[test]
fn an_async_call_is_no_coroutine_to_the_host() {
    with_async_functions(|lua| {
        let current = lua.create_function(|lua, ()| Ok(lua.current_thread())).unwrap();
        assert_eq!(
            block_on(lua.load("return nest(...)").call_async::<Thread>(current)).0.unwrap(),
            lua.current_thread()
        );
    });
}
