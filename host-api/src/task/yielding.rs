//! Yields from inside the future of a host function.
//!
//! A future cannot yield by itself. It leaves its values in an [`Exchange`] and is pending, and the function that polls it yields.

use std::future::poll_fn;
use std::task::Poll;

use crate::state::Session;
use crate::{Error, FromLuaMulti, IntoLuaMulti, LightUserData, Lua, MultiValue, Result};

/// What passes between a future and the function that polls it.
#[derive(Default)]
pub(super) struct Exchange(Option<Box<Values>>);

#[derive(Default)]
struct Values {
    /// What the future wants to yield.
    yielded: Option<MultiValue>,
    /// What its coroutine was resumed with.
    resumed: MultiValue,
}

impl Exchange {
    pub(super) fn after_yield(resumed: MultiValue) -> Self {
        Self(Some(Box::new(Values { yielded: None, resumed })))
    }

    pub(super) fn into_yielded(self) -> Option<MultiValue> {
        self.0?.yielded
    }
}

impl Lua {
    /// What a coroutine yields while it waits for a future outside any async call. Each resume polls the future again.
    pub fn poll_pending() -> LightUserData {
        static PENDING: u8 = 0;
        LightUserData(std::ptr::from_ref(&PENDING).cast_mut().cast())
    }

    /// Yields `values` from the coroutine that is running an async function, and gives what it is resumed with. Outside a
    /// coroutine, an async call gives way to the executor, and this gives nothing.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let ask = lua.create_async_function(|lua, ()| async move { Ok(lua.yield_with::<i64>("how many?").await? * 2) })?;
    /// let thread = lua.create_thread(ask)?;
    /// assert_eq!(thread.resume::<String>(())?, "how many?");
    /// assert_eq!(thread.resume::<i64>(21)?, 42);
    /// # perilune::Result::Ok(())
    /// ```
    pub async fn yield_with<R: FromLuaMulti>(&self, values: impl IntoLuaMulti) -> Result<R> {
        let mut values = Some(values.into_lua_multi(self)?);
        let resumed = poll_fn(|_| self.0.enter_to_call()?.exchange(&mut values)).await?;
        R::from_lua_multi(resumed, self)
    }
}

impl Session {
    /// Hands `values` over if they are still there, and after that waits for the resume.
    fn exchange(&self, values: &mut Option<MultiValue>) -> Poll<Result<MultiValue>> {
        self.with(|context| {
            match context.extensions.get::<Option<Exchange>>().as_mut().map(|it| it.0.get_or_insert_default()) {
                None => Poll::Ready(Err(Error::runtime("attempt to yield from outside an async function"))),
                Some(exchange) if exchange.yielded.is_some() => Poll::Pending,
                Some(exchange) if values.is_none() => Poll::Ready(Ok(std::mem::take(&mut exchange.resumed))),
                Some(exchange) => {
                    exchange.yielded = values.take();
                    Poll::Pending
                }
            }
        })
    }
}
