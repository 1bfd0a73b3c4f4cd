//! Where scripts were when they timed out or were interrupted.
//!
//! Hosts match on those errors as plain names, so they cannot carry a place. Each thread keeps the latest for them to show.

use std::cell::RefCell;

use super::Error;

thread_local! {
    /// Of a timeout, and of an interrupt.
    static LATEST: RefCell<[Option<String>; 2]> = const { RefCell::new([None, None]) };
}

fn with_place<R>(error: &Error, action: impl FnOnce(&mut Option<String>) -> R) -> Option<R> {
    let index = match error {
        Error::TimedOut => 0,
        Error::Interrupted => 1,
        _ => return None,
    };
    LATEST.try_with(|latest| action(&mut latest.borrow_mut()[index])).ok()
}

pub(crate) fn note(error: &Error, position: Option<String>) {
    with_place(error, |place| *place = position);
}

pub(super) fn latest(error: &Error) -> Option<String> {
    with_place(error, |place| place.clone())?
}
