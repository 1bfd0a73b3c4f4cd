//! Making a runtime, and giving it libraries and modules.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign};

use perilune_vm::stdlib::{LIBRARIES, debug, package, sandbox};

use crate::features::DEFAULT_VERSION;
use crate::state::Handle;
use crate::{Error, Function, IntoLua, JitMode, LIKE_MLUA, Lua, LuaVersion, Result, Table, Value};

/// A set of standard libraries, combined with `|`. The basic functions are always there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StdLib(u32);

macro_rules! libraries {
    ($($constant:ident $name:literal $bit:literal;)*) => {
        impl StdLib {
            $(#[doc = concat!("The `", $name, "` library.")]
            pub const $constant: Self = Self(1 << $bit);)*

            fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$constant),)*
                    _ => None,
                }
            }
        }
    };
}

libraries! {
    COROUTINE "coroutine" 0;
    TABLE "table" 1;
    IO "io" 2;
    OS "os" 3;
    STRING "string" 4;
    UTF8 "utf8" 5;
    MATH "math" 6;
    PACKAGE "package" 7;
    DEBUG "debug" 8;
}

impl StdLib {
    /// A global `debug` that has only `traceback`, which shows names and lines but no values. `require` does not find it.
    /// Loaded into a sandbox, it is in the environments that are made afterwards too.
    pub const TRACEBACK: Self = Self(1 << 9);
    /// No library.
    pub const NONE: Self = Self(0);
    /// Every library.
    pub const ALL: Self = Self(u32::MAX);
    /// All but [`StdLib::DEBUG`]. This is no sandbox: it has files and processes.
    pub const ALL_SAFE: Self = Self(!Self::DEBUG.0);

    /// Whether it has all of `libraries`.
    pub fn contains(self, libraries: Self) -> bool {
        self & libraries == libraries
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $assign:ident $assign_method:ident;)*) => {$(
        impl $operator for StdLib {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl $assign for StdLib {
            fn $assign_method(&mut self, other: Self) {
                self.0.$assign_method(other.0);
            }
        }
    )*};
}

operators! {
    BitAnd bitand BitAndAssign bitand_assign;
    BitOr bitor BitOrAssign bitor_assign;
    BitXor bitxor BitXorAssign bitxor_assign;
}

/// The settings that a runtime is made with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LuaOptions {
    /// The version of Lua that it speaks: 5.4, or under the `lua55` feature 5.5.
    pub version: LuaVersion,
    /// Whether a string that a script throws reaches the outermost call as mlua gives it: an [`Error::RuntimeError`] whose
    /// text ends with the traceback. That is slower than an [`Error::ScriptError`], and has no structure. It is on by
    /// default under the `lua54` feature, where it goes for every thrown value but a table.
    pub text_errors: bool,
    /// Whether an error's traceback shows a function of a loaded module as Lua does, such as `function 'json.decode'`, and not
    /// as its caller names it. That takes a search of `package.loaded` for each call in the traceback. It is on by default
    /// under the `lua54` feature.
    pub module_names: bool,
    /// Accepted as mlua's, and ignored: no script catches a panic.
    pub catch_rust_panics: bool,
    /// Accepted as mlua's, and ignored: coroutines are too cheap to pool.
    pub thread_pool_size: usize,
}

impl LuaOptions {
    /// The default settings.
    pub const fn new() -> Self {
        Self {
            version: DEFAULT_VERSION,
            text_errors: LIKE_MLUA,
            module_names: LIKE_MLUA,
            catch_rust_panics: false,
            thread_pool_size: 0,
        }
    }

    /// Sets [`LuaOptions::version`](#structfield.version).
    ///
    /// ```
    /// use perilune::{Lua, LuaOptions, LuaVersion, StdLib};
    ///
    /// let lua = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().version(LuaVersion::Lua55))?;
    /// assert_eq!(lua.load("(function(...rest) return rest.n end)(7, 8)").eval::<i64>()?, 2);
    /// # perilune::Result::Ok(())
    /// ```
    #[must_use]
    pub const fn version(mut self, version: LuaVersion) -> Self {
        self.version = version;
        self
    }

    /// Sets [`LuaOptions::text_errors`](#structfield.text_errors).
    #[must_use]
    pub const fn text_errors(mut self, is_on: bool) -> Self {
        self.text_errors = is_on;
        self
    }

    /// Sets [`LuaOptions::module_names`](#structfield.module_names).
    #[must_use]
    pub const fn module_names(mut self, is_on: bool) -> Self {
        self.module_names = is_on;
        self
    }

    /// Sets [`LuaOptions::catch_rust_panics`](#structfield.catch_rust_panics).
    #[must_use]
    pub const fn catch_rust_panics(mut self, is_on: bool) -> Self {
        self.catch_rust_panics = is_on;
        self
    }

    /// Sets [`LuaOptions::thread_pool_size`](#structfield.thread_pool_size).
    #[must_use]
    pub const fn thread_pool_size(mut self, size: usize) -> Self {
        self.thread_pool_size = size;
        self
    }
}

impl Default for LuaOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for Lua {
    fn default() -> Self {
        Self::new()
    }
}

impl Lua {
    /// A runtime with every library, but of `debug` only `traceback`. It compiles hot code where there is a JIT.
    pub fn new() -> Lua {
        Self::new_with(StdLib::ALL_SAFE, LuaOptions::new()).expect("a new runtime has no limit to reach")
    }

