//! Which of the client's files a chunk came from.
//!
//! A chunk's name is taken for a path, with or without its `@` or `=`. If no such file is there, as for a script that is built
//! into the host, it stands for any file whose path ends with it. A chunk that has no file is sent to the client as text.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use perilune_vm::bytecode::Source;
use perilune_vm::platform::os_string;
use serde_json::{Value as Json, json};

use super::wire::{Arguments, Reply};

/// No longer name of a chunk is a path. One without a name of its own is named by its whole text.
pub(super) const MAX_PATH_BYTES: usize = 4096;

/// What a client has open.
#[derive(Clone)]
pub(super) enum Document {
    /// As the client spells it, and without links.
    File {
        path: PathBuf,
        canonical: PathBuf,
    },
    Text(Arc<Source>),
}

impl Document {
    pub fn file(path: &Path) -> Self {
        Self::File { path: path.to_owned(), canonical: path.canonicalize().unwrap_or_else(|_| path.to_owned()) }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { canonical, .. }, Self::File { canonical: other, .. }) => canonical == other,
            (Self::Text(source), Self::Text(other)) => Arc::ptr_eq(source, other),
            _ => false,
        }
    }

    /// Whether the chunk of this name is of it.
    pub fn holds(&self, chunk: &[u8]) -> bool {
        match (self, path_of(chunk)) {
            (Self::Text(source), _) => source.name() == chunk,
            (Self::File { path, canonical }, Some(named)) => {
                named.canonicalize().map_or_else(|_| path.ends_with(&named), |found| found == *canonical)
            }
            (Self::File { .. }, None) => false,
        }
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        match self {
            // Reading a pipe or a device might never end.
            Self::File { path, .. } => path.is_file().then(|| std::fs::read(path).ok())?,
            Self::Text(source) => Some(source.bytes.to_vec()),
        }
    }
}

fn path_of(chunk: &[u8]) -> Option<PathBuf> {
    let name = chunk.strip_prefix(b"@").or(chunk.strip_prefix(b"=")).unwrap_or(chunk);
    let path = (name.len() <= MAX_PATH_BYTES).then(|| PathBuf::from(os_string(name)))?;
    let path: PathBuf = path.components().filter(|&part| part != Component::CurDir).collect();
    path.file_name().is_some().then_some(path)
}

/// The chunks that a client has been told of.
#[derive(Default)]
pub(super) struct Sources {
    /// Where the client has the files that chunks name by relative paths.
    pub root: Option<PathBuf>,
    /// The files in which it has set breakpoints.
    files: Vec<Document>,
    /// A chunk's reference is its position here, counting from 1.
    texts: Vec<Arc<Source>>,
}

impl Sources {
    /// What a request's `source` stands for.
    pub fn document(&mut self, source: &Arguments) -> Result<Document, String> {
        if let Some(reference @ 1..) = source.number("sourceReference")? {
            return self.text(reference).map(Document::Text);
        }
        let file = Document::file(Path::new(source.required("path", Arguments::text)?));
        self.files.retain(|other| !other.is_same_as(&file));
        self.files.push(file.clone());
        Ok(file)
    }

    /// A chunk as the protocol's `Source`.
    pub fn describe(&mut self, source: &Arc<Source>) -> Json {
        if let Some(path) = self.file_of(source.name()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            return json!({ "name": name, "path": path.to_string_lossy() });
        }
        let is_same = |other: &Arc<Source>| other.name() == source.name() && other.bytes == source.bytes;
        let index = self.texts.iter().position(is_same).unwrap_or_else(|| {
            self.texts.push(source.clone());
            self.texts.len() - 1
        });
        json!({ "name": String::from_utf8_lossy(&source.short_name()), "sourceReference": index + 1 })
    }

    fn file_of(&self, chunk: &[u8]) -> Option<PathBuf> {
        if let Some(Document::File { path, .. }) = self.files.iter().find(|file| file.holds(chunk)) {
            return Some(path.clone());
        }
        let named = path_of(chunk)?;
        let mut places = [Some(named.clone()), self.root.as_ref().map(|root| root.join(named))].into_iter().flatten();
        std::path::absolute(places.find(|place| place.is_file())?).ok()
    }

    /// Answers a `source` request.
    pub fn content(&self, arguments: &Arguments) -> Reply {
        let reference = arguments.object("source").number("sourceReference")?;
        let source =
            self.text(reference.map_or_else(|| arguments.required("sourceReference", Arguments::number), Ok)?)?;
        if perilune_vm::chunk::is_binary(&source.bytes) {
            return Err("the chunk was loaded as a binary, and has no text".to_owned());
        }
        Ok(json!({ "content": String::from_utf8_lossy(&source.bytes), "mimeType": "text/x-lua" }))
    }

    fn text(&self, reference: usize) -> Result<Arc<Source>, String> {
        self.texts.get(reference.wrapping_sub(1)).cloned().ok_or_else(|| format!("there is no source {reference}"))
    }
}
