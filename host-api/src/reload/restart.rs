//! Calls that survive an error, so that an edit can mend it.

use perilune_vm::exec::Failure;
use perilune_vm::reload;

use crate::state::Handle;
use crate::{Error, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, Result, Traceback, Value};

impl Lua {
    /// Calls `function`, and gives `on_error` each error that would end the call, while the frames that failed are intact.
    ///
    /// `on_error` may wait, run scripts and reload. If it answers true, the script goes on from [`Lua::restart_point`] with its
    /// state kept. Otherwise, or if there is no such point, the error ends the call. A halt or a lack of memory always does.
    ///
    /// ```
    /// use perilune::{Lua, Module};
    ///
    /// let version = |name| format!("local sum = 0 for i = 1, 3 do sum = sum + (i < 3 and i or {name}) end return sum");
    /// let (lua, mended) = (Lua::new(), Module::compile("sum", version("i"))?);
    /// let main = Module::compile("sum", version("typo"))?.loader(&lua, None)?;
    /// let sum: i64 = lua.call_restartable(&main, (), |_error| lua.reload(&mended).is_ok())?;
    /// assert_eq!(sum, 6);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn call_restartable<R: FromLuaMulti>(
        &self,
        function: &Function,
        arguments: impl IntoLuaMulti,
        mut on_error: impl FnMut(Error) -> bool,
    ) -> Result<R> {
        let restartable = Function(Handle::new(&*self.0.enter()?, (&reload::RESTARTABLE).into()));
        self.scope(|scope| {
            let handler = scope.create_function_mut(|lua, thrown: Value| Ok(on_error(lua.held_error(thrown)?)))?;
            restartable.call((handler, function, arguments))
        })
    }

    /// The error for a value that the handler of [`Lua::call_restartable`] has been given.
    fn held_error(&self, thrown: Value) -> Result<Error> {
        let session = self.0.enter()?;
        let traceback = session.with(|context| Traceback::with_module_names(context, context.stack.thread(), 1));
        Ok(session.error_from(Failure::Error(thrown.into_raw(&session)?), traceback))
    }

    /// Inside the `on_error` of [`Lua::call_restartable`], where the script would go on now, as `chunk:line`. That is the start of
    /// a call, of an iteration or of a top-level statement, so there is none unless the error has passed reloadable code.
    pub fn restart_point(&self) -> Result<Option<String>> {
        Ok(self.0.enter()?.with(reload::restart_point))
    }
}
