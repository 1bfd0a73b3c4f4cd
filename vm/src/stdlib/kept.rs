//! Rust state that a builtin keeps in its frame while script code runs.

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;

use crate::heap::Gc;
use crate::native::Call;
use crate::object::{Foreign, Userdata};

struct State<T>(RefCell<T>);

impl<T: 'static> Foreign for State<T> {}

/// A `T` that one value of the running frame owns. It holds no Lua values, and no script can reach it.
pub(super) struct Kept<T>(Gc<Userdata>, PhantomData<T>);

impl<T: 'static> Kept<T> {
    /// Pushes `state` on the frame.
    pub fn push(call: &mut Call, state: T) -> Self {
        let owner = call.objects.new_userdata(Box::new(State(RefCell::new(state))), 0);
        call.push(owner);
        Self(owner, PhantomData)
    }

    /// The state that was pushed as the frame's value with this number.
    pub fn at(call: &Call, number: usize) -> Self {
        Self(call.arg(number).as_userdata().expect("the frame keeps its state here"), PhantomData)
    }

    /// The state. The borrow may last across a call, since a signal that interrupts the call ends the borrow too.
    pub fn borrow(&self) -> RefMut<'_, T> {
        self.0.data::<State<T>>().expect("the frame keeps this type of state").0.borrow_mut()
    }

    /// Tells the collector how many bytes the state holds besides itself.
    pub fn set_size(&self, call: &mut Call, bytes: usize) {
        call.objects.set_userdata_size(self.0, size_of::<State<T>>() + bytes);
    }
}
