//! Finding out which machine instruction another thread is at, by interrupting it with a signal.
//!
//! The signal is `SIGURG`, which is ignored by default, so one that comes late does no harm. One that no probe has sent goes
//! on to the handler that the process had.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use parking_lot::Mutex;

/// How long a thread may take to answer. One that blocks the signal never does.
const PATIENCE: Duration = Duration::from_millis(100);
const WAIT: Duration = Duration::from_micros(250);

/// What a thread is asked to run, with the address at which it was interrupted.
type Action<'a> = &'a (dyn Fn(usize) + Sync);

/// Stands for the request while the handler runs it.
const RUNNING: *mut c_void = ptr::dangling_mut();

/// A way to interrupt one thread.
pub struct Probe {
    /// Its `pthread_t`, until it ends. The lock is held for the whole of a request.
    thread: Mutex<Option<usize>>,
    /// Null, [`RUNNING`], or the address of an [`Action`].
    request: AtomicPtr<c_void>,
}

/// Keeps a thread's probe until the thread ends.
struct Registration(Arc<Probe>);

thread_local! {
    static REGISTRATION: Registration = Registration::new();
    /// The same probe, in a form that a signal handler may read.
    static CURRENT: Cell<*const Probe> = const { Cell::new(ptr::null()) };
}

static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

impl Registration {
    fn new() -> Self {
        install_handler();
        // SAFETY: it has no preconditions.
        let thread = unsafe { libc::pthread_self() } as usize;
        let probe = Arc::new(Probe { thread: Mutex::new(Some(thread)), request: AtomicPtr::default() });
        CURRENT.set(Arc::as_ptr(&probe));
        Self(probe)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        *self.0.thread.lock() = None;
        CURRENT.set(ptr::null());
    }
}

impl Probe {
    /// That of the calling thread, unless it is ending.
    pub fn of_this_thread() -> Option<Arc<Self>> {
        REGISTRATION.try_with(|registration| registration.0.clone()).ok()
    }

    /// Has the thread run `action`, waits for that, and says whether it has. The action runs in a signal handler, so it
    /// must neither lock, allocate nor panic.
    pub fn interrupt(&self, action: Action) -> bool {
        let thread = self.thread.lock();
        let Some(id) = *thread else { return false };
        let (request, started) = (ptr::from_ref(&action).cast_mut().cast(), Instant::now());
        self.request.store(request, Ordering::Release);
        // SAFETY: the thread cannot end while the lock is held.
        unsafe { libc::pthread_kill(id as libc::pthread_t, libc::SIGURG) };
        let withdraw = || self.request.compare_exchange(request, ptr::null_mut(), Ordering::AcqRel, Ordering::Acquire);
        while !self.request.load(Ordering::Acquire).is_null() {
            if started.elapsed() > PATIENCE && withdraw().is_ok() {
                return false;
            }
            std::thread::sleep(WAIT);
        }
        true
    }

    /// Runs the request, and says whether there was one.
    fn answer(&self, address: usize) -> bool {
        let claim = |request: *mut c_void| (!request.is_null()).then_some(RUNNING);
        let Ok(request) = self.request.fetch_update(Ordering::AcqRel, Ordering::Acquire, claim) else { return false };
        // SAFETY: `interrupt` keeps the action alive until the request is null. The handler is never nested in itself.
        unsafe { (*request.cast::<Action>())(address) };
        self.request.store(ptr::null_mut(), Ordering::Release);
        true
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn install_handler() {
    static INSTALLED: Once = Once::new();
    // SAFETY: zero is valid in every field, both pointers are valid, and the handler has the form that the flags promise.
    INSTALLED.call_once(|| unsafe {
        let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        action.sa_sigaction = handle as Handler as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGURG, &action, &mut previous);
        PREVIOUS_ACTION.get_or_init(|| previous);
    });
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the pointer is null unless the thread's registration keeps the probe alive, and the system passes a context.
    if unsafe { CURRENT.get().as_ref().is_some_and(|probe| probe.answer(instruction_address(context))) } {
        return;
    }
    let is_function = |action: &&libc::sigaction| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction);
    let Some(previous) = PREVIOUS_ACTION.get().filter(is_function) else { return };
    // SAFETY: its flags say which form the handler has.
    unsafe {
        match previous.sa_flags & libc::SA_SIGINFO {
            0 => mem::transmute::<libc::sighandler_t, extern "C" fn(c_int)>(previous.sa_sigaction)(signal),
            _ => mem::transmute::<libc::sighandler_t, Handler>(previous.sa_sigaction)(signal, info, context),
        }
    }
}

/// Where the thread was, or 0 on a system whose context is not known here.
///
/// # Safety
/// `context` is what the system has passed to a signal handler.
#[allow(unreachable_code, unused_variables, reason = "each system takes one of the returns")]
unsafe fn instruction_address(context: *mut c_void) -> usize {
    // SAFETY: the caller says so.
    #[cfg(all(target_arch = "x86_64", any(target_os = "linux", target_os = "android")))]
    return unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] } as usize;
    // SAFETY: as above.
    #[cfg(all(target_arch = "x86_64", target_os = "macos"))]
    return unsafe { (*(*context.cast::<libc::ucontext_t>()).uc_mcontext).__ss.__rip } as usize;
    // SAFETY: as above.
    #[cfg(all(target_arch = "x86_64", target_os = "freebsd"))]
    return unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.mc_rip } as usize;
    // SAFETY: as above.
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    return unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.pc } as usize;
    // SAFETY: as above.
    #[cfg(all(target_arch = "aarch64", target_os = "macos"))]
    return unsafe { (*(*context.cast::<libc::ucontext_t>()).uc_mcontext).__ss.__pc } as usize;
    0
}
