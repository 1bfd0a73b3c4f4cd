//! The back end where there is no JIT.

use perilune_vm::Context;

use super::{JitMode, JitStage, JitStats, Result, Sink};
use crate::Error;

pub(super) const MODES: &[JitMode] = &[JitMode::Off];

pub(super) fn set_mode(_: &mut Context, mode: JitMode) -> Result<()> {
    if mode == JitMode::Off { Ok(()) } else { Err(Error::JitUnavailable) }
}

pub(super) fn set_dump(_: &mut Context, _: JitStage, _: Sink) -> Result<()> {
    Err(Error::JitUnavailable)
}

pub(in crate::lua) fn tune(_: &mut Context, _: &str, _: u32) -> bool {
    false
}

pub(super) fn stats(_: &mut Context) -> JitStats {
    JitStats::default()
}
