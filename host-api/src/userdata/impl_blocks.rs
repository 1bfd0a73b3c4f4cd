//! How `#[derive(UserData)]` finds the `#[userdata_impl]` blocks of a type that is not generic, wherever they are.

use std::any::Any;

pub use inventory::submit;

use super::UserDataRegistry;

/// Adds a block's members to a registry, if that is of the block's type.
pub struct ImplBlock(pub fn(&mut dyn Any));

inventory::collect!(ImplBlock);

/// A type whose registration looks for its blocks.
#[diagnostic::on_unimplemented(message = "`{Self}` must derive `UserData`, and not be an alias of a generic type")]
pub trait HasImplBlocks: Sized + 'static {
    /// Adds the members of all of them.
    fn register_blocks(registry: &mut UserDataRegistry<Self>) {
        inventory::iter::<ImplBlock>.into_iter().for_each(|block| block.0(registry));
    }

    /// Has `register` add those of one, if `registry` is of this type.
    fn register_block(registry: &mut dyn Any, register: fn(&mut UserDataRegistry<Self>)) {
        registry.downcast_mut().map(register);
    }
}
