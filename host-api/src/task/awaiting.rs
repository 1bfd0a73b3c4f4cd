//! Host functions that wait for a future.
//!
//! The future is polled in its function's own frame, so it is under the call's limits, and one that is ready costs no
//! suspension. While it is pending, the call's own future owns it: the runtime holds none, and so no `Lua` that it captured.
//!
//! Only a function that yields keeps its future in its frame: for `yield_with`, or in a coroutine that no async call runs.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use perilune_vm::native::{Call, NativeResult};

use super::yielding::Exchange;
use crate::boundary::{Outcome, Results, run_host_code};
use crate::convert::{Role, arguments};
use crate::state::{Guarded, Handle, Session};
use crate::types::operations::YIELD;
use crate::{FromLuaMulti, Function, IntoLuaMulti, Lua, MaybeSend, MultiValue, Result};

const CANNOT_WAIT: &str = "attempt to await outside an async call, or across a call that cannot pause";

/// The future of a host function, whatever it gives.
pub(super) trait Awaited: MaybeSend {
    /// Gives its results, if it is ready.
    fn poll_results(self: Pin<&mut Self>, session: &Session, waker: &Waker) -> Poll<Outcome>;
}

impl<R: IntoLuaMulti, F: Future<Output = Result<R>> + MaybeSend> Awaited for F {
    fn poll_results(self: Pin<&mut Self>, session: &Session, waker: &Waker) -> Poll<Outcome> {
        self.poll(&mut Context::from_waker(waker)).map(|results| results?.into_results(session))
    }
}

/// What an async call shares with the host functions in it.
pub(super) struct Waiting {
    pub(super) waker: Waker,
    pub(super) future: Option<Pin<Box<dyn Awaited>>>,
}

/// That of the task that is running, unless it runs in time slices alone.
fn current(context: &mut perilune_vm::Context) -> &mut Option<Waiting> {
    context.extensions.get()
}

/// Makes a state, such as a call's [`Waiting`], the runtime's current one of its type until this is dropped.
pub(super) struct Lent<'a, T: 'static> {
    session: &'a Session,
    /// Holds the outer one meanwhile.
    place: &'a mut Option<T>,
}

impl<'a, T> Lent<'a, T> {
    #[inline(always)]
    pub(super) fn new(session: &'a Session, place: &'a mut Option<T>) -> Self {
        session.with(|context| std::mem::swap(context.extensions.get(), place));
        Self { session, place }
    }
}

impl<T> Drop for Lent<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.session.with(|context| std::mem::swap(context.extensions.get(), self.place));
    }
}

type Boxed = Pin<Box<dyn Awaited>>;

/// Starts a future from the arguments in the top frame.
type Start = Box<dyn Fn(&Session) -> Result<Boxed>>;

/// The data of the first value in the frame of a function that has yielded.
type Parked = Cell<Option<Boxed>>;

/// What a function does after it has polled its future.
enum Next {
    Return(Results),
    /// The call has the future.
    Suspend,
    /// The frame holds the future, and then the call that yields.
    Yield,
}

fn start(call: &mut Call) -> NativeResult {
    wait(call, |session, start| poll(session, start(session)?, Exchange::default()))
}

fn after_suspension(call: &mut Call) -> NativeResult {
    wait(call, |session, _| {
        let future = session.with(|context| current(context).as_mut()?.future.take());
        poll(session, future.expect("a suspended call keeps the future that it waits for"), Exchange::default())
    })
}

fn after_yield(call: &mut Call) -> NativeResult {
    wait(call, |session, _| {
        let future = session.arg(1).as_userdata().and_then(|parked| parked.data::<Guarded<Parked>>()?.data().take());
        let resumed = MultiValue::from_frame(session, 1, Role::Results)?;
        poll(session, future.expect("a function that has yielded keeps its future"), Exchange::after_yield(resumed))
    })
}

