//! One version of a module, and what a runtime does with one.

use std::fmt;
use std::sync::Arc;

use perilune_vm::exec::Failure;
use perilune_vm::reload::{self, ReloadError, Version};

use super::ReloadReport;
use crate::features::DEFAULT_VERSION;
use crate::state::{Handle, Raw};
use crate::{AsChunk, Error, FromLua, Function, IntoLua, Lua, LuaVersion, Result, Table, Traceback, Value};

/// A compiled version of a reloadable module. It is immutable and belongs to no runtime, and clones share it.
#[derive(Clone)]
pub struct Module {
    name: Arc<str>,
    pub(super) version: Arc<Version>,
}

impl Module {
    /// Compiles the module `name` from text, bytes or the path of a file. It runs nothing.
    ///
    /// ```
    /// let error = perilune::Module::compile("greeting", "return 'hello").unwrap_err();
    /// assert!(error.to_string().contains("greeting:1: unfinished string"));
    /// ```
    pub fn compile(name: &str, source: impl AsChunk) -> Result<Self> {
        Self::compile_for(DEFAULT_VERSION, name, source)
    }

    /// [`Module::compile`] for runtimes whose [options](crate::LuaOptions::version) name a version of Lua.
    pub fn compile_for(lua: LuaVersion, name: &str, source: impl AsChunk) -> Result<Self> {
        Self::compile_chunk(lua, name, &source.source()?, &source.name().unwrap_or_else(|| format!("={name}")))
    }

    pub(super) fn compile_chunk(lua: LuaVersion, name: &str, text: &[u8], chunk_name: &str) -> Result<Self> {
        let version = Version::compile(name.as_bytes(), text, chunk_name.as_bytes(), lua)
            .map_err(|error| Error::SyntaxError { message: error.to_string(), incomplete_input: error.incomplete })?;
        Ok(Self { name: name.into(), version: Arc::new(version) })
    }

    /// Its name, as `require` takes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The version of Lua that it was compiled as. Only a runtime of that version takes it.
    pub fn lua_version(&self) -> LuaVersion {
        self.version.source().version
    }

    fn version_for(&self, lua: &Lua) -> Result<Arc<Version>> {
        let (name, own, wanted) = (self.name(), self.lua_version(), lua.version());
        if own != wanted {
            return Err(Error::runtime(format!("module '{name}' was compiled as {own}, and this runtime is {wanted}")));
        }
        Ok(self.version.clone())
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &[u8] {
        &self.version.source().bytes
    }

    /// A function that runs the module's main chunk with its own arguments, and with `environment` for its globals. Reloads
    /// apply to its latest run. [`Lua::boot`] is the usual way.
    pub fn loader(&self, lua: &Lua, environment: Option<Table>) -> Result<Function> {
        let (session, version) = (lua.0.enter()?, self.version_for(lua)?);
        let environment = environment
            .map_or(Ok(session.with(|context| context.objects.globals()).into()), |it| it.into_raw(&session))?;
        Ok(Function(Handle::new(&session, session.with(|context| reload::loader(context, version, environment)))))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Module").field(&self.name).finish()
    }
}

impl Lua {
    /// Runs a module from the start, as `require` would, and gives its export. Scripts can then require it.
    pub fn boot(&self, module: &Module) -> Result<Value> {
        let returned: Value = module.loader(self, None)?.call(module.name())?;
        let export = if returned.is_nil() { self.module_export(module.name())? } else { returned };
        self.register_module(module.name(), if export.is_nil() { Value::Boolean(true) } else { export.clone() })?;
        Ok(export)
    }

    /// What the reloadable module `name` has returned.
    pub fn module_export<T: FromLua>(&self, name: &str) -> Result<T> {
        let session = self.0.enter()?;
        let export = session
            .with(|context| reload::export(context, name.as_bytes()))
            .ok_or_else(|| Error::runtime(format!("module '{name}' is not loaded as a reloadable module")))?;
        T::from_raw(export, &session)
    }

    /// A field of the table that a reloadable module has returned.
    pub fn export<T: FromLua>(&self, module: &str, name: &str) -> Result<T> {
        self.module_export::<Table>(module)?.get(name)
    }

    /// The value of a top-level local of a reloadable module, if it has one of that name. Of several, this is the last.
    pub fn module_local<T: FromLua>(&self, module: &str, name: &str) -> Result<Option<T>> {
        let session = self.0.enter()?;
        let value = session.with(|context| reload::variable(context, module.as_bytes(), name.as_bytes()));
        value.map(|value| T::from_raw(value, &session)).transpose()
    }

    /// Assigns to such a local, and says whether there is one.
    pub fn set_module_local(&self, module: &str, name: &str, value: impl IntoLua) -> Result<bool> {
        let session = self.0.enter()?;
        let value = value.into_raw(&session)?;
        Ok(session.with(|context| reload::set_variable(context, module.as_bytes(), name.as_bytes(), value)))
    }

    /// Has `undo` called when the top-level statement that is running is edited or deleted. It is for a host function that
    /// registers something. Says whether `undo` has been kept: it is not if no reloadable module is running its top level.
    ///
    /// ```
    /// use perilune::{Lua, Module};
    ///
    /// let lua = Lua::new();
    /// let open = lua.create_function(|lua, port: u16| {
    ///     lua.globals().set(port, "open")?;
    ///     lua.add_undo(&lua.create_function(move |lua, ()| lua.globals().set(port, "closed"))?)
    /// })?;
    /// lua.globals().set("listen", open)?;
    /// lua.boot(&Module::compile("server", "listen(80)")?)?;
    /// lua.reload(&Module::compile("server", "listen(81)")?)?;
    /// assert_eq!(lua.load("_G[80] .. ' ' .. _G[81]").eval::<String>()?, "closed open");
    /// # perilune::Result::Ok(())
    /// ```
    pub fn add_undo(&self, undo: &Function) -> Result<bool> {
        let session = self.0.enter()?;
        let undo = undo.into_raw(&session)?;
        session.check(session.with(|context| reload::add_undo(context, &[undo])))
    }

    /// Brings the module of that name, which has been booted, up to this version. On an error, nothing has changed.
    pub fn reload(&self, module: &Module) -> Result<ReloadReport> {
        Ok(self.reload_all([module])?.pop().unwrap_or_default())
    }

    /// Reloads several modules as one transaction: all of them, or none. Every function is patched before any new statement
    /// runs, and the modules' statements run in the order given.
    pub fn reload_all<'a>(&self, modules: impl IntoIterator<Item = &'a Module>) -> Result<Vec<ReloadReport>> {
        let versions: Vec<_> = modules.into_iter().map(|module| module.version_for(self)).collect::<Result<_>>()?;
        let session = self.0.enter()?;
        session.with(|context| reload::reload(context, &versions)).map_err(|error| match error {
            ReloadError::Failed(message) => Error::runtime(String::from_utf8_lossy(&message)),
            ReloadError::OutOfMemory => session.error_from(Failure::OutOfMemory(Raw::NIL), Traceback::default()),
            ReloadError::Halted => session.error_from(Failure::Halt, Traceback::default()),
        })
    }

    /// Forgets a reloadable module, and says whether there was one. Its functions go on working for whoever holds them, and
    /// its memory is freed once nobody does.
    pub fn unload(&self, name: &str) -> Result<bool> {
        let session = self.0.enter()?;
        session.check(session.with(|context| reload::unload(context, name.as_bytes())))
    }
}
