//! Plain Rust functions as Lua functions, for where there is no `Lua` at hand.

use crate::convert::Deferred;
use crate::{ExternalError, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, MaybeSend, Value};

/// A closure whose parameters, as the tuple `A`, convert from Lua.
pub trait LuaNativeFn<A: FromLuaMulti> {
    /// What it returns.
    type Output;

    /// Calls it.
    fn call(&self, arguments: A) -> Self::Output;
}

/// A [`LuaNativeFn`] that changes its state.
pub trait LuaNativeFnMut<A: FromLuaMulti> {
    /// What it returns.
    type Output;

    /// Calls it.
    fn call(&mut self, arguments: A) -> Self::Output;
}

/// A [`LuaNativeFn`] that gives a future.
#[cfg(feature = "async")]
pub trait LuaNativeAsyncFn<A: FromLuaMulti> {
    /// What the future gives.
    type Output;

    /// Calls it.
    fn call(&self, arguments: A) -> impl Future<Output = Self::Output> + MaybeSend + 'static + use<Self, A>;
}

#[cfg(feature = "async")]
impl<A: FromLuaMulti, F: LuaNativeFn<A, Output: Future + MaybeSend + 'static>> LuaNativeAsyncFn<A> for F {
    type Output = <F::Output as Future>::Output;

    fn call(&self, arguments: A) -> impl Future<Output = Self::Output> + MaybeSend + 'static + use<F, A> {
        LuaNativeFn::call(self, arguments)
    }
}

macro_rules! arities {
    () => { arities!(@one); };
    ($first:ident $($rest:ident)*) => {
        arities!(@one $first $($rest)*);
        arities!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        #[allow(non_snake_case, reason = "each argument is named for its type")]
        impl<Body: Fn($($parameter),*) -> R, R, $($parameter),*> LuaNativeFn<($($parameter,)*)> for Body
        where
            ($($parameter,)*): FromLuaMulti,
        {
            type Output = R;

            fn call(&self, ($($parameter,)*): ($($parameter,)*)) -> R {
                self($($parameter),*)
            }
        }

        #[allow(non_snake_case, reason = "each argument is named for its type")]
        impl<Body: FnMut($($parameter),*) -> R, R, $($parameter),*> LuaNativeFnMut<($($parameter,)*)> for Body
        where
            ($($parameter,)*): FromLuaMulti,
        {
            type Output = R;

            fn call(&mut self, ($($parameter,)*): ($($parameter,)*)) -> R {
                self($($parameter),*)
            }
        }
    };
}

arities!(A B C D E F G H I J K L M N O P);

impl Function {
    /// A closure that converts to a function. Its `Err` is thrown.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.globals().set("parse", perilune::Function::wrap(|text: String| text.parse::<i64>()))?;
    /// assert_eq!(lua.load("parse('42')").eval::<i64>()?, 42);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn wrap<F, A, R, E>(body: F) -> impl IntoLua
    where
        F: LuaNativeFn<A, Output = Result<R, E>> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
        E: ExternalError,
    {
        let body = move |_: &Lua, arguments| body.call(arguments).map_err(E::into_lua_err);
        Deferred(move |lua: &Lua| lua.create_function(body).map(Value::Function))
    }

    /// [`Function::wrap`] for a closure that changes its state.
    pub fn wrap_mut<F, A, R, E>(mut body: F) -> impl IntoLua
    where
        F: LuaNativeFnMut<A, Output = Result<R, E>> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
        E: ExternalError,
    {
        let body = move |_: &Lua, arguments| body.call(arguments).map_err(E::into_lua_err);
        Deferred(move |lua: &Lua| lua.create_function_mut(body).map(Value::Function))
    }

    /// [`Function::wrap`] for a closure that gives a future.
    #[cfg(feature = "async")]
    pub fn wrap_async<F, A, R, E>(body: F) -> impl IntoLua
    where
        F: LuaNativeAsyncFn<A, Output = Result<R, E>> + MaybeSend + 'static,
        A: FromLuaMulti,
        R: IntoLuaMulti,
        E: ExternalError,
    {
        let body = move |_, arguments| {
            let future = body.call(arguments);
            async move { future.await.map_err(E::into_lua_err) }
        };
        Deferred(move |lua: &Lua| lua.create_async_function(body).map(Value::Function))
    }

    /// [`Function::wrap_raw`] for a closure that gives a future.
    #[cfg(feature = "async")]
    pub fn wrap_raw_async<F, A>(body: F) -> impl IntoLua
    where
        F: LuaNativeAsyncFn<A, Output: IntoLuaMulti> + MaybeSend + 'static,
        A: FromLuaMulti,
    {
        let body = move |_, arguments| {
            let future = body.call(arguments);
            async move { Ok(future.await) }
        };
        Deferred(move |lua: &Lua| lua.create_async_function(body).map(Value::Function))
    }

    /// A closure that converts to a function that never throws. An `Err` becomes the results nil and the error.
    pub fn wrap_raw<F, A>(body: F) -> impl IntoLua
    where
        F: LuaNativeFn<A, Output: IntoLuaMulti> + MaybeSend + 'static,
        A: FromLuaMulti,
    {
        let body = move |_: &Lua, arguments| Ok(body.call(arguments));
        Deferred(move |lua: &Lua| lua.create_function(body).map(Value::Function))
    }

    /// [`Function::wrap_raw`] for a closure that changes its state.
    pub fn wrap_raw_mut<F, A>(mut body: F) -> impl IntoLua
    where
        F: LuaNativeFnMut<A, Output: IntoLuaMulti> + MaybeSend + 'static,
        A: FromLuaMulti,
    {
        let body = move |_: &Lua, arguments| Ok(body.call(arguments));
        Deferred(move |lua: &Lua| lua.create_function_mut(body).map(Value::Function))
    }
}
