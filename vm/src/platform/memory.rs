//! What the heap asks of the system beyond the allocator.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Once;

/// The size of a transparent huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// Aligned memory, which is not initialised.
pub struct Pages {
    address: usize,
    /// How the allocator gave it. Without one, it is a huge page that has been mapped.
    layout: Option<Layout>,
}

impl Pages {
    /// Memory from the allocator. The size is not 0, and the alignment is a power of two.
    pub fn new(size: usize, alignment: usize) -> Self {
        let layout = Layout::from_size_align(size.max(1), alignment).expect("the layout is valid");
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc(layout) } as usize;
        if address == 0 {
            alloc::handle_alloc_error(layout);
        }
        Self { address, layout: Some(layout) }
    }

    /// Memory that the system is asked to back with one huge page, which takes one fault and one entry of the TLB.
    pub fn huge() -> Option<Self> {
        #[cfg(target_os = "linux")]
        // SAFETY: the mapping is new, and only what lies outside its aligned part is unmapped.
        unsafe {
            use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};
            let access = ProtFlags::READ | ProtFlags::WRITE;
            if let Ok(start) = mmap_anonymous(std::ptr::null_mut(), 2 * HUGE_PAGE, access, MapFlags::PRIVATE) {
                // Mappings are placed downwards. Taking the upper part lets the next one adjoin it, and merge with it.
                let (start, end) = (start as usize, start as usize + 2 * HUGE_PAGE);
                let address = end / HUGE_PAGE * HUGE_PAGE - HUGE_PAGE;
                for spare in [start..address, address + HUGE_PAGE..end].into_iter().filter(|spare| !spare.is_empty()) {
                    _ = munmap(spare.start as _, spare.len());
                }
                _ = madvise(address as _, HUGE_PAGE, Advice::LinuxHugepage);
                return Some(Self { address, layout: None });
            }
        }
        None
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> usize {
        self.layout.map_or(HUGE_PAGE, |layout| layout.size())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        match self.layout {
            // SAFETY: the memory was allocated with this layout.
            Some(layout) => unsafe { alloc::dealloc(self.address as *mut u8, layout) },
            #[cfg(target_os = "linux")]
            // SAFETY: it is a mapping of this size.
            None => _ = unsafe { rustix::mm::munmap(self.address as _, HUGE_PAGE) },
            #[cfg(not(target_os = "linux"))]
            None => {}
        }
    }
}

/// Whether the allocator would give this much now. The memory is never touched.
pub fn can_allocate(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_given = probe.try_reserve_exact(bytes).is_ok();
    // Were it freed whole, glibc would keep more of what it is given back from then on.
    std::hint::black_box(&mut probe).shrink_to(1);
    is_given
}

/// Has the allocator take requests of up to so many bytes from its own heap. glibc makes a mapping for each large one, until it
/// has been given back one that was larger. Only a process's first call does anything.
pub fn avoid_mappings_up_to(bytes: usize) {
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| drop(std::hint::black_box(Vec::<u8>::with_capacity(bytes + (4 << 10)))));
    }
}

/// Has the system supply the pages of memory that is about to be filled. One request costs half as much as a fault for each.
pub fn prefault<T>(_memory: &mut [MaybeUninit<T>]) {
    #[cfg(all(target_os = "linux", not(miri)))]
    if size_of_val(_memory) >= 16 << 10 {
        let (range, page) = (_memory.as_mut_ptr_range(), rustix::param::page_size());
        let start = range.start.map_addr(|address| address & !(page - 1));
        // SAFETY: each of the pages holds some of the memory, and so can be written to. No content changes.
        _ = unsafe {
            rustix::mm::madvise(start.cast(), range.end.addr() - start.addr(), rustix::mm::Advice::LinuxPopulateWrite)
        };
    }
}

/// Lets the system have the pages of a range back, and says whether it took them. They stay usable.
///
/// # Safety
/// The range is allocated, and nothing in it is needed.
pub unsafe fn discard_pages(_range: Range<usize>) -> bool {
    #[cfg(target_os = "linux")]
    if [_range.start, _range.end].iter().all(|end| end.is_multiple_of(rustix::param::page_size())) {
        // SAFETY: these are whole pages, which the caller gives up.
        return unsafe { rustix::mm::madvise(_range.start as _, _range.len(), rustix::mm::Advice::LinuxDontNeed) }
            .is_ok();
    }
    false
}

/// Has the allocator give the system the free pages that lie between those in use. Only glibc's needs telling.
pub fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
