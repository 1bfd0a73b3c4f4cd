//! Giving the process, and the commands that it starts, other standard streams.

use std::fs::File;
use std::io;

/// The file that is empty, and takes anything.
pub const NOTHING: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

#[derive(Clone, Copy)]
pub enum Standard {
    Input,
    Output,
    Error,
}

impl Standard {
    /// Puts a file or a pipe in this one's place, and gives what was there.
    #[cfg(unix)]
    pub fn replace(self, new: impl std::os::fd::AsFd) -> io::Result<File> {
        use std::os::fd::AsFd;

        use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};

        let (old, outcome) = match self {
            Self::Input => (io::stdin().as_fd().try_clone_to_owned()?, dup2_stdin(new)),
            Self::Output => (io::stdout().as_fd().try_clone_to_owned()?, dup2_stdout(new)),
            Self::Error => (io::stderr().as_fd().try_clone_to_owned()?, dup2_stderr(new)),
        };
        Ok(outcome.map(|()| old.into())?)
    }

    /// Puts a file or a pipe in this one's place, and gives what was there.
    #[cfg(windows)]
    pub fn replace(self, new: impl std::os::windows::io::IntoRawHandle) -> io::Result<File> {
        use std::os::windows::io::{HandleOrNull, OwnedHandle};

        use windows_sys::Win32::System::Console::{
            GetStdHandle, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
        };

        let which = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE][self as usize];
        // SAFETY: the process takes over the new handle and gives up the old one. Rust asks for them anew at each use.
        let old = unsafe {
            let old = HandleOrNull::from_raw_handle(GetStdHandle(which));
            SetStdHandle(which, new.into_raw_handle());
            old
        };
        OwnedHandle::try_from(old).map(File::from).map_err(io::Error::other)
    }
}
