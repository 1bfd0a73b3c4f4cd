//! Adding code to a mapping, in such a way that what it already holds can still run whichever step the system refuses.
//!
//! Linux can move pages over others in one step. So there code is written into a copy, which is made executable before it
//! takes the place of the original, and small functions share a page. Elsewhere each piece of code has pages of its own.

use std::io;

use crate::masm::CodeRules;

pub fn size() -> usize {
    // SAFETY: the call has no precondition, and every system knows this setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// What the offset and the room of each piece of code are multiples of.
pub fn alignment(rules: &CodeRules) -> usize {
    if cfg!(target_os = "linux") { rules.alignment } else { size() }
}

/// Writes `code` at `offset`, and makes it executable.
///
/// # Safety
/// `pages` are whole pages of a private mapping. `offset` is aligned, and no code can be reached between it and the first
/// aligned offset after `code`.
#[cfg(target_os = "linux")]
pub unsafe fn write(pages: &mut [u8], offset: usize, code: &[u8]) -> io::Result<()> {
    /// Each copy stays a mapping of its own, and a process may have only so many. This trades their number against copying.
    const PAGES_PER_COPY: usize = 4;

    let unit = PAGES_PER_COPY * size();
    let (start, end) = (offset / unit * unit, (offset + code.len()).next_multiple_of(unit).min(pages.len()));
    let (original, length) = (&mut pages[start..end], end - start);
    let mut copy = memmap2::MmapOptions::new().len(length).populate().map_anon()?;
    copy.copy_from_slice(original);
    copy[offset - start..][..code.len()].copy_from_slice(code);
    let copy = copy.make_exec()?;
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    // SAFETY: the copy differs only where no code can be reached. The kernel checks its limits before it unmaps the original.
    let moved = unsafe { libc::mremap(copy.as_ptr().cast_mut().cast(), length, length, flags, original.as_mut_ptr()) };
    if moved == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // Its old addresses may be someone else's by now.
    std::mem::forget(copy);
    Ok(())
}

/// Writes `code` at `offset`, and makes it executable.
///
/// # Safety
/// As on Linux.
#[cfg(not(target_os = "linux"))]
pub unsafe fn write(pages: &mut [u8], offset: usize, code: &[u8]) -> io::Result<()> {
    let protect = |pages: &mut [u8], protection| {
        // SAFETY: these are whole pages, and hold no code that can be reached.
        let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), protection) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    let pages = &mut pages[offset..][..code.len().next_multiple_of(size())];
    protect(pages, libc::PROT_READ | libc::PROT_WRITE)?;
    pages[..code.len()].copy_from_slice(code);
    protect(pages, libc::PROT_READ | libc::PROT_EXEC)
}
