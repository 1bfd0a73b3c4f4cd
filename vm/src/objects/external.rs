//! What code in another language needs of objects: memory that it lays out itself, and strings that end in a NUL.
//!
//! Such memory **trails** the slots of its userdata, in the same cell. So it never moves, and the userdata dies for free.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Release;

use super::Objects;
use super::strings::SharedBuffer;
use crate::heap::{Gc, Header, OutOfMemory, cell_size, size_class};
use crate::object::{LuaStr, Slot, Tail, Thread, Userdata, Value, payload_offset};

/// The [`Userdata::kind`] of one that has a block.
const HAS_BLOCK: u8 = u8::MAX;
/// That of `max_align_t`.
const BLOCK_ALIGNMENT: usize = 16;

/// The word after a userdata's slots.
#[inline(always)]
fn trailer(slots: &[Slot]) -> *mut usize {
    slots.as_ptr_range().end.addr() as *mut usize
}

impl Userdata {
    /// Its memory, if [`Objects::try_new_block`] made it.
    #[inline(always)]
    pub fn block(&self) -> Option<NonNull<[u8]>> {
        (self.kind().get() == HAS_BLOCK).then(|| {
            let size = trailer(self.values());
            let start = (size.addr() + size_of::<usize>()).next_multiple_of(BLOCK_ALIGNMENT) as *mut u8;
            // SAFETY: the size trails the slots of this kind, and no cell lies at null.
            unsafe { NonNull::slice_from_raw_parts(NonNull::new_unchecked(start), size.read()) }
        })
    }
}

impl Objects {
    /// A userdata with `size` bytes that are not initialised, and `count` user values, all nil.
    #[inline]
    pub fn try_new_block(&mut self, size: usize, count: u16) -> Result<Gc<Userdata>, OutOfMemory> {
        let start = payload_offset::<Userdata>() + usize::from(count) * size_of::<Slot>() + size_of::<usize>();
        // A cell is aligned only as a word is.
        let cell = self.try_allocate((start + BLOCK_ALIGNMENT - size_of::<usize>()).saturating_add(size.max(1)))?;
        // SAFETY: the cell is fresh, and has room for the object, its slots and the size.
        unsafe {
            let userdata = Gc::emplace(cell, Userdata::new(Tail::new(0, count.into()), None));
            userdata.kind().set(HAS_BLOCK);
            userdata.values().iter().for_each(|slot| slot.set(Value::NIL));
            trailer(userdata.values()).write(size);
            Ok(userdata)
        }
    }

    /// Gives a coroutine its [`Thread::companion`].
    pub fn set_companion(&mut self, thread: Gc<Thread>, companion: Gc<Userdata>) {
        thread.companion.set(Some(companion));
        self.barrier(thread.into(), companion.into());
    }

    /// The bytes of a string, followed by a NUL. They stay where they are for as long as the string lives.
    #[inline(always)]
    pub fn terminated(&mut self, string: Gc<LuaStr>) -> NonNull<u8> {
        if string.bytes().len() >= LuaStr::MIN_PADDED {
            self.terminate(string);
        }
        NonNull::from(string.bytes()).cast()
    }

    fn terminate(&mut self, string: Gc<LuaStr>) {
        let length = string.bytes().len();
        let has_room = match string.shared_buffer() {
            // SAFETY: a shared string keeps its buffer alive.
            Some(buffer) => unsafe { &*(buffer as *const SharedBuffer) }.seal_after(length),
            None => {
                let used = LuaStr::BYTES_OFFSET + length;
                used < self.heap.large_size(string.address()).unwrap_or_else(|| cell_size(size_class(used)))
            }
        };
        if !has_room {
            self.move_to_own_buffer(string);
        }
        // SAFETY: the byte lies in the string's cell or buffer, and belongs to no string.
        unsafe { string.data().add(length).write(0) };
    }

    /// The bytes may be borrowed, so they also stay where they were.
    #[cold]
    fn move_to_own_buffer(&mut self, string: Gc<LuaStr>) {
        let bytes = string.bytes();
        let cell = self.allocate(size_of::<SharedBuffer>() + bytes.len() + 1);
        // SAFETY: the cell is fresh, and has room for the prefix and the bytes, which do not change by moving.
        unsafe {
            cell.cast().write(SharedBuffer::sealed(bytes.len(), string.shared_buffer()));
            let data = cell.as_ptr().add(size_of::<SharedBuffer>());
            data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            string.data.store(data, Release);
        }
        string.header.set(Header::SHARED);
        if self.is_marked(string.into()) {
            self.heap.mark(cell.as_ptr() as usize);
        }
    }
}