    /// A runtime with some libraries, which may not include `debug`.
    ///
    /// ```
    /// use perilune::{Lua, LuaOptions, StdLib};
    ///
    /// let lua = Lua::new_with(StdLib::STRING | StdLib::MATH, LuaOptions::new())?;
    /// assert!(lua.load("io == nil").eval::<bool>()?);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn new_with(libraries: StdLib, options: LuaOptions) -> Result<Lua> {
        refuse_debug(libraries)?;
        let lua = Self::with_libraries(libraries, options);
        lua.refuse_c_modules(libraries).map(|()| lua)
    }

    /// A runtime with every library. Under the `c-modules` feature, its `require` loads C modules too.
    ///
    /// # Safety
    /// With `debug`, a script can change what the runtime and the host take to be private, and with C modules it can run
    /// any native code. The scripts must be trusted.
    pub unsafe fn unsafe_new() -> Lua {
        // SAFETY: as the caller promises.
        unsafe { Self::unsafe_new_with(StdLib::ALL, LuaOptions::new()) }
    }

    /// A runtime with any libraries.
    ///
    /// # Safety
    /// As for [`Lua::unsafe_new`].
    pub unsafe fn unsafe_new_with(libraries: StdLib, options: LuaOptions) -> Lua {
        let lua = Self::with_libraries(libraries, options);
        #[cfg(feature = "c-modules")]
        // SAFETY: as the caller promises.
        unsafe {
            lua.allow_c_modules()
        };
        lua
    }

    fn with_libraries(libraries: StdLib, options: LuaOptions) -> Lua {
        let lua = Self::bare(options);
        lua.open_libraries(libraries, true)
            .and_then(|()| lua.set_jit_mode(JitMode::default()))
            .expect("a new runtime has no limit to reach");
        lua
    }

    /// Adds libraries, which may not include `debug`.
    pub fn load_std_libs(&self, libraries: StdLib) -> Result<()> {
        refuse_debug(libraries)?;
        self.open_libraries(libraries, false).and_then(|()| self.refuse_c_modules(libraries))
    }

    /// Has a new `package` library that cannot load C modules say so as mlua's does, for a host that was written for that.
    fn refuse_c_modules(&self, opened: StdLib) -> Result<()> {
        const REFUSAL: &str = "can't load C modules in safe mode";
        if !LIKE_MLUA || !opened.contains(StdLib::PACKAGE) || self.0.inspect().with(package::has_library_loader) {
            return Ok(());
        }
        let package: Table = self.globals().raw_get("package")?;
        let refuse = |_: &Lua, ()| Err::<(), _>(Error::SafetyError(format!("package.loadlib is disabled: {REFUSAL}")));
        package.raw_set("loadlib", self.create_function(refuse)?)?;
        let searchers: Table = package.raw_get("searchers")?;
        searchers.raw_set(3, self.create_function(|_, ()| Ok(REFUSAL))?)?;
        searchers.raw_set(4, Value::Nil)
    }

    fn open_libraries(&self, libraries: StdLib, wants_basic: bool) -> Result<()> {
        let session = self.0.enter()?;
        let is_wanted = |name| StdLib::named(name).map_or(wants_basic, |library| libraries.contains(library));
        let mut wanted = LIBRARIES.iter().filter(|(name, _)| is_wanted(name));
        session.check(wanted.try_for_each(|(_, open)| session.with(open)))?;
        if libraries.contains(StdLib::TRACEBACK) {
            session.check(session.with(debug::open_traceback))?;
            session.check(session.with(sandbox::allow_traceback))?;
        }
        Ok(())
    }

    /// The version of Lua that it speaks.
    pub fn version(&self) -> LuaVersion {
        self.0.inspect().with(|context| context.objects.version)
    }

    /// The table of globals.
    #[inline]
    pub fn globals(&self) -> Table {
        let session = self.0.inspect();
        Table(Handle::new(&session, session.with(|context| context.objects.globals()).into()))
    }

    /// Makes `globals` the table of globals of the code that is loaded from now on.
    pub fn set_globals(&self, globals: Table) -> Result<()> {
        let session = self.0.enter()?;
        globals.0.raw_in(&session)?;
        session.check(session.with(|context| context.set_globals(globals.object())))
    }

    /// Makes `require(name)` give `module`. In a [sandbox](Lua::sandbox), this and [`Lua::preload_module`] add a `require`
    /// that finds nothing else.
    pub fn register_module(&self, name: &str, module: impl IntoLua) -> Result<()> {
        self.offer_module("_LOADED", name, module)
    }

    /// Makes the first `require(name)` call `loader` for the module.
    pub fn preload_module(&self, name: &str, loader: Function) -> Result<()> {
        self.offer_module("_PRELOAD", name, loader)
    }

    fn offer_module(&self, table: &str, name: &str, value: impl IntoLua) -> Result<()> {
        let session = self.0.enter()?;
        self.registry_table(table)?.raw_set(name, value)?;
        session.check(session.with(sandbox::allow_require))
    }

    /// Makes the next `require(name)` load the module again.
    pub fn unload_module(&self, name: &str) -> Result<()> {
        self.registry_table("_LOADED")?.raw_set(name, Value::Nil)
    }
}

fn refuse_debug(libraries: StdLib) -> Result<()> {
    if libraries.contains(StdLib::DEBUG) {
        return Err(Error::SafetyError("the debug library needs Lua::unsafe_new or Lua::unsafe_new_with".into()));
    }
    Ok(())
}
