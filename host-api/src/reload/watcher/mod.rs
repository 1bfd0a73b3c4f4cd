//! Publishes modules as their files are saved.
//!
//! Events only say when to look. Once they have settled, every file is read again, and what counts is whether its content
//! differs. So it does not matter how an editor saves.

mod directories;
mod files;
mod route;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use foldhash::HashSet;
use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind};
use parking_lot::Mutex;

use self::directories::Directories;
use self::files::Files;
use super::{Module, Registry};
use crate::features::DEFAULT_VERSION;
use crate::{BString, Error, Function, Lua, LuaVersion, Result};

/// How long the files must be left alone before they are read.
const QUIET: Duration = Duration::from_millis(25);
/// How long to wait for that, and for a writer to close its file.
const PATIENCE: Duration = Duration::from_secs(2);
/// How often the files are read while the system refuses to watch one of their directories.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Watches files on a thread of its own, until it is dropped.
///
/// Files that are saved together are published together. One that is missing, empty or does not compile is not published, so
/// the version before it stands.
///
/// ```no_run
/// use perilune::{Lua, Registry, Watcher};
///
/// let registry = Registry::new();
/// let watcher = Watcher::new(&registry, |error| eprintln!("{error}"))?;
/// let lua = Lua::new();
/// lua.boot(&watcher.watch("game", "game.lua")?)?;
/// loop {
///     for report in lua.apply(&registry).unwrap_or_default() {
///         println!("{report}");
///     }
///     lua.export::<perilune::Function>("game", "frame")?.call::<()>(())?;
/// }
/// # perilune::Result::Ok(())
/// ```
pub struct Watcher {
    files: Arc<Mutex<Files>>,
    messages: Sender<Message>,
}

enum Message {
    Event(Event),
    /// Events may be missing, for this reason.
    Failure(Error),
    Stop,
}

impl Watcher {
    /// Starts to watch nothing. `on_error` hears, on the watcher's thread, of each save that could not be published, and of
    /// each directory that the system refuses to watch. The files are then read twice a second instead.
    pub fn new(registry: &Registry, on_error: impl FnMut(Error) + Send + 'static) -> Result<Self> {
        Self::for_version(DEFAULT_VERSION, registry, on_error)
    }

    /// [`Watcher::new`] for runtimes whose [options](crate::LuaOptions::version) name a version of Lua.
    pub fn for_version(
        lua: LuaVersion,
        registry: &Registry,
        on_error: impl FnMut(Error) + Send + 'static,
    ) -> Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let events = messages.clone();
        let source = notify::recommended_watcher(move |event: notify::Result<Event>| {
            _ = events.send(event.map_err(Error::external).map_or_else(Message::Failure, Message::Event));
        });
        let directories = Directories::new(source.map_err(Error::external)?, messages.clone());
        let files = Arc::new(Mutex::new(Files::new(directories, registry.clone(), lua)));
        let listener = Listener { inbox, files: files.clone(), writing: HashSet::default(), on_error };
        thread::Builder::new().name("perilune watcher".into()).spawn(move || listener.run())?;
        Ok(Self { files, messages })
    }

    /// Compiles a file as the module `name` and publishes it, now and after each save. Even if it fails now, it is watched.
    pub fn watch(&self, name: &str, path: impl AsRef<Path>) -> Result<Module> {
        self.files.lock().add(name, path.as_ref())
    }

    /// Stops watching the file of a module, and says whether there was one.
    pub fn unwatch(&self, name: &str) -> bool {
        self.files.lock().remove(name)
    }

    /// Makes every source file that `require` finds along `package.path` from now on a reloadable module, and watches it.
    pub fn watch_required(&self, lua: &Lua) -> Result<()> {
        let (files, package) = (Arc::downgrade(&self.files), lua.package()?);
        let search: Function = package.get("searchpath")?;
        // Whatever goes wrong is left for the ordinary searcher, which comes next, to meet again and report.
        lua.add_searcher(lua.create_function(move |lua, name: BString| {
            let found =
                package.get("path").and_then(|path: BString| search.call::<Option<String>>((name.clone(), path)));
            let (Ok(Some(path)), Ok(name), Some(files)) = (found, str::from_utf8(&name), files.upgrade()) else {
                return Ok((None, None));
            };
            let module = files.lock().add(name, Path::new(&path)).ok();
            Ok((module.map(|module| module.loader(lua, None)).transpose()?, Some(path)))
        })?)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.files.lock().clear();
        _ = self.messages.send(Message::Stop);
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Watcher")
    }
}

/// The watcher's thread.
struct Listener<F> {
    inbox: Receiver<Message>,
    files: Arc<Mutex<Files>>,
    /// The files that have been written to and not yet closed, where the system tells.
    writing: HashSet<PathBuf>,
    on_error: F,
}

impl<F: FnMut(Error)> Listener<F> {
    fn run(mut self) -> Option<()> {
        loop {
            let must_poll = self.files.lock().directories.is_incomplete();
            self.hears(must_poll.then_some(POLL_INTERVAL))?;
            let deadline = Instant::now() + PATIENCE;
            let snapshot = loop {
                let is_late = || Instant::now() >= deadline;
                while (self.hears(Some(QUIET))? || !self.writing.is_empty()) && !is_late() {}
                let snapshot = self.files.lock().read_all();
                // A write may have begun while the files were read.
                if is_late() || !self.hears(Some(QUIET))? {
                    break snapshot;
                }
            };
            self.writing.clear();
            let errors = self.files.lock().publish(snapshot);
            errors.into_iter().for_each(&mut self.on_error);
        }
    }

    /// Waits for an event that concerns the files, and says whether one came. Gives `None` if the watcher has been dropped.
    fn hears(&mut self, timeout: Option<Duration>) -> Option<bool> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        loop {
            let message = match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
                Some(Some(left)) => self.inbox.recv_timeout(left),
                Some(None) => Err(RecvTimeoutError::Timeout),
                None => self.inbox.recv().map_err(RecvTimeoutError::from),
            };
            match message {
                Ok(Message::Event(event)) if !event.need_rescan() && !self.note(&event) => {}
                Ok(Message::Event(_)) => return Some(true),
                Ok(Message::Failure(error)) => {
                    (self.on_error)(error);
                    return Some(true);
                }
                Err(RecvTimeoutError::Timeout) => return Some(false),
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
    }

    /// Says whether an event may have changed one of the files.
    fn note(&mut self, event: &Event) -> bool {
        let is_closed = event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write));
        if (event.kind.is_access() && !is_closed)
            || !event.paths.iter().any(|path| self.files.lock().directories.depends_on(path, event.kind))
        {
            return false;
        }
        for path in &event.paths {
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                    _ = self.writing.insert(path.clone())
                }
                EventKind::Modify(ModifyKind::Metadata(_)) => {}
                _ => _ = self.writing.remove(path),
            }
        }
        true
    }
}
