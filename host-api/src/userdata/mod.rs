//! Rust types in Lua.
//!
//! A type describes its fields and methods through [`UserData`]. Each value of it has a count of its borrows,
//! so a script that reaches one value twice gets an error and never two references that conflict.

mod any;
mod borrowed;
mod class;
mod held;
mod host_type;
#[cfg(feature = "macros")]
#[doc(hidden)]
pub mod impl_blocks;
mod instance;
mod members;
mod meta_method;
mod metatable;
mod plain_fields;
mod receiver;
mod registry;

pub use any::AnyUserData;
pub(crate) use borrowed::spare_borrowed;
pub use borrowed::{UserDataOwned, UserDataRef, UserDataRefMut};
pub use class::Class;
pub use held::Held;
pub(crate) use host_type::HostType;
pub(crate) use instance::{Identity, Instance, Lent};
pub use members::{UserDataFields, UserDataMethods};
pub use meta_method::MetaMethod;
pub use metatable::{UserDataMetatable, UserDataMetatablePairs};
pub use registry::UserDataRegistry;

/// A Rust type that scripts can hold and use.
///
/// ```
/// use perilune::{Lua, UserData, UserDataFields, UserDataMethods};
///
/// struct Counter(i64);
///
/// impl UserData for Counter {
///     fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
///         fields.add_field_method_get("count", |_, counter| Ok(counter.0));
///     }
///
///     fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
///         methods.add_method_mut("add", |_, counter, amount: i64| Ok(counter.0 += amount));
///     }
/// }
///
/// let lua = Lua::new();
/// assert_eq!(lua.load("local counter = ...; counter:add(2); return counter.count").call::<i64>(Counter(40))?, 42);
/// # perilune::Result::Ok(())
/// ```
#[allow(unused_variables, reason = "the names are for readers of the documentation")]
pub trait UserData: Sized {
    /// Adds its fields.
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {}

    /// Adds its methods and metamethods.
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {}

    /// Adds all of its members. It runs once in each runtime, and by default calls the two above.
    fn register(registry: &mut UserDataRegistry<Self>) {
        Self::add_fields(registry);
        Self::add_methods(registry);
    }

    /// The bytes that the value owns besides itself, so that the collector keeps pace with them. It is asked as the value
    /// enters Lua. [`AnyUserData::set_heap_size`] reports a change.
    fn heap_size(&self) -> usize {
        0
    }
}
