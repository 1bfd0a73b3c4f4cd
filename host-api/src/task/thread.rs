//! Coroutines as futures and streams.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use perilune_vm::stdlib::coroutine::wrapper_of;

use crate::state::Handle;
use crate::{AsyncCallFuture, Error, FromLuaMulti, Function, IntoLuaMulti, MultiValue, Result, Thread};

/// A coroutine that may wait for async host functions. As a stream it gives what each `yield` does, and then what it returns.
/// As a future it gives only the last, and each `yield` gives control back to the executor.
#[must_use = "futures and streams do nothing unless they are polled"]
pub struct AsyncThread<R> {
    thread: Thread,
    /// Resumes the coroutine.
    resume: Function,
    /// The resume that is under way.
    call: Option<AsyncCallFuture<MultiValue>>,
    results: PhantomData<fn() -> R>,
}

impl Thread {
    /// Resumes it with `arguments` when it is first polled, and with none after that.
    pub fn into_async<R: FromLuaMulti>(self, arguments: impl IntoLuaMulti) -> Result<AsyncThread<R>> {
        if !self.is_resumable() {
            return Err(Error::CoroutineUnresumable);
        }
        let resume = self
            .0
            .lua
            .enter()
            .map(|it| Function(Handle::new(&it, it.with(|context| wrapper_of(context, self.object())))))?;
        Ok(AsyncThread { call: Some(resume.call_async(arguments)), thread: self, resume, results: PhantomData })
    }
}

impl<R: FromLuaMulti> AsyncThread<R> {
    fn poll_resume(&mut self, context: &mut Context) -> Poll<Result<MultiValue>> {
        let values = ready!(Pin::new(self.call.get_or_insert_with(|| self.resume.call_async(()))).poll(context));
        self.call = None;
        Poll::Ready(values)
    }

    fn convert(&self, values: MultiValue) -> Result<R> {
        R::from_lua_multi(values, self.thread.0.lua.enter()?.lua())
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
