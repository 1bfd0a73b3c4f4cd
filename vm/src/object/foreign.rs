//! Objects that carry Rust data: userdata, and native functions with state.

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::mem::offset_of;

use super::{NativeFn, PlainField, ShapeId, Slot, Table, Value};
use crate::heap::{Gc, Header};

/// Rust data that an object owns. It is dropped after the collection that finds the object dead.
pub trait Foreign: Any {
    /// Reports the values that the data keeps alive. Storing a new one needs `Objects::barrier` on the owner.
    fn trace(&self, _visit: &mut dyn FnMut(Value)) {}

    /// What the accessor that owns it does, if compiled code can do that too.
    fn plain_field(&self) -> Option<PlainField> {
        None
    }
}

/// Rust data with a metatable. It starts as a [`Table`] does, so the same code checks the class of either.
///
/// Its **payload** follows it, and then its user values. That is plain data, which costs nothing when the object dies.
#[repr(C)]
pub struct Userdata {
    pub header: Header,
    /// The shape with no fields of its metatable's class.
    pub(crate) shape: Cell<ShapeId>,
    pub metatable: Cell<Option<Gc<Table>>>,
    pub(crate) tail: Tail,
    pub(crate) owned: Owned,
}

const _: () = assert!(offset_of!(Userdata, shape) == offset_of!(Table, layout));
const _: () = assert!(offset_of!(Userdata, metatable) == offset_of!(Table, metatable));

/// Gives static data of any type, and is half the size of a reference to that.
type Describe = fn() -> &'static dyn Any;

/// A native function with state. A payload follows it too, and then its upvalues.
#[repr(C)]
pub struct NativeClosure {
    /// Its `aux` is the `Role`.
    pub header: Header,
    pub(crate) tail: Tail,
    pub function: NativeFn,
    /// The address of code that starts the frame, does what `function` does and pops the frame, or 0. See `exec/direct`.
    pub(crate) entry: usize,
    /// What its host can tell of it, such as its signature.
    pub description: Cell<Option<Describe>>,
    pub(crate) owned: Owned,
}

/// What a native function is to `__index` and `__newindex`, for which see `objects/members`, or to a debugger.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Accessor = 1,
    Directory,
    /// A C function, whose upvalues may be changed.
    External,
}

/// The sizes of what follows an object in its cell.
#[derive(Clone, Copy)]
pub(crate) struct Tail(u32);

impl Tail {
    /// # Panics
    /// If the payload has 2 KiB or more, or there are more slots than a stack holds.
    #[inline(always)]
    pub(crate) fn new(payload_bytes: usize, slots: usize) -> Self {
        let words = payload_bytes.div_ceil(PAYLOAD_ALIGNMENT);
        assert!(words < 1 << 8 && slots < 1 << 24);
        Self((slots << 8 | words) as u32)
    }

    #[inline(always)]
    pub(crate) fn payload_bytes(self) -> usize {
        usize::from(self.0 as u8) * PAYLOAD_ALIGNMENT
    }

    #[inline(always)]
    fn slots(self) -> usize {
        (self.0 >> 8) as usize
    }
}

/// The Rust data that an object owns outside the heap. An object that has ever had any is listed among the owners.
#[derive(Default)]
pub(crate) struct Owned {
    /// The bytes charged to the heap for it.
    pub charged: Cell<usize>,
    pub data: UnsafeCell<Option<Box<dyn Foreign>>>,
}

impl Owned {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&dyn Foreign> {
        // SAFETY: whoever replaces the data knows that nothing borrows it.
        unsafe { (*self.data.get()).as_deref() }
    }

    #[inline]
    fn downcast<T: Foreign>(&self) -> Option<&T> {
        (self.get()? as &dyn Any).downcast_ref()
    }

    /// # Safety
    /// There is data, and it is a `T`.
    #[inline(always)]
    unsafe fn cast<T: Foreign>(&self) -> &T {
        // SAFETY: the caller knows the type.
        unsafe { &*std::ptr::from_ref(self.get().unwrap_unchecked()).cast() }
    }
}

