//! What code can be loaded from.

use std::borrow::Cow;
use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use perilune_vm::platform;
use perilune_vm::stdlib::base::without_preamble;

use crate::{Error, Lua, Result, Table};

/// What [`Lua::load`] takes: text, bytes, or the path of a file.
pub trait AsChunk {
    /// The chunk's name, in the form that [`Chunk::set_name`](super::Chunk::set_name) takes.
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

pub(super) fn remove_preamble(bytes: &mut Vec<u8>) {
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
    /// What [`Function::dump`](crate::Function::dump) gives.
    Binary,
}
