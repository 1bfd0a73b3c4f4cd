//! Code memory on Linux, which can move pages over others in one step. Code is written into a copy, and that is made executable
//! before it takes the place of the original.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use super::{Mapping, page_size};

/// Each copy stays a mapping of its own, and a process may have only so many. This trades their number against copying.
const BYTES_PER_COPY: usize = 16 << 10;

pub struct Pages(MmapMut);

impl Mapping for Pages {
    const SHARES_PAGES: bool = true;

    fn new(size: usize) -> io::Result<Self> {
        MmapOptions::new().len(size).no_reserve_swap().map_anon().map(Self)
    }

    fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    unsafe fn write(&mut self, offset: usize, code: &[u8], touched: usize) -> io::Result<()> {
        let unit = BYTES_PER_COPY.max(page_size());
        let (start, end) = (offset / unit * unit, (offset + code.len()).next_multiple_of(unit).min(touched));
        let (original, length) = (&mut self.0[start..end], end - start);
        let mut copy = MmapOptions::new().len(length).populate().map_anon()?;
        copy.copy_from_slice(original);
        copy[offset - start..][..code.len()].copy_from_slice(code);
        // The kernel has the instruction caches agree with all of a page as it first becomes executable.
        let copy = copy.make_exec()?;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the copy differs only where no code can be reached. The kernel checks its limits before it unmaps the original.
        let moved =
            unsafe { libc::mremap(copy.as_ptr().cast_mut().cast(), length, length, flags, original.as_mut_ptr()) };
        if moved == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // Its old addresses may be someone else's by now.
        std::mem::forget(copy);
        Ok(())
    }
}
