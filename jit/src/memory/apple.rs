//! Code memory on Apple's processors. It is mapped with `MAP_JIT`, and each thread can either write it or run it.
//!
//! Apple allows an app with the hardened runtime only one such mapping. So all the runtimes of a process share one, which is
//! made when the first needs it, and kept.

use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

use super::Mapping;
use super::ranges::FreeRanges;

/// Only the pages that are used take memory.
const RESERVED_BYTES: usize = 1 << 30;

/// The free addresses of the mapping, once there is one.
static RESERVED: Mutex<Option<FreeRanges>> = Mutex::new(None);

fn reserve() -> io::Result<FreeRanges> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT);
    // SAFETY: the system chooses addresses that are not in use.
    match unsafe { libc::mmap(ptr::null_mut(), RESERVED_BYTES, access, flags, -1, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        start => Ok(FreeRanges::new(start as usize..start as usize + RESERVED_BYTES)),
    }
}

pub struct Pages {
    address: usize,
    size: usize,
}

impl Mapping for Pages {
    const SHARES_PAGES: bool = true;

    fn new(size: usize) -> io::Result<Self> {
        let mut reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
        let free = match &mut *reserved {
            Some(free) => free,
            none => none.insert(reserve()?),
        };
        Ok(Self { address: free.take(size).ok_or(io::ErrorKind::OutOfMemory)?, size })
    }

    fn address(&self) -> usize {
        self.address
    }

    unsafe fn write(&mut self, offset: usize, code: &[u8], _: usize) -> io::Result<()> {
        // SAFETY: the range is ours, and this thread runs no compiled code until it has given up the right to write.
        unsafe {
            libc::pthread_jit_write_protect_np(false.into());
            ptr::copy_nonoverlapping(code.as_ptr(), (self.address + offset) as *mut u8, code.len());
            libc::pthread_jit_write_protect_np(true.into());
        }
        Ok(())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: these are whole pages, whose code can no longer be reached.
        unsafe { libc::madvise(self.address as *mut _, self.size, libc::MADV_FREE) };
        if let Some(free) = &mut *RESERVED.lock().unwrap_or_else(PoisonError::into_inner) {
            free.give_back(self.address, self.size);
        }
    }
}
