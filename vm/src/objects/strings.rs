//! Making strings.

use std::cell::Cell;

use super::Objects;
use crate::bytecode::MAX_SHORT_STRING;
use crate::compiled::Assembly;
use crate::heap::{Gc, Header, OutOfMemory};
use crate::number;
use crate::object::{Kind, LuaStr, MAX_STRING_LENGTH, Slot, Value};

/// From this length on, a string that keeps growing at its end gets a buffer with room to spare.
const MIN_SHARED: usize = 192;
/// A scratch buffer that has grown past this is not kept.
const MAX_SCRATCH: usize = 64 << 10;

/// The start of a buffer whose prefixes are strings. Only the longest may append in place.
#[repr(C)]
struct SharedBuffer {
    used: Cell<u32>,
    capacity: u32,
}

impl LuaStr {
    /// The buffer that a shared string's bytes lie in.
    #[inline]
    pub(crate) fn shared_buffer(&self) -> Option<usize> {
        self.header.has(Header::SHARED).then(|| self.data as usize - size_of::<SharedBuffer>())
    }
}

impl Objects {
    /// A string of a length that the runtime or the host chose, or that has been reserved. No limit refuses it.
    ///
    /// # Panics
    /// If it is longer than [`MAX_STRING_LENGTH`].
    #[inline]
    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> Gc<LuaStr> {
        match bytes.as_ref() {
            &[byte] => self.byte_string(byte),
            bytes if bytes.len() <= MAX_SHORT_STRING => self.intern(bytes),
            bytes => {
                assert!(bytes.len() <= MAX_STRING_LENGTH, "a string is too long");
                self.copy_string(bytes, 0, 0)
            }
        }
    }

    /// A string of a length that a script chose. It does not collect.
    #[inline]
    pub fn try_string(&mut self, bytes: &[u8]) -> Result<Gc<LuaStr>, OutOfMemory> {
        if bytes.len() <= MAX_SHORT_STRING {
            Ok(self.string(bytes))
        } else {
            self.long_string(&[bytes], bytes.len(), 0)
        }
    }

    /// A string that starts with `pieces`. The caller writes the rest of it.
    pub(crate) fn long_string(
        &mut self,
        pieces: &[&[u8]],
        length: usize,
        flags: u8,
    ) -> Result<Gc<LuaStr>, OutOfMemory> {
        if length > MAX_STRING_LENGTH {
            return Err(OutOfMemory);
        }
        assert!(pieces.iter().map(|piece| piece.len()).sum::<usize>() <= length);
        let cell = self.try_allocate(LuaStr::BYTES_OFFSET + length)?;
        // SAFETY: the cell is fresh and has room for the bytes.
        Ok(unsafe { write_string(cell, pieces, length, flags, 0) })
    }

    #[inline]
    pub fn byte_string(&mut self, byte: u8) -> Gc<LuaStr> {
        self.byte_strings[usize::from(byte)].unwrap_or_else(|| {
            let string = self.intern(&[byte]);
            self.shade(string.into());
            self.byte_strings[usize::from(byte)] = Some(string);
            string
        })
    }

    #[inline(always)]
    fn copy_string(&mut self, bytes: &[u8], flags: u8, hash: u32) -> Gc<LuaStr> {
        let cell = self.allocate(LuaStr::BYTES_OFFSET + bytes.len());
        // SAFETY: the cell is fresh and has room for the bytes.
        unsafe { write_string(cell, &[bytes], bytes.len(), flags, hash) }
    }

    fn intern(&mut self, bytes: &[u8]) -> Gc<LuaStr> {
        self.strings.find(bytes).unwrap_or_else(|hash| {
            let string = self.copy_string(bytes, Header::HASHED, hash);
            self.strings.insert(string);
            string
        })
    }

