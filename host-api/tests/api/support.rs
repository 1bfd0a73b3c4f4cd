//! What the tests share.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use perilune::{Error, FromLuaMulti, IntoLuaMulti, JitMode, Lua, LuaOptions, Result, StdLib};

/// Enough calls for the tiered mode to compile a function.
pub const HOT: usize = 5000;

pub fn runtime(mode: JitMode) -> Lua {
    let lua = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().text_errors(false)).unwrap();
    lua.set_jit_mode(mode).unwrap();
    lua
}

/// Runs `test` on a new runtime in each mode.
pub fn in_every_mode(test: impl Fn(&Lua, JitMode) -> Result<()>) {
    for &mode in JitMode::AVAILABLE {
        println!("mode: {mode:?}");
        test(&runtime(mode), mode).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Runs `test` in each mode, and once more with the collector running at every chance.
pub fn everywhere(test: impl Fn(&Lua) -> Result<()>) {
    in_every_mode(|lua, _| test(lua));
    println!("under collector stress");
    let lua = runtime(JitMode::default());
    lua.gc_set_stress(true);
    test(&lua).unwrap_or_else(|error| panic!("{error}"));
}

/// Runs `source` as a chunk named `test`.
pub fn run<R: FromLuaMulti>(lua: &Lua, source: &str, arguments: impl IntoLuaMulti) -> Result<R> {
    lua.load(source).set_name("=test").call(arguments)
}

/// The message of an outcome that must be an error.
#[track_caller]
pub fn message<T: Debug>(outcome: Result<T>) -> String {
    outcome.unwrap_err().message()
}

/// The innermost cause of an outcome that must be an error.
#[track_caller]
pub fn cause<T: Debug>(outcome: Result<T>) -> Error {
    std::iter::successors(Some(&outcome.unwrap_err()), |error| error.parent()).last().unwrap().clone()
}

/// Counts how many of its tokens have been dropped.
#[derive(Clone, Default)]
pub struct Drops(Arc<AtomicUsize>);

pub struct Token(Drops);

impl Drops {
    pub fn token(&self) -> Token {
        Token(self.clone())
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Ordering::SeqCst);
    }
}

/// Runs a closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// A list that callbacks add to.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    /// The log, and a function that adds to it.
    pub fn with_writer() -> (Self, impl Fn(T)) {
        let entries = Arc::new(Mutex::new(Vec::new()));
        (Self(entries.clone()), move |entry| entries.lock().unwrap().push(entry))
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}
