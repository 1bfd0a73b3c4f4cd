//! What the test binaries share.

use std::process::Command;

/// The modes that this platform has.
pub const MODES: &[&str] =
    if cfg!(all(target_arch = "x86_64", unix)) { &["-no-jit", "-jit", "-jit=eager"] } else { &["-no-jit"] };

/// The command, out of reach of the user's own settings.
pub fn perilune() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perilune"));
    for variable in ["LUA_INIT", "LUA_PATH", "LUA_CPATH"] {
        command.env_remove(variable).env_remove(format!("{variable}_5_4"));
    }
    command.env_remove("NO_COLOR");
    command
}
