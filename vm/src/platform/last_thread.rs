//! Handing a runtime's machine code from one thread to another.
//!
//! A lock orders data, but not the fetching of instructions. On AArch64, a processor may run code that another has written only
//! after an `isb` of its own. That is too slow for every call, so it is done when the runtime changes threads.

/// The thread that has used a runtime last.
#[derive(Default)]
pub struct LastThread(#[cfg(target_arch = "aarch64")] std::cell::Cell<usize>);

impl LastThread {
    /// Lets this thread run the code that others have compiled. It has just taken the runtime's lock.
    #[inline(always)]
    pub fn take_over(&self) {
        #[cfg(all(target_arch = "aarch64", not(miri)))]
        {
            thread_local!(static IDENTITY: u8 = const { 0 });
            let this = IDENTITY.with(|identity| std::ptr::from_ref(identity).addr());
            if self.0.replace(this) != this {
                // SAFETY: it is only a barrier.
                unsafe { std::arch::asm!("isb", options(nostack, preserves_flags)) };
            }
        }
    }
}
