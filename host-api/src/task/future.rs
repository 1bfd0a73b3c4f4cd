//! Calls as futures, for any executor.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::awaiting::{Lent, Waiting};
use super::{Budget, Task};
use crate::{Chunk, Error, FromLuaMulti, Function, IntoLuaMulti, Lua, Result, Value, WeakLua};

/// What [`Lua::set_async_slice`] sets.
#[derive(Default)]
struct DefaultSlice(Option<Budget>);

/// A call that may wait for async host functions. Dropping it cancels the call: the future that it waits for is dropped, and
/// then the pending `__close` handlers run.
#[must_use = "futures do nothing unless they are awaited"]
pub struct AsyncCallFuture<R> {
    /// It comes first, since it is dropped first.
    waiting: Option<Waiting>,
    task: Result<Task<R>>,
    slice: Option<Budget>,
}

impl<R> AsyncCallFuture<R> {
    pub(super) fn new(task: Result<Task<R>>) -> Self {
        let lua = task.as_ref().ok().and_then(|task| task.lua().ok());
        let slice = lua.and_then(|lua| lua.inspect().with(|context| context.extensions.get::<DefaultSlice>().0));
        Self { waiting: Some(Waiting { waker: Waker::noop().clone(), future: None }), task, slice }
    }

    /// Yields to the executor whenever the script has run for `budget` without waiting.
    pub fn time_slice(self, budget: Budget) -> Self {
        Self { slice: Some(budget), ..self }
    }

    /// As [`Task::time_limit`]. Waiting does not count: to limit that too, use the executor's timeout.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { task: self.task.map(|task| task.time_limit(limit)), ..self }
    }
}

impl<R: FromLuaMulti> AsyncCallFuture<R> {
    pub(crate) fn of_value(lua: &WeakLua, callee: Result<Value>, arguments: impl IntoLuaMulti) -> Self {
        Self::new(lua.enter().and_then(|session| {
            let callee = callee?;
            Task::new(&session, callee.to_raw(&session)?, arguments)
        }))
    }
}

impl<R: FromLuaMulti> Future for AsyncCallFuture<R> {
    type Output = Result<R>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<R>> {
        let Self { waiting, task, slice } = self.get_mut();
        let task = task.as_mut().map_err(|error| Error::clone(error))?;
        let lua = task.lua()?.clone();
        let session = lua.enter_to_call()?;
        waiting.iter_mut().for_each(|waiting| waiting.waker.clone_from(context.waker()));
        let lent = Lent::new(&session, waiting);
        let outcome = task.run(&session, *slice, true);
        drop(lent);
        let polled = outcome?;
        if polled.is_pending() && waiting.as_ref().is_some_and(|waiting| waiting.future.is_none()) {
            context.waker().wake_by_ref();
        }
        polled.map(Ok)
    }
}

impl<R> fmt::Debug for AsyncCallFuture<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("AsyncCallFuture").field(&self.task).finish()
    }
}

impl Lua {
    /// Gives every async call from now on this [`AsyncCallFuture::time_slice`]. At first there is none, so other calls run only
    /// while a script waits.
    pub fn set_async_slice(&self, budget: Option<Budget>) {
        self.0.inspect().with(|context| context.extensions.get::<DefaultSlice>().0 = budget);
    }
}

impl Function {
    /// [`Function::call`] that may wait for async host functions. With the `send` feature, the future is `Send`.
    ///
    /// ```
    /// # #[cfg(feature = "send")]
    /// # tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap().block_on(async {
    /// let lua = perilune::Lua::new();
    /// let pause = lua.create_async_function(|_, ()| async { Ok(tokio::task::yield_now().await) })?;
    /// let square = lua.load("local pause, number = ... pause() return number * number").into_function()?;
    /// let calls: Vec<_> = (0..100).map(|number| tokio::spawn(square.call_async::<i64>((&pause, number)))).collect();
    /// for (number, call) in (0..).zip(calls) {
    ///     assert_eq!(call.await.unwrap()?, number * number);
    /// }
    /// # perilune::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn call_async<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> AsyncCallFuture<R> {
        AsyncCallFuture::new(self.start(arguments))
    }
}

impl Chunk<'_> {
    /// [`Chunk::exec`] that may wait for async host functions.
    pub fn exec_async(self) -> AsyncCallFuture<()> {
        self.call_async(())
    }

    /// [`Chunk::call`] that may wait for async host functions.
    pub fn call_async<R: FromLuaMulti>(self, arguments: impl IntoLuaMulti) -> AsyncCallFuture<R> {
        AsyncCallFuture::new(self.into_function().and_then(|function| function.start(arguments)))
    }

    /// [`Chunk::eval`] that may wait for async host functions.
    pub fn eval_async<R: FromLuaMulti>(self) -> AsyncCallFuture<R> {
        AsyncCallFuture::new(self.into_evaluator().and_then(|function| function.start(())))
    }
}
