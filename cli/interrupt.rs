//! Ctrl-C. While a script runs, the first one throws `interrupted!` in it. A second, or one at any other time, ends the
//! process, so a script that catches the error can still be stopped.

use std::sync::atomic::{AtomicPtr, Ordering};

use perilune::{InterruptHandle, Lua};

/// What the signal handler reaches: the handle of the latest session. None is ever freed, since a handler may be using it.
static TARGET: AtomicPtr<InterruptHandle> = AtomicPtr::new(std::ptr::null_mut());

/// Directs Ctrl-C to a runtime.
pub struct CtrlC(&'static InterruptHandle);

impl CtrlC {
    pub fn new(lua: &Lua) -> Self {
        let handle: &InterruptHandle = Box::leak(Box::new(lua.interrupt_handle()));
        TARGET.store(std::ptr::from_ref(handle).cast_mut(), Ordering::Release);
        Self(handle)
    }

    /// Lets Ctrl-C interrupt the script that `action` runs.
    pub fn during<R>(&self, action: impl FnOnce() -> R) -> R {
        let outcome = with_handler(action);
        // One that came too late for this script is not meant for the next.
        self.0.reset();
        outcome
    }
}

fn interrupt_target() {
    // SAFETY: it is null, or points to a handle that is never freed or changed.
    if let Some(target) = unsafe { TARGET.load(Ordering::Acquire).as_ref() } {
        target.throw_interrupted();
    }
}

#[cfg(unix)]
fn with_handler<R>(action: impl FnOnce() -> R) -> R {
    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

    extern "C" fn on_signal(_: std::ffi::c_int) {
        interrupt_target();
    }

    // Without `SA_RESTART`, the signal also breaks a wait for input.
    let once = SigAction::new(SigHandler::Handler(on_signal), SaFlags::SA_RESETHAND, SigSet::empty());
    // SAFETY: the handler neither blocks nor allocates.
    let previous = unsafe { sigaction(Signal::SIGINT, &once) };
    let outcome = action();
    if let Ok(previous) = previous {
        // SAFETY: this puts back what the process had.
        _ = unsafe { sigaction(Signal::SIGINT, &previous) };
    }
    outcome
}

#[cfg(windows)]
fn with_handler<R>(action: impl FnOnce() -> R) -> R {
    use std::sync::atomic::AtomicBool;

    use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};

    static IS_FIRST: AtomicBool = AtomicBool::new(false);

    /// Says whether it has dealt with the event. If not, the system ends the process.
    extern "system" fn on_event(event: u32) -> i32 {
        (event == CTRL_C_EVENT && IS_FIRST.swap(false, Ordering::Relaxed)).then(interrupt_target).is_some().into()
    }

    // SAFETY: the handler may run on any thread.
    let install = |is_wanted: bool| unsafe { SetConsoleCtrlHandler(Some(on_event), is_wanted.into()) };
    IS_FIRST.store(true, Ordering::Relaxed);
    install(true);
    let outcome = action();
    install(false);
    outcome
}

/// Elsewhere, the first Ctrl-C ends the process.
#[cfg(not(any(unix, windows)))]
fn with_handler<R>(action: impl FnOnce() -> R) -> R {
    action()
}
