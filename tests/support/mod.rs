//! What the test binaries share.

use std::process::Command;

/// The modes that this platform has.
pub const MODES: &[&str] =
    if perilune::JitMode::AVAILABLE.len() > 1 { &["-no-jit", "-jit", "-jit=eager"] } else { &["-no-jit"] };

/// The command, out of reach of the user's own settings.
pub fn perilune() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perilune"));
    for variable in ["LUA_INIT", "LUA_PATH", "LUA_CPATH"] {
        command.env_remove(variable).env_remove(format!("{variable}_5_4"));
    }
    command.env_remove("NO_COLOR");
    command
}

/// What the command has written, with the line ends that it has everywhere but on Windows.
#[allow(dead_code, reason = "not every test binary reads output")]
pub fn with_lf(written: &[u8]) -> Vec<u8> {
    let is_added = |index: usize| cfg!(windows) && written[index..].starts_with(b"\r\n");
    (0..written.len()).filter(|&index| !is_added(index)).map(|index| written[index]).collect()
}
