//! Code memory on Windows: a section, with one view to run and another to write. The second lasts only as long as a write.

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP, FILE_MAP_EXECUTE, FILE_MAP_READ, FILE_MAP_WRITE, MEMORY_MAPPED_VIEW_ADDRESS,
    MapViewOfFile, PAGE_EXECUTE_READWRITE, UnmapViewOfFile,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::Mapping;

/// All of a section, at some address.
struct View(MEMORY_MAPPED_VIEW_ADDRESS);

impl View {
    fn new(section: &OwnedHandle, access: FILE_MAP) -> io::Result<Self> {
        // SAFETY: the handle is open, and the system chooses addresses that are not in use.
        let view = unsafe { MapViewOfFile(section.as_raw_handle(), access, 0, 0, 0) };
        if view.Value.is_null() { Err(io::Error::last_os_error()) } else { Ok(Self(view)) }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: it is a view, which nothing uses any more.
        unsafe { UnmapViewOfFile(self.0) };
    }
}

pub struct Pages {
    section: OwnedHandle,
    running: View,
}

impl Mapping for Pages {
    const SHARES_PAGES: bool = true;

    fn new(size: usize) -> io::Result<Self> {
        let size = u32::try_from(size).map_err(|_| io::ErrorKind::OutOfMemory)?;
        // SAFETY: the section has no file, no name and the default security. The result is a handle of our own, or null.
        let section = unsafe {
            let raw =
                CreateFileMappingW(INVALID_HANDLE_VALUE, ptr::null(), PAGE_EXECUTE_READWRITE, 0, size, ptr::null());
            HandleOrNull::from_raw_handle(raw)
        };
        let section = OwnedHandle::try_from(section).map_err(|_| io::Error::last_os_error())?;
        Ok(Self { running: View::new(&section, FILE_MAP_READ | FILE_MAP_EXECUTE)?, section })
    }

    fn address(&self) -> usize {
        self.running.0.Value as usize
    }

    unsafe fn write(&mut self, offset: usize, code: &[u8], _: usize) -> io::Result<()> {
        let writing = View::new(&self.section, FILE_MAP_WRITE)?;
        // SAFETY: the range lies in both views, and holds no code that can be reached.
        unsafe {
            ptr::copy_nonoverlapping(code.as_ptr(), writing.0.Value.cast::<u8>().add(offset), code.len());
            FlushInstructionCache(GetCurrentProcess(), self.running.0.Value.byte_add(offset), code.len());
        }
        Ok(())
    }
}
