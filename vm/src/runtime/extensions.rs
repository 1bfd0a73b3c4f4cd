//! The state that libraries and the host keep in a runtime, by its type. The collector does not look into it.

use std::any::{Any, TypeId};

/// See the module.
#[derive(Default)]
pub struct Extensions(Vec<(TypeId, Box<dyn Any>)>);

impl Extensions {
    /// The state of this type, which is made on first use.
    #[inline]
    pub fn get<T: Any + Default>(&mut self) -> &mut T {
        // There are only a few, and builtins as hot as `math.random` ask on every call.
        let index = self.0.iter().position(|entry| entry.0 == TypeId::of::<T>()).unwrap_or_else(|| {
            self.0.push((TypeId::of::<T>(), Box::new(T::default())));
            self.0.len() - 1
        });
        // SAFETY: an extension is stored beside its own type.
        unsafe { &mut *std::ptr::from_mut(&mut *self.0[index].1).cast() }
    }
}
