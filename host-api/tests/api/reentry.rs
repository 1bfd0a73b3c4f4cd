//! Host code that uses the runtime from where it is least expected: a `Drop` above all.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use perilune::{
    Function, IntoLua, IntoLuaMulti, Lua, MaybeSend, MaybeSync, Result, Table, UserData, UserDataMethods, Value,
    WeakLua,
};

use crate::support::{OnDrop, everywhere, run};

/// Collects, reuses what that freed, and leaves the results of another call behind.
fn churn(lua: &WeakLua) {
    let source = "collectgarbage() for i = 1, 20 do local _ = { ('?'):rep(100) .. i } end return 1, 2, 3";
    run::<()>(&lua.upgrade(), source, ()).unwrap();
}

fn churn_on_drop(lua: &Lua) -> OnDrop<impl FnMut() + MaybeSend + MaybeSync + Unpin + use<>> {
    let lua = lua.weak();
    OnDrop(move || churn(&lua))
}

fn text(number: i64) -> String {
    format!("{number:0101}")
}

fn block_on<F: Future>(future: F, waker: &Waker) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(waker)) {
            return output;
        }
    }
}

/// Unlike an `async` block, it keeps its fields until it is dropped.
struct Request<T, G> {
    answer: Option<T>,
    waits: u32,
    _guard: G,
}

impl<T: Unpin, G: Unpin> Future for Request<T, G> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        context.waker().wake_by_ref();
        let Some(waits) = self.waits.checked_sub(1) else { return Poll::Ready(Ok(self.answer.take().unwrap())) };
        self.waits = waits;
        Poll::Pending
    }
}

fn request<T: IntoLuaMulti + Unpin + Send + 'static>(lua: &Lua, answer: fn() -> T) -> Result<Function> {
    lua.create_async_function(move |lua, waits| Request { answer: Some(answer()), waits, _guard: churn_on_drop(&lua) })
}

#[test]
fn results_outlast_the_drop_of_their_future() {
    everywhere(|lua| {
        let requests = (request(lua, || ())?, request(lua, || text(1))?, request(lua, || (text(2), vec![3]))?);
        let source = "local none, one, two = ...
            for waits = 0, 2 do
              assert(select('#', none(waits)) == 0)
              local results = table.pack(one(waits))
              assert(results.n == 1 and tonumber(results[1]) == 1)
              results = table.pack(two(waits))
              assert(results.n == 2 and tonumber(results[1]) == 2 and results[2][1] == 3)
            end";
        block_on(lua.load(source).call_async(requests), Waker::noop())
    });
}

#[test]
fn a_waker_may_use_the_runtime() {
    struct Churning(WeakLua);

    // SAFETY: the test has one thread.
    unsafe impl Send for Churning {}
    // SAFETY: as above.
    unsafe impl Sync for Churning {}

    impl Wake for Churning {
        fn wake(self: Arc<Self>) {
            churn(&self.0);
        }
    }

    everywhere(|lua| {
        let call = request(lua, || text(1))?.call_async::<String>(2);
        assert_eq!(block_on(call, &Arc::new(Churning(lua.weak())).into())?, text(1));
        Ok(())
    });
}

/// Uses the runtime as it is converted, and again as it is dropped after that.
struct Busy(i64);

impl IntoLua for Busy {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        let _guard = churn_on_drop(lua);
        churn(&lua.weak());
        text(self.0).into_lua(lua)
    }
}

#[test]
fn values_outlast_the_conversions_of_their_neighbours() {
    everywhere(|lua| {
        let give = lua.create_function(|_, ()| Ok((text(1), Busy(2), Busy(3))))?;
        assert_eq!(give.call::<(i64, i64, i64)>(())?, (1, 2, 3));
        assert_eq!(run::<(i64, i64)>(lua, "return ...", (text(1), Busy(2)))?, (1, 2));
        for table in [lua.create_table()?, run::<Table>(lua, "return setmetatable({}, {})", ())?] {
            table.set(Busy(1), Busy(2))?;
            table.push(Busy(3))?;
            table.raw_insert(1, Busy(4))?;
            assert_eq!((table.get(Busy(1))?, table.get(1)?, table.get(2)?), (2, 4, 3));
        }
        Ok(())
    });
}

#[test]
fn results_outlast_the_drop_of_a_receiver() {
    struct Once<G>(G);

    impl<G: 'static> UserData for Once<G> {
        fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
            methods.add_method_once("finish", |_, _this, ()| Ok((text(1), text(2))));
        }
    }

    everywhere(|lua| {
        assert_eq!(run::<(i64, i64)>(lua, "return (...):finish()", Once(churn_on_drop(lua)))?, (1, 2));
        Ok(())
    });
}