/// The unit and the alignment of a payload.
pub const PAYLOAD_ALIGNMENT: usize = 8;

/// Where the payload of a `T` starts.
pub(crate) const fn payload_offset<T>() -> usize {
    size_of::<T>().next_multiple_of(PAYLOAD_ALIGNMENT)
}

#[inline(always)]
fn payload_after<T, P>(object: &T) -> *mut P {
    (std::ptr::from_ref(object) as usize + payload_offset::<T>()) as *mut P
}

/// The slots of a userdata or a native function, given its own `tail`.
#[inline(always)]
fn slots_after<T>(object: &T, tail: Tail) -> &[Slot] {
    let start = payload_after::<T, Slot>(object).wrapping_byte_add(tail.payload_bytes());
    // SAFETY: the object was allocated with that many slots there.
    unsafe { std::slice::from_raw_parts(start, tail.slots()) }
}

impl Userdata {
    pub const PAYLOAD_OFFSET: usize = payload_offset::<Self>();

    /// One that has yet to get the shape that its metatable calls for.
    #[inline(always)]
    pub(crate) fn new(tail: Tail, metatable: Option<Gc<Table>>) -> Self {
        let (shape, metatable) = (Cell::new(ShapeId::EMPTY), Cell::new(metatable));
        Self { header: Header::default(), shape, metatable, tail, owned: Owned::default() }
    }

    /// A byte by which the host can tell its kinds of userdata apart. It starts as 0.
    #[inline(always)]
    pub fn kind(&self) -> &Cell<u8> {
        &self.header.aux
    }

    /// The data, if it is a `T`.
    #[inline]
    pub fn data<T: Foreign>(&self) -> Option<&T> {
        self.owned.downcast()
    }

    /// The data, without a look at its type.
    ///
    /// # Safety
    /// It is a `T`.
    #[inline(always)]
    pub unsafe fn data_unchecked<T: Foreign>(&self) -> &T {
        // SAFETY: the caller knows the type.
        unsafe { self.owned.cast() }
    }

    /// Where its payload is.
    #[inline(always)]
    pub fn payload<P>(&self) -> *mut P {
        payload_after(self)
    }

    /// The user values. Store with `Objects::store`.
    pub fn values(&self) -> &[Slot] {
        slots_after(self, self.tail)
    }
}

impl NativeClosure {
    /// Where the upvalues start, if there is no payload.
    pub const VALUES_OFFSET: usize = payload_offset::<Self>();

    #[inline(always)]
    pub(crate) fn new(tail: Tail, function: NativeFn, entry: usize) -> Self {
        Self { header: Header::default(), tail, function, entry, description: Cell::new(None), owned: Owned::default() }
    }

    /// See [`Foreign::plain_field`].
    pub fn plain_field(&self) -> Option<PlainField> {
        self.owned.get()?.plain_field()
    }

    /// The address of its direct entry, if it has one.
    pub fn entry(&self) -> Option<usize> {
        Some(self.entry).filter(|&entry| entry != 0)
    }

    #[inline(always)]
    pub(crate) fn has_role(&self, role: Role) -> bool {
        self.header.aux.get() == role as u8
    }

    #[inline(always)]
    pub(crate) fn payload<P>(&self) -> *mut P {
        payload_after(self)
    }

    /// The data, if it is a `T`.
    #[inline]
    pub fn data<T: Foreign>(&self) -> Option<&T> {
        self.owned.downcast()
    }

    /// The data, without a look at its type.
    ///
    /// # Safety
    /// There is data, and it is a `T`.
    #[inline(always)]
    pub unsafe fn data_unchecked<T: Foreign>(&self) -> &T {
        // SAFETY: the caller knows the type.
        unsafe { self.owned.cast() }
    }

    /// The upvalues. Store with `Objects::store`.
    #[inline]
    pub fn values(&self) -> &[Slot] {
        slots_after(self, self.tail)
    }
}
