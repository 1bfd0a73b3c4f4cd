//! The state that libraries and the host keep in a runtime, by its type. The collector does not look into it.

use std::any::{Any, TypeId};
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

const HINTS: usize = 32;

/// See the module. A state keeps its address for as long as the runtime lasts.
#[derive(Default)]
pub struct Extensions {
    entries: Vec<(TypeId, Box<dyn Any>)>,
    /// By the hash of a type, the index of the entry that was last asked for. Hot builtins ask on every call.
    hints: [u8; HINTS],
}

impl Extensions {
    /// The state of this type, which is made on first use.
    #[inline(always)]
    pub fn get<T: Any + Default>(&mut self) -> &mut T {
        let hint = FixedState::default().hash_one(TypeId::of::<T>()) as usize % HINTS;
        let mut index = usize::from(self.hints[hint]);
        if self.entries.get(index).is_none_or(|entry| entry.0 != TypeId::of::<T>()) {
            index = self.index_of::<T>();
            self.hints[hint] = index as u8;
        }
        // SAFETY: an extension is stored beside its own type.
        unsafe { &mut *std::ptr::from_mut(&mut *self.entries[index].1).cast() }
    }

    #[cold]
    fn index_of<T: Any + Default>(&mut self) -> usize {
        self.entries.iter().position(|entry| entry.0 == TypeId::of::<T>()).unwrap_or_else(|| {
            self.entries.push((TypeId::of::<T>(), Box::new(T::default())));
            self.entries.len() - 1
        })
    }
}
