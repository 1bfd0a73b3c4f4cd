//! Host functions that wait for a future.
//!
//! The future is polled in its function's own frame, so it is under the call's limits, and one that is ready costs no
//! suspension. While it is pending, the call's own future owns it: the runtime holds none, and so no `Lua` that it captured.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use perilune_vm::native::{Call, NativeResult};

use crate::boundary::{Outcome, run_host_code};
use crate::convert::arguments;
use crate::state::{Guarded, Handle, Session};
use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, MaybeSend, Result};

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

/// Makes a call's [`Waiting`] the current one, until this is dropped.
pub(super) struct Lent<'a> {
    session: &'a Session,
    /// Holds the outer call's meanwhile.
    place: &'a mut Option<Waiting>,
}

impl<'a> Lent<'a> {
    pub(super) fn new(session: &'a Session, place: &'a mut Option<Waiting>) -> Self {
        session.with(|context| std::mem::swap(current(context), place));
        Self { session, place }
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        self.session.with(|context| std::mem::swap(current(context), self.place));
    }
}

/// Starts a future from the arguments in the top frame.
type Start = Box<dyn Fn(&Session) -> Result<Pin<Box<dyn Awaited>>>>;

fn start(call: &mut Call) -> NativeResult {
    wait(call, |session, start| start(session))
}

fn carry_on(call: &mut Call) -> NativeResult {
    wait(call, |session, _| {
        let future = session.with(|context| current(context).as_mut()?.future.take());
        Ok(future.expect("a suspended call keeps the future that it waits for"))
    })
}

fn wait(call: &mut Call, future: impl FnOnce(&Session, &Start) -> Result<Pin<Box<dyn Awaited>>>) -> NativeResult {
    let closure = call.closure();
    let function = closure.data::<Guarded<Start>>().expect("an async function holds its start");
    let session = function.session();
    match run_host_code(call, session, || poll(session, future(session, function.data())?).transpose())? {
        Some(results) => results.hand_over(call),
        None => Err(call.then_yieldable(carry_on).suspend()),
    }
}

/// Gives `None` if the call must wait, and has been given the future.
fn poll(session: &Session, mut future: Pin<Box<dyn Awaited>>) -> Option<Outcome> {
    let waker = session.with(|context| {
        let can_suspend = context.limits.can_suspend();
        current(context).as_ref().filter(|_| can_suspend).map(|waiting| waiting.waker.clone())
    });
    if let Poll::Ready(outcome) = future.as_mut().poll_results(session, waker.as_ref().unwrap_or(Waker::noop())) {
        return Some(outcome);
    }
    // A future is host data, so whichever is left over is dropped once the context is no longer borrowed.
    let stored = session.with(|context| {
        let can_wait = waker.is_some() && context.limits.halt().is_none();
        match current(context).as_mut().filter(|_| can_wait) {
            Some(waiting) => Ok(waiting.future.replace(future)),
            None => Err(future),
        }
    });
    stored.is_err().then(|| Err(Error::runtime(CANNOT_WAIT)))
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
    /// of the wait, which needs [`Function::call_async`] or the like further out.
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
        Ok(self.0.enter()?.new_async_function(body))
    }
}
