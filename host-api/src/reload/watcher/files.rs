//! The files that a watcher has been given, and what they held.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::directories::Directories;
use crate::{AsChunk, Error, LuaVersion, Module, Registry, Result};

pub(super) struct Files {
    pub directories: Directories,
    registry: Registry,
    lua: LuaVersion,
    /// By the module's name.
    files: BTreeMap<String, File>,
    /// How often a file has been added.
    additions: u64,
}

struct File {
    /// Absolute, so that the process may change its directory.
    path: PathBuf,
    chunk_name: String,
    /// What it held when it was last read, if it could be.
    content: Option<Vec<u8>>,
    /// The number of its addition.
    added: u64,
}

/// What each file held at one time, by the number of its addition.
pub(super) struct Snapshot(BTreeMap<u64, Result<Vec<u8>>>);

fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(path.source()?.into_owned())
}

impl Files {
    pub fn new(directories: Directories, registry: Registry, lua: LuaVersion) -> Self {
        Self { directories, registry, lua, files: BTreeMap::new(), additions: 0 }
    }

    pub fn add(&mut self, name: &str, given: &Path) -> Result<Module> {
        let (path, chunk_name) = (std::path::absolute(given)?, format!("@{}", given.display()));
        // Listening comes first, so that no save falls between the two.
        self.directories.add(&path);
        let content = read(given);
        let module = content
            .as_ref()
            .map_err(Error::clone)
            .and_then(|text| Module::compile_chunk(self.lua, name, text, &chunk_name));
        self.additions += 1;
        self.files.insert(name.to_owned(), File { path, chunk_name, content: content.ok(), added: self.additions });
        module.inspect(|module| self.registry.publish(module.clone()))
    }

    pub fn remove(&mut self, name: &str) -> bool {
        self.files.remove(name).is_some()
    }

    pub fn clear(&mut self) {
        self.files.clear();
    }

    /// Finds the routes afresh, and reads every file.
    pub fn read_all(&mut self) -> Snapshot {
        self.directories.renew(self.files.values().map(|file| file.path.as_path()));
        Snapshot(self.files.values().map(|file| (file.added, read(&file.path))).collect())
    }

    /// Publishes the files that have changed, and gives the errors of those that cannot be.
    pub fn publish(&mut self, mut snapshot: Snapshot) -> Vec<Error> {
        let (mut modules, mut errors) = (Vec::new(), Vec::new());
        for (name, file) in &mut self.files {
            match snapshot.0.remove(&file.added) {
                // An empty file has most likely been truncated, and is yet to be written.
                Some(Ok(text)) if !text.is_empty() && file.content.as_ref() != Some(&text) => {
                    match Module::compile_chunk(self.lua, name, &text, &file.chunk_name) {
                        Ok(module) => modules.push(module),
                        Err(error) => errors.push(error),
                    }
                    file.content = Some(text);
                }
                Some(Err(error)) => errors.extend(file.content.take().map(|_| error)),
                _ => {}
            }
        }
        if !modules.is_empty() {
            self.registry.publish_all(modules);
        }
        errors
    }
}
