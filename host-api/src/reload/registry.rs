//! The newest version of each module, shared between runtimes and threads.
//!
//! The lock is held only to read or swap a few pointers. No script runs and nothing is compiled under it.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use perilune_vm::exec::POLL_CALLBACK;
use perilune_vm::reload;

use super::{Module, ReloadReport};
use crate::{BString, Error, Function, InterruptHandle, Lua, MaybeSend, Result, Table, Value};

/// Where new versions are published. Each runtime applies them when its host chooses. Clones share it.
///
/// ```
/// use perilune::{Lua, Module, Registry};
///
/// let registry = Registry::new();
/// registry.publish(Module::compile("limits", "return { players = 8 }")?);
///
/// let lua = Lua::new();
/// lua.require_from(&registry)?;
/// lua.load("limits = require 'limits'").exec()?;
///
/// registry.publish(Module::compile("limits", "return { players = 16 }")?);
/// assert_eq!(lua.load("limits.players").eval::<i64>()?, 8);
/// lua.apply(&registry)?;
/// assert_eq!(lua.load("limits.players").eval::<i64>()?, 16);
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Default)]
pub struct Registry(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    published: Condvar,
}

#[derive(Default)]
struct State {
    modules: HashMap<Box<[u8]>, Module>,
    generation: u64,
    followers: Vec<InterruptHandle>,
}

/// The registries from which a runtime has failed to apply a generation.
#[derive(Default)]
struct Failures(Vec<(Weak<Shared>, u64)>);

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes this the version of the module of its name.
    pub fn publish(&self, module: Module) {
        self.publish_all([module]);
    }

    /// Publishes several modules at once, so that no runtime applies some of them without the others.
    pub fn publish_all(&self, modules: impl IntoIterator<Item = Module>) {
        let modules: Vec<_> = modules.into_iter().map(|module| (module.name().as_bytes().into(), module)).collect();
        let mut state = self.0.state.lock();
        let replaced: Vec<_> = modules.into_iter().map(|(name, module)| state.modules.insert(name, module)).collect();
        state.generation += 1;
        state.followers.retain(InterruptHandle::request_callback);
        drop(state);
        self.0.published.notify_all();
        // Freeing a large module takes a while.
        drop(replaced);
    }

    /// The version that was published last under this name.
    pub fn get(&self, name: &str) -> Option<Module> {
        self.0.state.lock().modules.get(name.as_bytes()).cloned()
    }

    /// Withdraws a module. Runtimes that have it keep it.
    pub fn remove(&self, name: &str) -> Option<Module> {
        self.0.state.lock().modules.remove(name.as_bytes())
    }

    /// How many publications there have been.
    pub fn generation(&self) -> u64 {
        self.0.state.lock().generation
    }

    /// Blocks until the generation is past `seen`, or for `timeout`. Says whether it is.
    pub fn wait(&self, seen: u64, timeout: Option<Duration>) -> bool {
        let (mut state, is_waiting) = (self.0.state.lock(), |state: &mut State| state.generation <= seen);
        match timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
            Some(deadline) => _ = self.0.published.wait_while_until(&mut state, is_waiting, deadline),
            None => self.0.published.wait_while(&mut state, is_waiting),
        }
        state.generation > seen
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Registry").field("generation", &self.generation()).finish_non_exhaustive()
    }
}

impl Lua {
    /// Makes `require` boot the registry's modules. It asks there after `package.preload`, and before it looks for a file.
    pub fn require_from(&self, registry: &Registry) -> Result<()> {
        let registry = registry.clone();
        self.add_searcher(self.create_function(move |lua, name: BString| {
            let module = str::from_utf8(&name).ok().and_then(|name| registry.get(name));
            module.map(|module| module.loader(lua, None)).transpose()
        })?)
    }

    pub(super) fn package(&self) -> Result<Table> {
        match self.registry_table("_LOADED")?.raw_get("package")? {
            Value::Table(package) => Ok(package),
            _ => Err(Error::runtime("the package library is not loaded")),
        }
    }

    pub(super) fn add_searcher(&self, searcher: Function) -> Result<()> {
        let searchers: Table = self.package()?.get("searchers")?;
        searchers.raw_insert(searchers.raw_len().min(1) as i64 + 1, searcher)
    }

    /// Reloads, as one transaction, each module of this runtime for which the registry has another version. It gives no
    /// reports if there is none, which takes little time to find out.
    ///
    /// After an error the runtime keeps its versions, and does not try again until something more is published.
    pub fn apply(&self, registry: &Registry) -> Result<Vec<ReloadReport>> {
        let (generation, modules) = self.updates(registry)?;
        if modules.is_empty() {
            return Ok(Vec::new());
        }
        let outcome = self.reload_all(&modules);
        if let Err(Error::RuntimeError(_)) = outcome {
            self.0.inspect().with(|context| {
                let Failures(failures) = context.extensions.get();
                failures.retain(|(other, _)| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(&registry.0));
                failures.push((Arc::downgrade(&registry.0), generation));
            });
        }
        outcome
    }

    /// Whether [`Lua::apply`] has something to do.
    pub fn has_updates(&self, registry: &Registry) -> Result<bool> {
        Ok(!self.updates(registry)?.1.is_empty())
    }

    fn updates(&self, registry: &Registry) -> Result<(u64, Vec<Module>)> {
        let session = self.0.enter()?;
        let loaded = session.with(reload::loaded_versions);
        let state = registry.0.state.lock();
        let is_this = |(other, generation): &(Weak<Shared>, u64)| {
            other.as_ptr() == Arc::as_ptr(&registry.0) && *generation == state.generation
        };
        if session.with(|context| context.extensions.get::<Failures>().0.iter().any(is_this)) {
            return Ok((state.generation, Vec::new()));
        }
        // A module starts to load before those that it requires, and is reloaded after them.
        let newer = loaded.iter().rev().filter_map(|version| {
            state.modules.get(version.name()).filter(|module| !module.version.is_same_as(version)).cloned()
        });
        Ok((state.generation, newer.collect()))
    }

    /// Sets the function that a running script calls at its next call or loop iteration, each time that
    /// [`InterruptHandle::request_callback`] has asked for that. Its errors are dropped. [`Lua::follow`] sets it too.
    pub fn set_poll_callback(&self, callback: Option<Function>) -> Result<()> {
        self.set_named_registry_value(POLL_CALLBACK, callback)
    }

    /// Has a script that is running apply each publication at its next call or loop iteration, and tell `on_reload`.
    ///
    /// It is for a script that never returns to its host. Such a reload can fall between any two statements, so prefer
    /// [`Lua::apply`] where there is a quiet moment. A runtime follows one registry at a time.
    pub fn follow(
        &self,
        registry: &Registry,
        mut on_reload: impl FnMut(&Lua, Result<Vec<ReloadReport>>) + MaybeSend + 'static,
    ) -> Result<()> {
        let followed = registry.clone();
        let callback = self.create_function_mut(move |lua, ()| {
            match lua.apply(&followed) {
                Ok(reports) if reports.is_empty() => {}
                outcome => on_reload(lua, outcome),
            }
            Ok(())
        })?;
        self.set_poll_callback(Some(callback))?;
        let handle = self.interrupt_handle();
        handle.request_callback();
        registry.0.state.lock().followers.push(handle);
        Ok(())
    }
}
