//! Loading code.

use std::borrow::Cow;
use std::cell::Cell;
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use perilune_vm::bytecode::Prototype;
use perilune_vm::chunk::is_binary;
use perilune_vm::platform;
use perilune_vm::stdlib::base::{compile_chunk, without_preamble};

use crate::boundary::Entry;
use crate::state::Handle;
use crate::{Error, FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, Result, Table, WeakLua};

/// What [`Lua::load`] takes: text, bytes, or the path of a file.
pub trait AsChunk {
    /// The chunk's name, in the form that [`Chunk::set_name`] takes.
    fn name(&self) -> Option<String> {
        None
    }

    /// The table in which the chunk finds its globals.
    fn environment(&self, _lua: &Lua) -> Result<Option<Table>> {
        Ok(None)
    }

    /// The only form that the chunk may have.
    fn mode(&self) -> Option<ChunkMode> {
        None
    }

    /// The code.
    fn source<'a>(&self) -> io::Result<Cow<'a, [u8]>>
    where
        Self: 'a;
}

macro_rules! sources {
    ($($type:ty: |$name:ident| $bytes:expr;)*) => {$(
        impl AsChunk for $type {
            fn source<'a>(&self) -> io::Result<Cow<'a, [u8]>>
            where
                Self: 'a,
            {
                let $name = self;
                Ok($bytes.into())
            }
        }
    )*};
}

sources! {
    &str: |text| text.as_bytes();
    &String: |text| text.as_bytes();
    String: |text| text.as_bytes().to_vec();
    &[u8]: |bytes| *bytes;
    &Vec<u8>: |bytes| *bytes;
    Vec<u8>: |bytes| bytes.clone();
}

macro_rules! files {
    ($($type:ty),*) => {$(
        /// A byte order mark and a first line that starts with `#` are skipped.
        impl AsChunk for $type {
            fn name(&self) -> Option<String> {
                Some(format!("@{}", self.display()))
            }

            fn source<'a>(&self) -> io::Result<Cow<'a, [u8]>>
            where
                Self: 'a,
            {
                read_file(self).map(Cow::Owned)
            }
        }
    )*};
}

files!(&Path, PathBuf, &PathBuf);

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let failure = |action: &str, error: io::Error| {
        io::Error::new(error.kind(), format!("cannot {action} {}: {}", path.display(), platform::describe(&error).0))
    };
    let mut file = std::fs::File::open(path).map_err(|error| failure("open", error))?;
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut file, &mut bytes).map_err(|error| failure("read", error))?;
    remove_preamble(&mut bytes);
    Ok(bytes)
}

fn remove_preamble(bytes: &mut Vec<u8>) {
    bytes.drain(..bytes.len() - without_preamble(bytes).len());
}

impl<C: AsChunk + ?Sized> AsChunk for Box<C> {
    fn name(&self) -> Option<String> {
        (**self).name()
    }

    fn environment(&self, lua: &Lua) -> Result<Option<Table>> {
        (**self).environment(lua)
    }

    fn mode(&self) -> Option<ChunkMode> {
        (**self).mode()
    }

    fn source<'a>(&self) -> io::Result<Cow<'a, [u8]>>
    where
        Self: 'a,
    {
        (**self).source()
    }
}

/// What `chunk!` makes of code that captures variables.
#[doc(hidden)]
pub struct WithCaptures<F> {
    source: &'static str,
    store: Cell<Option<F>>,
}

impl<F: FnOnce(&Table) -> Result<()>> WithCaptures<F> {
    /// `store` puts the variables in a table.
    pub fn new(source: &'static str, store: F) -> Self {
        Self { source, store: Cell::new(Some(store)) }
    }
}

impl<F: FnOnce(&Table) -> Result<()>> AsChunk for WithCaptures<F> {
    fn environment(&self, lua: &Lua) -> Result<Option<Table>> {
        let environment = lua.create_table()?;
        self.store.take().ok_or_else(|| Error::runtime("a chunk gives up its variables only once"))?(&environment)?;
        let globals = ["__index", "__newindex"].map(|event| (event, lua.globals()));
        environment.set_metatable(Some(lua.create_table_from(globals)?))?;
        Ok(Some(environment))
    }

    fn source<'a>(&self) -> io::Result<Cow<'a, [u8]>> {
        Ok(self.source.as_bytes().into())
    }
}

/// The form of a chunk. Both are checked as they load, so neither can corrupt the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkMode {
    /// Source text.
    Text,
    /// What [`Function::dump`] gives.
    Binary,
}

/// Code that is about to be compiled.
#[must_use = "a chunk does nothing until it is run"]
pub struct Chunk<'a> {
    lua: WeakLua,
    name: String,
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
        let place = Location::caller();
        Chunk {
            lua: self.weak(),
            name: chunk.name().unwrap_or_else(|| format!("@{}:{}", place.file(), place.line())),
            mode: chunk.mode(),
            environment: chunk.environment(self),
            source: chunk.source().map_err(Error::from),
        }
    }
}

impl Chunk<'_> {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names it: `@path` for a file, `=label` to be shown as it is, and anything else to be shown as `[string "..."]`.
    pub fn set_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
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
        match text.map(|text| self.compile(&[b"return ", text].concat())) {
            None | Some(Err(Error::SyntaxError { .. })) => self.into_function(),
            Some(expression) => self.instantiate(expression?),
        }
    }

    /// Compiles it without running it.
    pub fn into_function(self) -> Result<Function> {
        let prototype = self.compile(self.source.as_deref().map_err(Error::clone)?)?;
        self.instantiate(prototype)
    }

    fn compile(&self, source: &[u8]) -> Result<Arc<Prototype>> {
        let mode = if self.mode() == ChunkMode::Text { b"t" } else { b"b" };
        let session = self.lua.enter_to_call()?;
        let _entry = Entry::open(&session);
        session
            .check(compile_chunk(session.context(), source, self.name.as_bytes(), mode))?
            .map_err(|error| Error::SyntaxError { message: error.to_string(), incomplete_input: error.incomplete })
    }

    fn instantiate(self, prototype: Arc<Prototype>) -> Result<Function> {
        let session = self.lua.enter()?;
        let environment = self.environment?.unwrap_or_else(|| session.lua().globals()).into_raw(&session)?;
        Ok(Function(Handle::new(&session, session.context().instantiate(prototype, environment).into())))
    }
}
