//! What Windows and WebAssembly do in place of the calls that only Unix has.

use std::fs::File;
use std::io::{self, Read};
use std::process::{Command, ExitStatus};

pub fn run_in_foreground(mut command: Command) -> io::Result<ExitStatus> {
    command.status()
}

pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn close(_: File) -> io::Result<()> {
    Ok(())
}

pub fn read_standard_exactly(buffer: &mut [u8]) -> io::Result<usize> {
    io::stdin().read(buffer)
}
