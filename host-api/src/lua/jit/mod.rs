//! Controlling the JIT, and asking what it has done. This is the only module that knows whether there is one.

#[cfg_attr(
    all(
        feature = "jit",
        any(
            all(target_arch = "x86_64", any(unix, windows)),
            all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))
        )
    ),
    path = "present.rs"
)]
#[cfg_attr(
    not(all(
        feature = "jit",
        any(
            all(target_arch = "x86_64", any(unix, windows)),
            all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos"))
        )
    )),
    path = "absent.rs"
)]
mod backend;
mod stats;

use std::cell::RefCell;

pub(super) use backend::tune;
pub use stats::{CompiledUnit, ExitCount, FunctionCost, JitStats};

use crate::{Lua, MaybeSend, Result};

/// What is compiled to machine code. Scripts behave the same in each mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitMode {
    /// Nothing: the interpreter runs everything.
    Off,
    /// Functions and loops that have become hot.
    Tiered,
    /// Each function, before its first call. This is for testing.
    Eager,
}

impl JitMode {
    /// The modes that this platform has.
    pub const AVAILABLE: &[Self] = backend::MODES;
}

/// `Tiered` where there is a JIT, and otherwise `Off`. On Apple's processors, where the JIT has never been run, it is `Off` too.
impl Default for JitMode {
    fn default() -> Self {
        let is_untried = cfg!(all(target_arch = "aarch64", target_vendor = "apple"));
        if Self::AVAILABLE.contains(&Self::Tiered) && !is_untried { Self::Tiered } else { Self::Off }
    }
}

/// Gives the default mode to a runtime that has no [`Lua`].
#[cfg(feature = "c-modules")]
pub(super) fn set_default_mode(context: &mut perilune_vm::Context) {
    backend::set_mode(context, JitMode::default()).expect("the default mode is available");
}

/// A stage of compilation that can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitStage {
    /// The optimised intermediate form.
    Ir,
    /// The machine code. It needs the feature `disassembler`.
    Asm,
}

impl Lua {
    /// Chooses what is compiled from now on. Where there is no JIT, only [`JitMode::Off`] is accepted.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_jit_mode(perilune::JitMode::Off)?;
    /// lua.load("for _ = 1, 100000 do end").exec()?;
    /// assert_eq!(lua.jit_stats().compiled_functions, 0);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_jit_mode(&self, mode: JitMode) -> Result<()> {
        self.0.enter()?.with(|context| backend::set_mode(context, mode))
    }

    /// What the JIT has done so far.
    pub fn jit_stats(&self) -> JitStats {
        self.0.enter_to_call().map_or_else(|_| JitStats::default(), |session| session.with(backend::stats))
    }

    /// Gives `sink` the text of `stage` for each compilation from now on. The sink cannot use this runtime.
    pub fn set_jit_dump(&self, stage: JitStage, sink: impl FnMut(&str) + MaybeSend + 'static) -> Result<()> {
        let session = self.0.enter()?;
        session.lend_weakly(RefCell::new(sink), |sink| {
            session.with(|context| {
                backend::set_dump(context, stage, Box::new(move |text| _ = sink.isolate(|it| it.borrow_mut()(text))))
            })
        })
    }
}

type Sink = Box<dyn FnMut(&str)>;