#[inline(always)]
fn wait(call: &mut Call, step: impl FnOnce(&Session, &Start) -> Result<Next>) -> NativeResult {
    let closure = call.closure();
    let function = closure.data::<Guarded<Start>>().expect("an async function holds its start");
    let session = function.session();
    match run_host_code(call, session, || step(session, function.data()))? {
        Next::Return(results) => results.hand_over(call),
        Next::Suspend => Err(call.then_yieldable(after_suspension).suspend()),
        Next::Yield => call.then_yieldable(after_yield).call_at(1).and_then(|()| after_yield(call)),
    }
}

#[inline(always)]
fn poll(session: &Session, mut future: Boxed, exchange: Exchange) -> Result<Next> {
    let waker = session.with(|context| current(context).as_ref().map(|waiting| waiting.waker.clone()));
    let mut exchange = Some(exchange);
    let lent = Lent::new(session, &mut exchange);
    let polled = future.as_mut().poll_results(session, waker.as_ref().unwrap_or(Waker::noop()));
    drop(lent);
    if let Poll::Ready(outcome) = polled {
        return outcome.map(Next::Return);
    }
    session.check_halt()?;
    let (can_suspend, can_yield) =
        session.with(|context| (context.limits.can_suspend(), context.stack.is_yieldable(context.stack.thread())));
    match (exchange.and_then(Exchange::into_yielded), waker.filter(|_| can_suspend)) {
        (Some(values), _) if can_yield => park(session, future, values),
        (yielded, Some(waker)) => {
            yielded.inspect(|_| waker.wake_by_ref());
            // A future is host data, so one that is replaced is dropped once the context is no longer borrowed.
            let _replaced =
                session.with(|context| current(context).as_mut().map(|waiting| waiting.future.replace(future)));
            Ok(Next::Suspend)
        }
        _ if can_yield => park(session, future, Lua::poll_pending()),
        _ => session.check(Err(session.with(|context| context.throw_message(CANNOT_WAIT)))),
    }
}

/// Puts the future in the frame, and prepares a yield of `values`.
fn park(session: &Session, future: Boxed, values: impl IntoLuaMulti) -> Result<Next> {
    let parked = Box::new(Guarded::new(session, Parked::new(Some(future))));
    session.with(|context| {
        let parked = context.objects.new_userdata(parked, 0);
        context.stack.truncate(0);
        context.push(parked);
        context.push_callee((&YIELD).into());
    });
    values.push_all(session).map(|()| Next::Yield)
}

impl Session {
    /// A function that waits for the future that `body` makes of its arguments.
    pub(crate) fn new_async_function<R: IntoLuaMulti, F: Future<Output = Result<R>> + MaybeSend + 'static>(
        &self,
        body: impl Fn(&Session) -> Result<F> + 'static,
    ) -> Function {
        let body: Start = Box::new(move |session| Ok(Box::pin(body(session)?)));
        let body = Box::new(Guarded::new(self, body));
        let function = self.with(|context| context.objects.new_native(start, &[], Some(body)));
        Function(Handle::new(self, function.into()))
    }
}

impl Lua {
    /// A function that scripts call like any other, and that waits for the future which `body` gives. The script sees nothing
    /// of the wait, which needs [`Function::call_async`] or the like further out. Without that, a coroutine yields
    /// [`Lua::poll_pending`].
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let lua = perilune::Lua::new();
    /// let double = lua.create_async_function(|_, number: i64| async move {
    ///     tokio::task::yield_now().await;
    ///     Ok(number * 2)
    /// })?;
    /// lua.globals().set("double", double)?;
    /// let doubled: String = lua.load("(('1 2 3'):gsub('%d', double))").eval_async().await?;
    /// assert_eq!(doubled, "2 4 6");
    /// # perilune::Result::Ok(())
    /// # }).unwrap();
    /// ```
    pub fn create_async_function<F, A, FR, R>(&self, body: F) -> Result<Function>
    where
        F: Fn(Lua, A) -> FR + MaybeSend + 'static,
        A: FromLuaMulti,
        FR: Future<Output = Result<R>> + MaybeSend + 'static,
        R: IntoLuaMulti,
    {
        let body = move |session: &Session| Ok(body(session.lua().clone(), arguments(session, 0, None)?));
        Ok(self.0.enter()?.new_async_function(body).with_signature::<A, R>())
    }
}