    /// Lends an empty buffer, to be given back with [`Objects::recycle_buffer`].
    #[inline]
    pub(crate) fn take_buffer(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.scratch)
    }

    #[inline]
    pub(crate) fn recycle_buffer(&mut self, mut buffer: Vec<u8>) {
        if buffer.capacity() <= MAX_SCRATCH {
            buffer.clear();
            self.scratch = buffer;
        }
    }

    /// A string as it is, or a number as text.
    #[inline]
    pub fn coerce_to_string(&mut self, value: Value) -> Option<Gc<LuaStr>> {
        if let Some(string) = value.as_string() {
            return Some(string);
        }
        let mut buffer = self.take_buffer();
        let string = value.append_to(&mut buffer).then(|| self.string(&buffer));
        self.recycle_buffer(buffer);
        string
    }

    /// The string that `append` writes, which is made of a few pieces that are no longer than `MAX_PIECE`.
    #[inline]
    pub(crate) fn join_pieces(&mut self, append: impl FnOnce(&Self, &mut Vec<u8>)) -> Gc<LuaStr> {
        let mut buffer = self.take_buffer();
        append(self, &mut buffer);
        let string = self.string(&buffer);
        self.recycle_buffer(buffer);
        string
    }

    /// A copy of a string that is no longer than `MAX_PIECE`, as `edit` leaves it.
    #[inline]
    pub fn edited_piece(&mut self, string: Gc<LuaStr>, edit: impl FnOnce(&mut [u8])) -> Gc<LuaStr> {
        if let &[byte] = string.bytes() {
            let mut bytes = [byte];
            edit(&mut bytes);
            return self.byte_string(bytes[0]);
        }
        self.join_pieces(|_, buffer| {
            buffer.extend_from_slice(string.bytes());
            edit(buffer);
        })
    }

    /// A string so many times over, which is no longer than `MAX_PIECE` in all.
    pub fn repeated_piece(&mut self, string: Gc<LuaStr>, count: usize) -> Gc<LuaStr> {
        self.join_pieces(|_, buffer| match string.bytes() {
            &[byte] => buffer.resize(count, byte),
            bytes => (0..count).for_each(|_| buffer.extend_from_slice(bytes)),
        })
    }

    /// The string of the first `count` pieces that compiled code has just stored.
    ///
    /// # Safety
    /// Nothing has been collected since it stored them.
    #[inline]
    pub unsafe fn assemble_stored_pieces(&mut self, assembly: Assembly, count: usize) -> Gc<LuaStr> {
        self.join_pieces(|objects, buffer| assembly.write(objects.pieces[..count].iter().map(Slot::get), buffer))
    }

    /// Joins strings and numbers. Gives `None` if there is anything else. It does not collect.
    pub fn try_join(&mut self, values: &[Slot]) -> Option<Result<Gc<LuaStr>, OutOfMemory>> {
        let mut total = 0usize;
        for value in values {
            match value.get().kind() {
                Kind::String(string) => total = total.saturating_add(string.bytes().len()),
                Kind::Integer(_) | Kind::Float(_) => {}
                _ => return None,
            }
        }
        let head = values.first()?.get().as_string().filter(|head| !head.is_short());
        let rest = &values[usize::from(head.is_some())..];
        if let (Some(head), [tail]) = (head, rest)
            && let Some(tail) = tail.get().as_string()
        {
            return Some(self.extend_string(head, tail.bytes()));
        }
        let buffered = total - head.map_or(0, |head| head.bytes().len());
        let mut buffer = self.take_buffer();
        if buffered > MAX_SCRATCH
            && (total > MAX_STRING_LENGTH || !self.heap.has_room(buffered) || buffer.try_reserve(buffered).is_err())
        {
            return Some(Err(OutOfMemory));
        }
        for value in rest {
            value.get().append_to(&mut buffer);
        }
        let string = match head {
            Some(head) => self.extend_string(head, &buffer),
            None => self.try_string(&buffer),
        };
        self.recycle_buffer(buffer);
        Some(string)
    }

    /// `head .. tail`, for a long `head`. A string that grows by repeated `..` takes linear time in all.
    fn extend_string(&mut self, head: Gc<LuaStr>, tail: &[u8]) -> Result<Gc<LuaStr>, OutOfMemory> {
        let start = head.bytes().len();
        let length = start + tail.len();
        if tail.is_empty() {
            return Ok(head);
        }
        // SAFETY: a shared string keeps its buffer alive.
        let buffer = head.shared_buffer().map(|address| unsafe { &*(address as *const SharedBuffer) });
        let is_longest = buffer.is_none_or(|buffer| buffer.used.get() as usize == start);
        let data = match buffer {
            Some(buffer) if is_longest && length <= buffer.capacity as usize => {
                buffer.used.set(length as u32);
                head.data.cast_mut()
            }
            _ if !is_longest
                || !head.header.has(Header::CONCATENATED)
                || !(MIN_SHARED..=MAX_STRING_LENGTH).contains(&length) =>
            {
                return self.long_string(&[head.bytes(), tail], length, Header::CONCATENATED);
            }
            _ => {
                // Little room at first, since most strings that are extended twice are not extended again.
                let spare = if buffer.is_some() { length / 2 } else { length / 8 };
                let capacity = (length + spare).min(MAX_STRING_LENGTH);
                let cell = self.try_allocate(size_of::<SharedBuffer>() + capacity)?;
                // SAFETY: the cell is fresh, and has room for the prefix and `capacity` bytes.
                unsafe {
                    cell.cast().write(SharedBuffer { used: Cell::new(length as u32), capacity: capacity as u32 });
                    let data = cell.as_ptr().add(size_of::<SharedBuffer>());
                    data.copy_from_nonoverlapping(head.data, start);
                    data
                }
            }
        };
        // SAFETY: the buffer has room for `length` bytes, and no string covers those past `start`.
        unsafe { data.add(start).copy_from_nonoverlapping(tail.as_ptr(), tail.len()) };
        let header = Header::new(0, Header::CONCATENATED | Header::SHARED);
        Ok(self.allocate_object(LuaStr { header, length: length as u32, data, hash: Cell::new(0) }))
    }
}

/// # Safety
/// `cell` is fresh and has room for a string of `length` bytes. The caller writes those that `pieces` leave.
#[inline(always)]
unsafe fn write_string(
    cell: std::ptr::NonNull<u8>,
    pieces: &[&[u8]],
    length: usize,
    flags: u8,
    hash: u32,
) -> Gc<LuaStr> {
    // SAFETY: as the caller promises. The bytes go in last, since they start in the padding of the struct.
    unsafe {
        let mut data = cell.as_ptr().add(LuaStr::BYTES_OFFSET);
        let string = LuaStr { header: Header::new(0, flags), length: length as u32, data, hash: Cell::new(hash) };
        let string = Gc::emplace(cell, string);
        for piece in pieces {
            data.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            data = data.add(piece.len());
        }
        string
    }
}

impl Value {
    /// Appends a string, or a number as text. Says whether this was one.
    #[inline(always)]
    pub fn append_to(self, buffer: &mut Vec<u8>) -> bool {
        match self.kind() {
            Kind::String(string) => match string.bytes() {
                // A copy of any length is a call.
                &[byte] => buffer.push(byte),
                bytes => buffer.extend_from_slice(bytes),
            },
            Kind::Integer(integer) => number::write_integer(buffer, integer),
            Kind::Float(float) => number::write_float(buffer, float),
            _ => return false,
        }
        true
    }
}
