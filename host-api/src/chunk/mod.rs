//! Loading code.

mod source;

use std::borrow::Cow;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use perilune_vm::bytecode::Prototype;
use perilune_vm::chunk::is_binary;
use perilune_vm::stdlib::base::compile_chunk;
#[doc(hidden)]
pub use source::WithCaptures;
use source::remove_preamble;
pub use source::{AsChunk, ChunkMode};

use crate::boundary::Entry;
use crate::state::Handle;
use crate::{Deferred, Error, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, Result, Table, Value, WeakLua};

/// Code that is about to be compiled.
#[must_use = "a chunk does nothing until it is run"]
pub struct Chunk<'a> {
    lua: WeakLua,
    /// It is written when it is first needed, since most chunks are given another.
    name: OnceLock<String>,
    place: &'static Location<'static>,
    mode: Option<ChunkMode>,
    environment: Result<Option<Table>>,
    source: Result<Cow<'a, [u8]>>,
}

impl Lua {
    /// Starts to load code. Unless it is given a name, messages call it by the place of this call.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.load("answer = 42").set_name("=setup").exec()?;
    /// assert_eq!(lua.load("answer // 2").eval::<i64>()?, 21);
    /// # perilune::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn load<'a>(&self, chunk: impl AsChunk + 'a) -> Chunk<'a> {
        self.load_from(chunk, Location::caller())
    }

    fn load_from<'a>(&self, chunk: impl AsChunk + 'a, place: &'static Location) -> Chunk<'a> {
        Chunk {
            lua: self.weak(),
            name: chunk.name().map(OnceLock::from).unwrap_or_default(),
            place,
            mode: chunk.mode(),
            environment: chunk.environment(self),
            source: chunk.source().map_err(Error::from),
        }
    }
}

impl Chunk<'_> {
    /// Code that converts to a function, for where there is no `Lua` at hand.
    #[track_caller]
    pub fn wrap(chunk: impl AsChunk) -> impl IntoLua {
        let place = Location::caller();
        Deferred(move |lua: &Lua| lua.load_from(chunk, place).into_function().map(Value::Function))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| ["@", self.place.file(), ":", itoa::Buffer::new().format(self.place.line())].concat())
    }

    /// Names it: `@path` for a file, `=label` to be shown as it is, and anything else to be shown as `[string "..."]`.
    pub fn set_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into().into(), ..self }
    }

    /// The table that it has been given for its globals.
    pub fn environment(&self) -> Option<&Table> {
        self.environment.as_ref().ok()?.as_ref()
    }

    /// Makes it find its globals in `environment`.
    pub fn set_environment(self, environment: Table) -> Self {
        Self { environment: Ok(Some(environment)), ..self }
    }

    /// The form that it must have, or else the form that it has.
    pub fn mode(&self) -> ChunkMode {
        let is_binary = self.source.as_deref().is_ok_and(is_binary);
        self.mode.unwrap_or(if is_binary { ChunkMode::Binary } else { ChunkMode::Text })
    }

    /// Refuses the other form.
    pub fn set_mode(self, mode: ChunkMode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Skips a byte order mark and a first line that starts with `#`, as loading from a path does.
    pub fn skip_preamble(mut self) -> Self {
        if let Ok(source) = &mut self.source {
            remove_preamble(source.to_mut());
        }
        self
    }

    /// Runs it.
    pub fn exec(self) -> Result<()> {
        self.call(())
    }

    /// Runs it with `arguments` as its `...`, and gives what it returns.
    pub fn call<R: FromLuaMulti>(self, arguments: impl IntoLuaMulti) -> Result<R> {
        self.into_function()?.call(arguments)
    }

    /// Gives its value if it is an expression. Otherwise runs it, and gives what it returns.
    pub fn eval<R: FromLuaMulti>(self) -> Result<R> {
        self.into_evaluator()?.call(())
    }

    /// A function that gives its value if it is an expression, and otherwise runs it.
    pub(crate) fn into_evaluator(self) -> Result<Function> {
        let text = self.source.as_deref().ok().filter(|_| self.mode() == ChunkMode::Text);
        match text.map(|text| self.compile([b"return ", text].concat().into())) {
            None | Some(Err(Error::SyntaxError { .. })) => self.into_function(),
            Some(expression) => self.instantiate(expression?),
        }
    }

    /// Compiles it without running it.
    pub fn into_function(self) -> Result<Function> {
        let prototype = self.compile(self.source.as_deref().map_err(Error::clone)?.into())?;
        self.instantiate(prototype)
    }

    fn compile(&self, source: Cow<[u8]>) -> Result<Arc<Prototype>> {
        let mode = if self.mode() == ChunkMode::Text { b"t" } else { b"b" };
        let session = self.lua.enter_to_call()?;
        let _entry = Entry::open(&session);
        session
            .check(session.with(|context| compile_chunk(context, source, self.name().as_bytes(), mode)))?
            .map_err(|error| Error::SyntaxError { message: error.to_string(), incomplete_input: error.incomplete })
    }

    fn instantiate(self, prototype: Arc<Prototype>) -> Result<Function> {
        let session = self.lua.enter()?;
        let environment = match self.environment? {
            Some(environment) => environment.into_raw(&session)?,
            None => session.with(|context| context.objects.globals()).into(),
        };
        Ok(Function(Handle::new(
            &session,
            session.with(|context| context.objects.instantiate(prototype, environment)).into(),
        )))
    }
}
