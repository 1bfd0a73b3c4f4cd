//! The directories that a watcher listens to, and those that the system will not let it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use foldhash::HashSet;
use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::Message;
use super::route::route;

/// Whether a watch stays with its directory when one above it is swapped, and says nothing. Then those need watching too.
const WATCHES_ANCESTORS: bool = !cfg!(target_os = "macos");

pub(super) struct Directories {
    source: RecommendedWatcher,
    messages: Sender<Message>,
    /// The entries on the routes to the files.
    entries: HashSet<PathBuf>,
    watched: HashSet<PathBuf>,
    /// Each has been reported once.
    refused: HashSet<PathBuf>,
}

impl Directories {
    pub fn new(source: RecommendedWatcher, messages: Sender<Message>) -> Self {
        let (entries, watched, refused) = Default::default();
        Self { source, messages, entries, watched, refused }
    }

    pub fn depends_on(&self, path: &Path, change: EventKind) -> bool {
        // Windows says this of a directory whenever something in it changes.
        let is_within = change == EventKind::Modify(ModifyKind::Any);
        self.entries.contains(path) || self.watched.contains(path) && !is_within
    }

    /// Whether a file can change without an event.
    pub fn is_incomplete(&self) -> bool {
        !self.refused.is_empty()
    }

    /// Listens for one more file.
    pub fn add(&mut self, file: &Path) {
        self.follow_route(file, &mut HashSet::default());
    }

    /// Listens for exactly these files, by routes that are found afresh.
    pub fn renew<'a>(&mut self, files: impl Iterator<Item = &'a Path>) {
        let (before, mut tried) = (std::mem::take(&mut self.watched), HashSet::default());
        self.entries.clear();
        files.for_each(|file| self.follow_route(file, &mut tried));
        self.refused.retain(|directory| tried.contains(directory) && !self.watched.contains(directory));
        // A directory that has gone is no longer listened to, which is an error that does not matter.
        before.difference(&self.watched).for_each(|directory| _ = self.source.unwatch(directory));
    }

    /// Listens to the directories on the route to a file, but for those `tried`. One that is listened to already may have been
    /// replaced.
    fn follow_route(&mut self, file: &Path, tried: &mut HashSet<PathBuf>) {
        let mut entries = Vec::new();
        // The route may change while it is being listened to, and then no event tells.
        while let latest = route(file)
            && latest != entries
        {
            for parent in latest.iter().filter_map(|entry| entry.parent()) {
                // The root cannot be swapped. Going downwards, each is watched before anything in it is relied on.
                let above = parent.ancestors().skip(1).filter(|above| WATCHES_ANCESTORS && above.parent().is_some());
                for ancestor in above.collect::<Vec<_>>().into_iter().rev() {
                    self.listen(ancestor, true, tried);
                }
                self.listen(parent, false, tried);
            }
            entries = latest;
        }
        self.entries.extend(entries);
    }

    fn listen(&mut self, directory: &Path, is_ancestor: bool, tried: &mut HashSet<PathBuf>) {
        if tried.contains(directory) {
            return;
        }
        match self.source.watch(directory, RecursiveMode::NonRecursive) {
            Ok(()) => _ = self.watched.insert(directory.to_owned()),
            Err(_) if !directory.exists() => return,
            // It is usual not to be allowed to list a directory far above, and its neighbours on the route tell of a swap.
            Err(notify::Error { kind: notify::ErrorKind::Io(error), .. })
                if is_ancestor && error.kind() == ErrorKind::PermissionDenied =>
            {
                return;
            }
            Err(error) => {
                if self.refused.insert(directory.to_owned()) {
                    let cause = notify::Error::new(error.kind);
                    let message = format!("cannot watch {}, so it is polled: {cause}", directory.display());
                    _ = self.messages.send(Message::Failure(std::io::Error::other(message).into()));
                }
            }
        }
        tried.insert(directory.to_owned());
    }
}
