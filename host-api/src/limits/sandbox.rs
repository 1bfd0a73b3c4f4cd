//! The preset for scripts that are not trusted.

use std::time::Duration;

use perilune_vm::stdlib::sandbox;

use crate::{Lua, LuaOptions, Result, StdLib, Table};

const MEMORY_LIMIT: usize = 256 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(10);

impl Lua {
    /// A runtime that [`Lua::sandbox`] has confined.
    ///
    /// ```
    /// let lua = perilune::Lua::sandboxed()?;
    /// assert!(lua.load("io == nil and os.execute == nil and require == nil").eval::<bool>()?);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn sandboxed() -> Result<Lua> {
        let lua = Lua::new_with(StdLib::NONE, LuaOptions::new())?;
        lua.sandbox().map(|()| lua)
    }

    /// Takes files, processes, environment variables, modules and `debug` out of the globals, and limits the runtime to
    /// 256 MiB and each call to 10 seconds. It is for a runtime that has run no untrusted script yet. Globals that the host
    /// has added stay, and the limits can be changed afterwards.
    ///
    /// Where there is no clock, it fails unless [`Lua::set_limit_clock`] has supplied one.
    pub fn sandbox(&self) -> Result<()> {
        self.set_time_limit(Some(TIME_LIMIT))?;
        let session = self.0.enter()?;
        session.check(session.with(sandbox::confine_globals))?;
        self.set_memory_limit(MEMORY_LIMIT).map(drop)
    }

    /// A table of globals for [`Chunk::set_environment`](crate::Chunk::set_environment), with its own copy of each of the
    /// sandbox's libraries and nothing else. From now on `getmetatable("")` gives `false`, so that scripts in separate
    /// environments share nothing that they can change.
    ///
    /// ```
    /// let lua = perilune::Lua::sandboxed()?;
    /// lua.load("string.upper = nil").set_environment(lua.create_environment()?).exec()?;
    /// let other = lua.load("string.upper('a') .. ('b'):upper()").set_environment(lua.create_environment()?);
    /// assert_eq!(other.eval::<String>()?, "AB");
    /// # perilune::Result::Ok(())
    /// ```
    pub fn create_environment(&self) -> Result<Table> {
        let (session, environment) = (self.0.enter()?, self.create_table()?);
        session
            .check(session.with(|context| sandbox::fill_environment(context, environment.object())))
            .map(|()| environment)
    }
}
