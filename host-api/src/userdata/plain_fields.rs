//! The fields that `#[derive(UserData)]` finds to be numbers or booleans. Compiled code loads and stores most of those itself.

use perilune_vm::object::{PlainField, Scalar};

use super::UserDataRegistry;
use crate::definitions::Role;
use crate::{FromLua, IntoLua};

/// The type of such a field.
pub trait Plain: Copy + FromLua + IntoLua + 'static {
    const SCALAR: Scalar;
}

macro_rules! plain {
    ($($type:ty: $scalar:ident,)*) => {$(
        impl Plain for $type {
            const SCALAR: Scalar = Scalar::$scalar;
        }
    )*};
}

plain! { bool: Bool, u8: U8, i32: I32, u32: U32, i64: I64, u64: U64, f32: F32, f64: F64, }

impl Plain for isize {
    const SCALAR: Scalar = if Self::BITS == 64 { Scalar::I64 } else { Scalar::I32 };
}

impl Plain for usize {
    const SCALAR: Scalar = if Self::BITS == 64 { Scalar::U64 } else { Scalar::U32 };
}

impl<T> UserDataRegistry<T> {
    /// Adds the getter of a field, or its setter.
    ///
    /// # Safety
    /// A `T` has an `F` at `offset`, which may be given any value.
    #[doc(hidden)]
    pub unsafe fn add_plain_field<F: Plain>(&mut self, name: &str, offset: usize, is_written: bool) {
        // SAFETY: as the caller promises, and the key is that of `T`.
        let field =
            offset.try_into().ok().map(|offset| unsafe { PlainField::new(self.key.0, offset, F::SCALAR, is_written) });
        let receiver = self.receiver(name);
        if is_written {
            let set = receiver.method::<2, true, _, _>(field, move |_, value, new: F| {
                // SAFETY: as above, and the value is borrowed exclusively.
                unsafe { value.byte_add(offset).cast().write_unaligned(new) };
                Ok(())
            });
            self.setters.push((self.members.add::<F, ()>(name.into(), Role::Setter), set));
        } else {
            let get = receiver.method::<2, false, _, _>(field, move |_, value, ()| {
                // SAFETY: as above, and the value is borrowed.
                Ok(unsafe { value.byte_add(offset).cast::<F>().read_unaligned() })
            });
            self.getters.push((self.members.add::<(), F>(name.into(), Role::Getter), get));
        }
    }
}
