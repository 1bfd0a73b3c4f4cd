//! Finding out which machine instruction another thread is at, by suspending it.

use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};
use std::sync::Arc;

use windows_sys::Win32::System::Threading::{GetCurrentThread, ResumeThread, SuspendThread};

/// A way to interrupt one thread.
pub struct Probe(OwnedHandle);

thread_local! {
    static PROBE: Option<Arc<Probe>> = {
        // SAFETY: this handle is always valid, and its copy names the thread from anywhere.
        let this = unsafe { BorrowedHandle::borrow_raw(GetCurrentThread()) };
        this.try_clone_to_owned().ok().map(|thread| Arc::new(Probe(thread)))
    };
}

impl Probe {
    /// That of the calling thread, unless it is ending.
    pub fn of_this_thread() -> Option<Arc<Self>> {
        PROBE.try_with(Clone::clone).ok()?
    }

    /// Runs `action` while the thread stands still, and says whether it has. The thread may hold any lock, so the action must
    /// neither lock, allocate nor panic.
    pub fn interrupt(&self, action: &(dyn Fn(usize) + Sync)) -> bool {
        // SAFETY: it is another thread's handle, and that thread is resumed whatever happens between.
        unsafe {
            let is_suspended = SuspendThread(self.0.as_raw_handle()) != u32::MAX;
            if is_suspended {
                action(self.instruction_address());
                ResumeThread(self.0.as_raw_handle());
            }
            is_suspended
        }
    }

    /// Where the suspended thread is, or 0. Asking also waits for it to have stopped.
    #[cfg(target_arch = "x86_64")]
    fn instruction_address(&self) -> usize {
        use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, CONTEXT_CONTROL_AMD64, GetThreadContext};

        #[repr(align(16))]
        struct Aligned(CONTEXT);

        let mut context = Aligned(CONTEXT { ContextFlags: CONTEXT_CONTROL_AMD64, ..Default::default() });
        // SAFETY: the context can be written to, and is aligned as the system needs. A failure leaves it as it is.
        unsafe { GetThreadContext(self.0.as_raw_handle(), &mut context.0) };
        context.0.Rip as usize
    }

    /// There is no compiled code here.
    #[cfg(not(target_arch = "x86_64"))]
    fn instruction_address(&self) -> usize {
        0
    }
}
