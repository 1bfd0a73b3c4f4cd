//! Coroutines as futures and streams.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use perilune_vm::exec::Failure;
use perilune_vm::stdlib::coroutine::RESUME_FOR_HOST;

use super::Task;
use crate::state::Session;
use crate::thread::ThreadEvent;
use crate::{AsyncCallFuture, Error, FromLuaMulti, IntoLuaMulti, MultiValue, Result, Thread};

/// A coroutine that may wait for async host functions. As a stream it gives what each `yield` does, and then what it returns.
/// As a future it gives only the last, and each `yield` gives control back to the executor.
#[must_use = "futures and streams do nothing unless they are polled"]
pub struct AsyncThread<R> {
    thread: Thread,
    /// The resume that is under way.
    call: Option<AsyncCallFuture<MultiValue>>,
    results: PhantomData<fn() -> R>,
}

impl Thread {
    /// Resumes it with `arguments` when it is first polled, and with none after that.
    pub fn into_async<R: FromLuaMulti>(self, arguments: impl IntoLuaMulti) -> Result<AsyncThread<R>> {
        let call = self.prepare_resume(&*self.0.lua().enter()?, arguments)?;
        Ok(AsyncThread { call: Some(call), thread: self, results: PhantomData })
    }

    fn prepare_resume(&self, session: &Session, arguments: impl IntoLuaMulti) -> Result<AsyncCallFuture<MultiValue>> {
        // A conversion may resume it, so that comes first.
        let task = Task::new(session, (&RESUME_FOR_HOST).into(), (self, arguments))?;
        if self.is_resumable() { Ok(AsyncCallFuture::new(Ok(task))) } else { Err(Error::CoroutineUnresumable) }
    }
}

impl<R: FromLuaMulti> AsyncThread<R> {
    fn poll_resume(&mut self, context: &mut Context) -> Poll<Result<MultiValue>> {
        let (session, thread) = (self.thread.0.lua().enter_to_call()?, &self.thread);
        let call = match &mut self.call {
            Some(call) => call,
            call => call.insert(thread.prepare_resume(&session, ())?),
        };
        session.announce(ThreadEvent::Resume, thread)?;
        let polled = Pin::new(call).poll(context);
        if polled.is_ready() {
            self.call = None;
        }
        let polled = polled?;
        if thread.is_error() {
            let failure = Failure::Error(thread.object().error.get());
            return Poll::Ready(Err(session.error_from(failure, session.traceback_of(thread.object()))));
        }
        if !thread.is_finished() {
            session.announce(ThreadEvent::Yield, thread)?;
        }
        polled.map(Ok)
    }

    fn convert(&self, values: MultiValue) -> Result<R> {
        R::from_lua_multi(values, self.thread.0.lua().enter()?.lua())
    }
}

impl<R: FromLuaMulti> Stream for AsyncThread<R> {
    type Item = Result<R>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<R>>> {
        if self.call.is_none() && !self.thread.is_resumable() {
            return Poll::Ready(None);
        }
        self.poll_resume(context).map(|values| Some(values.and_then(|values| self.convert(values))))
    }
}

impl<R: FromLuaMulti> Future for AsyncThread<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<R>> {
        let values = ready!(self.poll_resume(context))?;
        if self.thread.is_resumable() {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(self.convert(values))
    }
}

impl<R> fmt::Debug for AsyncThread<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("AsyncThread").field(&self.thread).finish()
    }
}
