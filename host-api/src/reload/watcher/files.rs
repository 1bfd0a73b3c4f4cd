//! The files that a watcher has been given, and the directories that it listens to for them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::route::route;
use crate::{AsChunk, Error, Module, Registry, Result};

pub(super) struct Files {
    source: RecommendedWatcher,
    registry: Registry,
    /// By the module's name.
    files: BTreeMap<String, File>,
    /// The entries on the routes to the files, and the directories that they lie in.
    entries: HashSet<PathBuf>,
    directories: HashSet<PathBuf>,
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
    pub fn new(source: RecommendedWatcher, registry: Registry) -> Self {
        let (entries, directories) = Default::default();
        Self { source, registry, files: BTreeMap::new(), entries, directories, additions: 0 }
    }

    pub fn add(&mut self, name: &str, given: &Path) -> Result<Module> {
        let (path, chunk_name) = (std::path::absolute(given)?, format!("@{}", given.display()));
        // Listening comes first, so that no save falls between the two.
        self.listen(&path, &mut HashSet::default())?;
        let content = read(given);
        let module =
            content.as_ref().map_err(Error::clone).and_then(|text| Module::compile_chunk(name, text, &chunk_name));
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

    pub fn depends_on(&self, path: &Path) -> bool {
        self.entries.contains(path) || self.directories.contains(path)
    }

    /// Listens to the directories on the route to a file, but for those that are `done`. One that is listened to already may
    /// have been replaced.
    fn listen(&mut self, path: &Path, done: &mut HashSet<PathBuf>) -> Result<()> {
        let mut entries = Vec::new();
        // The route may change while it is being listened to, and then no event tells.
        while let latest = route(path)
            && latest != entries
        {
            for directory in latest.iter().filter_map(|entry| entry.parent()) {
                if done.insert(directory.to_owned()) {
                    match self.source.watch(directory, RecursiveMode::NonRecursive) {
                        Ok(()) => _ = self.directories.insert(directory.to_owned()),
                        Err(_) if !directory.exists() => _ = done.remove(directory),
                        Err(error) => return Err(Error::external(error)),
                    }
                }
            }
            entries = latest;
        }
        self.entries.extend(entries);
        Ok(())
    }

    /// Finds the routes afresh, and reads every file.
    pub fn read_all(&mut self) -> Snapshot {
        let (before, mut done) = (std::mem::take(&mut self.directories), HashSet::default());
        self.entries.clear();
        let paths: Vec<_> = self.files.values().map(|file| (file.added, file.path.clone())).collect();
        let contents =
            paths.into_iter().map(|(added, path)| (added, self.listen(&path, &mut done).and_then(|()| read(&path))));
        let snapshot = Snapshot(contents.collect());
        // A directory that has gone is no longer listened to, which is an error that does not matter.
        before.difference(&self.directories).for_each(|directory| _ = self.source.unwatch(directory));
        snapshot
    }

    /// Publishes the files that have changed, and gives the errors of those that cannot be.
    pub fn publish(&mut self, mut snapshot: Snapshot) -> Vec<Error> {
        let (mut modules, mut errors) = (Vec::new(), Vec::new());
        for (name, file) in &mut self.files {
            match snapshot.0.remove(&file.added) {
                // An empty file has most likely been truncated, and is yet to be written.
                Some(Ok(text)) if !text.is_empty() && file.content.as_ref() != Some(&text) => {
                    match Module::compile_chunk(name, &text, &file.chunk_name) {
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
