//! Values that Rust code keeps alive.
//!
//! A root's place never moves, so its holder reads it without the runtime, and needs only one word to name it.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::object::Value;

const FIRST_CHUNK: usize = 16;
const MAX_CHUNK: usize = 4096;

struct Place {
    /// In a free place, a light userdata that is the address of the next one, or 0.
    value: Cell<Value>,
    owner: Cell<*const ()>,
    number: u32,
}

/// A place among the [`Roots`]. Its holder releases it once. Like a `Gc`, it is used only with its own runtime, and not after that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(NonNull<Place>);

// SAFETY: it is only an address, until it is used with its runtime.
unsafe impl Send for Root {}
// SAFETY: as above.
unsafe impl Sync for Root {}

impl Root {
    #[inline(always)]
    fn place(&self) -> &Place {
        // SAFETY: the runtime keeps its places for as long as it lasts.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn value(self) -> Value {
        self.place().value.get()
    }

    /// A number that no other root of its runtime has.
    pub fn number(self) -> u32 {
        self.place().number
    }

    /// Where it has the word that was given to [`Roots::set_owner`]. That stays the same for as long as the runtime lasts.
    #[inline(always)]
    pub fn owner(self) -> NonNull<*const ()> {
        NonNull::from(&self.place().owner).cast()
    }
}

/// Values that the collector starts from.
pub struct Roots {
    chunks: Vec<NonNull<[Place]>>,
    free: *const Place,
    owner: *const (),
}

impl Default for Roots {
    fn default() -> Self {
        Self { chunks: Vec::new(), free: std::ptr::null(), owner: std::ptr::null() }
    }
}

impl Roots {
    /// Has every root lead to whatever owns the runtime.
    pub fn set_owner(&mut self, owner: *const ()) {
        self.owner = owner;
        self.places().for_each(|place| place.owner.set(owner));
    }

    #[inline(always)]
    pub fn add(&mut self, value: Value) -> Root {
        let root = Root(NonNull::new(self.free.cast_mut()).unwrap_or_else(|| self.grow()));
        self.free = std::ptr::with_exposed_provenance(root.value().bits() as usize);
        self.set(root, value);
        root
    }

    /// Gives the first of more free places.
    #[cold]
    #[inline(never)]
    fn grow(&mut self) -> NonNull<Place> {
        let (first, value) = (self.capacity(), Value::light_userdata(0));
        let place = |number| Place { value: Cell::new(value), owner: Cell::new(self.owner), number: number as u32 };
        let chunk = NonNull::from(Box::leak(
            (first..first + first.clamp(FIRST_CHUNK, MAX_CHUNK)).map(place).collect::<Box<_>>(),
        ));
        self.chunks.push(chunk);
        // SAFETY: it has just been made.
        let places = unsafe { chunk.as_ref() };
        for (place, next) in places.iter().zip(&places[1..]) {
            place.value.set(Value::light_userdata(std::ptr::from_ref(next).expose_provenance()));
        }
        chunk.cast()
    }

    #[inline(always)]
    pub fn get(&self, root: Root) -> Value {
        root.value()
    }

    #[inline(always)]
    pub fn set(&mut self, root: Root, value: Value) {
        root.place().value.set(value);
    }

    /// Lets go of a value, and gives it.
    #[inline(always)]
    pub fn release(&mut self, root: Root) -> Value {
        let next = std::mem::replace(&mut self.free, root.0.as_ptr());
        root.place().value.replace(Value::light_userdata(next.expose_provenance()))
    }

    /// How many places there are, free ones too.
    pub(crate) fn capacity(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }

    /// What the places hold, which is no object in those that are free.
    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        self.places().map(|place| place.value.get())
    }

    fn places<'a>(&self) -> impl Iterator<Item = &'a Place> + use<'a> {
        // SAFETY: the chunks last as long as the runtime, and change only through their cells.
        self.chunks.clone().into_iter().flat_map(|chunk| unsafe { chunk.as_ref() })
    }
}

impl Drop for Roots {
    fn drop(&mut self) {
        // SAFETY: each chunk came from a box, and nothing uses its places after the runtime.
        self.chunks.iter().for_each(|chunk| drop(unsafe { Box::from_raw(chunk.as_ptr()) }));
    }
}
