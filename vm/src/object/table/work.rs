//! Counts the places that tables look at, in a checked build, so that tests can bound their cost without a clock.

use std::cell::Cell;

thread_local! {
    static PLACES: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
pub(crate) fn count_table_work(places: usize) {
    if cfg!(debug_assertions) {
        PLACES.set(PLACES.get().wrapping_add(places));
    }
}

/// How many items and entries this thread has passed over or moved.
pub fn table_work() -> usize {
    PLACES.get()
}
