//! What the heap asks of the system beyond the allocator.

use std::mem::MaybeUninit;
use std::ops::Range;

/// Whether the allocator would give this much now. The memory is never touched.
pub fn can_allocate(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_given = probe.try_reserve_exact(bytes).is_ok();
    // Were it freed whole, glibc would keep more of what it is given back from then on.
    std::hint::black_box(&mut probe).shrink_to(1);
    is_given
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
