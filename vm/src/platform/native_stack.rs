//! How much of the thread's own stack is left.
//!
//! All recursion in Rust whose depth a script or a value decides asks here, and fails with an error before the stack ends.
//! The system knows nothing of a stack that the host has made, such as a fiber's. There, as on a system that does not tell,
//! the room seems to be large, and only the fixed limits on depth apply.

use std::cell::Cell;

/// What the deepest work that does not recurse needs: a builtin, a collection, an error's message, or a signal's handler.
const LEAF: usize = if cfg!(unoptimised) { 24 << 10 } else { 16 << 10 };
/// The interpreter's frame, with those of the calls that lead to it.
const INTERPRETER: usize = if cfg!(unoptimised) { 36 << 10 } else { 8 << 10 };
/// The least in which a script can run.
pub const MINIMUM: usize = INTERPRETER + LEAF;
/// What nested calls leave, so that the innermost can still call the host or compile.
pub const RESERVE: usize = MINIMUM + (16 << 10);

/// The error when there is no room, in PUC Lua's words.
pub const OVERFLOW: &str = "C stack overflow";

const NOT_ASKED: usize = usize::MAX;

thread_local! {
    /// The lowest address of this thread's stack, or 0 if the system does not tell.
    static END: Cell<usize> = const { Cell::new(NOT_ASKED) };
}

/// Roughly the stack pointer.
#[cfg(not(threaded))]
#[inline(always)]
pub fn position() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    std::ptr::from_ref(&marker) as usize
}

/// The stack pointer. A function that took the address of a local instead could not end by jumping to another.
#[cfg(threaded)]
#[inline(always)]
pub fn position() -> usize {
    let pointer: u64;
    // SAFETY: it only copies a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags));
    }
    pointer as usize
}

/// Whether so many bytes are left. Where they are, it takes one comparison.
#[inline(always)]
pub fn has_room(bytes: usize) -> bool {
    position().wrapping_sub(bytes) > END.get() || room() >= bytes
}

/// Whether recursion must stop here.
#[inline]
pub fn is_exhausted() -> bool {
    !has_room(LEAF)
}

/// The bytes that are left.
#[cold]
#[inline(never)]
pub fn room() -> usize {
    if END.get() == NOT_ASKED {
        END.set(thread_end().unwrap_or(0));
    }
    position().checked_sub(END.get()).unwrap_or(usize::MAX)
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn thread_end() -> Option<usize> {
    main_thread_end().or_else(|| {
        let mut attributes = std::mem::MaybeUninit::uninit();
        let (attributes, mut end, mut size) = (attributes.as_mut_ptr(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are read and destroyed only once the first call has initialised them.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes) != 0 {
                return None;
            }
            let status = libc::pthread_attr_getstack(attributes, &mut end, &mut size);
            libc::pthread_attr_destroy(attributes);
            (status == 0).then_some(end as usize)
        }
    })
}

/// The end of the process's first stack, if that is the one in use. For that stack glibc would read `/proc`, which is slow
/// and may be absent, and musl would give only the part that has been used so far.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn main_thread_end() -> Option<usize> {
    /// The kernel maps nothing else this near to that stack, whatever its limit is.
    const MAX_SIZE: usize = 64 << 20;

    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer can be written to. If a call fails it leaves a 0, and then no position is in range.
    let name = unsafe {
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        libc::getauxval(libc::AT_EXECFN) as usize
    };
    let size = usize::try_from(limit.rlim_cur).map_or(MAX_SIZE, |size| size.min(MAX_SIZE));
    // The kernel puts the program's name at the very top.
    let top = name + libc::PATH_MAX as usize;
    top.checked_sub(size).filter(|&end| (end..top).contains(&position()))
}

#[cfg(target_vendor = "apple")]
fn thread_end() -> Option<usize> {
    // SAFETY: the calls only read what the system knows of the running thread.
    unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread) as usize).checked_sub(libc::pthread_get_stacksize_np(thread))
    }
}

#[cfg(windows)]
fn thread_end() -> Option<usize> {
    /// The guard pages, and what Rust keeps for its report of an overflow.
    const UNUSABLE: usize = 32 << 10;

    let (mut end, mut top) = (0, 0);
    // SAFETY: both pointers can be written to.
    unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(&mut end, &mut top) };
    Some(end + UNUSABLE)
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
fn thread_end() -> Option<usize> {
    None
}
