//! Code memory on any Unix. Each piece of code has pages of its own, which are writable only until it has been written.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use super::{Mapping, page_size};

pub struct Pages(MmapMut);

impl Mapping for Pages {
    const SHARES_PAGES: bool = false;

    fn new(size: usize) -> io::Result<Self> {
        MmapOptions::new().len(size).no_reserve_swap().map_anon().map(Self)
    }

    fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    unsafe fn write(&mut self, offset: usize, code: &[u8], _: usize) -> io::Result<()> {
        let protect = |pages: &mut [u8], protection| {
            // SAFETY: these are whole pages, and hold no code that can be reached.
            let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), protection) };
            if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        };
        let pages = &mut self.0[offset..][..code.len().next_multiple_of(page_size())];
        protect(pages, libc::PROT_READ | libc::PROT_WRITE)?;
        pages[..code.len()].copy_from_slice(code);
        protect(pages, libc::PROT_READ | libc::PROT_EXEC)
    }
}
