//! What stands for `probe` on a system without threads.

use std::sync::Arc;

/// A way to interrupt one thread. There is none.
pub enum Probe {}

impl Probe {
    pub fn of_this_thread() -> Option<Arc<Self>> {
        None
    }

    pub fn interrupt(&self, _: &(dyn Fn(usize) + Sync)) -> bool {
        match *self {}
    }
}
