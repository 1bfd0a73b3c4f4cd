//! Making strings.

use std::cell::Cell;
use std::ops::Range;

use super::Objects;
use crate::bytecode::MAX_SHORT_STRING;
use crate::compiled::{Assembly, write_formatted};
use crate::heap::{Gc, Header, Heap, MAX_SMALL, OutOfMemory};
use crate::number;
use crate::object::{Kind, LuaStr, MAX_PIECES, MAX_STRING_LENGTH, Slot, Value};
use crate::packed::{self, Packed};
use crate::version::LuaVersion;

/// From this length on, a string that keeps growing at its end gets a buffer with room to spare.
const MIN_SHARED: usize = 192;
/// A scratch buffer that has grown past this is not kept.
const MAX_SCRATCH: usize = 64 << 10;

/// The start of a buffer whose prefixes are strings. Only the longest may append in place.
#[repr(C)]
pub(super) struct SharedBuffer {
    used: Cell<u32>,
    capacity: Cell<u32>,
    /// The address of the buffer that the bytes were copied from, which may still be borrowed, or 0.
    original: u64,
}

impl SharedBuffer {
    /// The `used` of a buffer whose one terminated string has the length that `capacity` says. Nothing appends to it.
    const SEALED: u32 = u32::MAX;

    pub(super) fn sealed(length: usize, original: Option<usize>) -> Self {
        Self {
            used: Cell::new(Self::SEALED),
            capacity: Cell::new(length as u32),
            original: original.unwrap_or(0) as u64,
        }
    }

    /// Sets the byte after the prefix of this length aside, if no string has it. Says whether it is set aside.
    pub(super) fn seal_after(&self, length: usize) -> bool {
        if self.used.get() as usize == length && length < self.capacity.get() as usize {
            self.capacity.set(self.used.replace(Self::SEALED));
        }
        self.used.get() == Self::SEALED && self.capacity.get() as usize == length
    }
}

const _: () = assert!(size_of::<SharedBuffer>() >= Packed::CAPACITY);

impl LuaStr {
    /// The buffer that a shared string's bytes lie in.
    #[inline]
    pub(crate) fn shared_buffer(&self) -> Option<usize> {
        self.header.has(Header::SHARED).then(|| self.data() as usize - size_of::<SharedBuffer>())
    }

    /// Marks the buffers of a shared string.
    #[inline]
    pub(crate) fn mark_buffers(&self, heap: &mut Heap) {
        if let Some(buffer) = self.shared_buffer() {
            heap.mark(buffer);
            // SAFETY: a shared string keeps its buffer alive.
            if let original @ 1.. = unsafe { &*(buffer as *const SharedBuffer) }.original {
                heap.mark(original as usize);
            }
        }
    }
}

impl Objects {
    /// A string of a length that the runtime or the host chose, or that has been reserved. No limit refuses it.
    ///
    /// # Panics
    /// If it is longer than [`MAX_STRING_LENGTH`].
    #[inline]
    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> Gc<LuaStr> {
        self.string_of(bytes.as_ref())
    }

    fn string_of(&mut self, bytes: &[u8]) -> Gc<LuaStr> {
        if let Some(packed) = Packed::new(bytes) {
            return self.packed_string(packed);
        }
        if bytes.len() > MAX_SHORT_STRING {
            assert!(bytes.len() <= MAX_STRING_LENGTH, "a string is too long");
            return self.copy_string(bytes, bytes.len(), 0, 0);
        }
        self.strings.find_unpacked(bytes).unwrap_or_else(|hash| {
            let string = self.copy_string(bytes, bytes.len(), Header::HASHED, hash);
            self.strings.insert(string);
            string
        })
    }

    #[inline(always)]
    pub fn packed_string(&mut self, text: Packed) -> Gc<LuaStr> {
        if text.length() == 1 { self.byte_string(text.bits() as u8) } else { self.intern(text.bits(), text.length()) }
    }

    /// Part of a string. It does not collect.
    #[inline(always)]
    pub fn try_substring(&mut self, string: Gc<LuaStr>, part: Range<usize>) -> Result<Gc<LuaStr>, OutOfMemory> {
        if part.len() == string.bytes().len() {
            return Ok(string);
        }
        match string.packed_part(part.clone()) {
            Some(packed) => Ok(self.packed_string(packed)),
            None => self.try_string(&string.bytes()[part]),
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
        assert!(length > MAX_SHORT_STRING && pieces.iter().map(|piece| piece.len()).sum::<usize>() <= length);
        // With one more byte, a large string is terminated without a copy.
        let size = LuaStr::BYTES_OFFSET + length;
        let cell = self.try_allocate(size + usize::from(size > MAX_SMALL))?;
        // SAFETY: the cell is fresh and has room for the bytes.
        Ok(unsafe { write_string(cell, pieces, length, flags, 0) })
    }

    #[inline]
    pub fn byte_string(&mut self, byte: u8) -> Gc<LuaStr> {
        self.byte_strings[usize::from(byte)].unwrap_or_else(|| self.new_byte_string(byte))
    }

    #[cold]
    fn new_byte_string(&mut self, byte: u8) -> Gc<LuaStr> {
        let string = self.intern(byte.into(), 1);
        self.shade(string.into());
        self.byte_strings[usize::from(byte)] = Some(string);
        string
    }

    /// A string of the first `length` of the bytes, in a cell that holds them all.
    #[inline(always)]
    fn copy_string(&mut self, bytes: &[u8], length: usize, flags: u8, hash: u32) -> Gc<LuaStr> {
        let cell = self.allocate(LuaStr::BYTES_OFFSET + bytes.len());
        // SAFETY: the cell is fresh and has room for the bytes.
        unsafe { write_string(cell, &[bytes], length, flags, hash) }
    }

    /// It takes the parts of a [`Packed`], since a call would pass the whole through memory.
    #[inline(never)]
    fn intern(&mut self, bits: u128, length: usize) -> Gc<LuaStr> {
        self.strings
            .find_packed(Packed::from_parts(bits, length))
            .unwrap_or_else(|hash| self.add_packed(bits, length, hash))
    }

    #[inline(never)]
    fn add_packed(&mut self, bits: u128, length: usize, hash: u32) -> Gc<LuaStr> {
        // A copy of a fixed size needs no call.
        let bytes = bits.to_le_bytes();
        let string = if length <= LuaStr::MIN_PADDED {
            self.copy_string(&bytes[..LuaStr::MIN_PADDED], length, Header::HASHED, hash)
        } else {
            self.copy_string(&bytes, length, Header::HASHED, hash)
        };
        self.strings.insert(string);
        string
    }

    pub(crate) fn young_short_strings(&self) -> usize {
        self.strings.young_count()
    }

    pub(crate) fn shrink_interner(&mut self) {
        self.strings.shrink_to_fit();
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
        value.as_string().or_else(|| value.as_number().map(|_| self.join_pieces(1, |_, _| value)))
    }

    /// The string that `write` appends to an empty buffer. No limit refuses it.
    #[inline(always)]
    pub(crate) fn compose_string(&mut self, write: impl FnOnce(&Self, &mut Vec<u8>)) -> Gc<LuaStr> {
        let mut buffer = self.take_buffer();
        write(self, &mut buffer);
        let string = self.string(&buffer);
        self.recycle_buffer(buffer);
        string
    }

    /// Joins `count` numbers and strings, which are few or short: in registers, for as long as they fit.
    #[inline(always)]
    fn join_pieces(&mut self, count: usize, piece: impl Fn(&Self, usize) -> Value) -> Gc<LuaStr> {
        let mut head = Packed::default();
        for index in 0..count {
            let Some(joined) = piece(self, index).packed().and_then(|piece| head.join(piece)) else {
                return self.compose_string(|objects, buffer| {
                    head.append_to(buffer);
                    for index in index..count {
                        piece(objects, index).append_to(buffer, objects.version);
                    }
                });
            };
            head = joined;
        }
        self.packed_string(head)
    }

    /// A copy of a string that is no longer than `MAX_PIECE`, as one of two equivalent edits leaves it.
    #[inline(always)]
    pub fn edited_piece(
        &mut self,
        string: Gc<LuaStr>,
        edit_packed: impl FnOnce(Packed) -> Packed,
        edit: impl FnOnce(&mut [u8]),
    ) -> Gc<LuaStr> {
        match string.packed().map(|packed| (packed, edit_packed(packed))) {
            Some((packed, edited)) if edited == packed => string,
            Some((_, edited)) => self.packed_string(edited),
            None => self.compose_string(|_, buffer| {
                buffer.extend_from_slice(string.bytes());
                edit(buffer);
            }),
        }
    }

    /// A string so many times over, which is no longer than `MAX_PIECE` in all.
    #[inline]
    pub fn repeated_piece(&mut self, string: Gc<LuaStr>, count: usize) -> Gc<LuaStr> {
        match *string.bytes() {
            [byte] => match Packed::repeating(byte, count) {
                Some(packed) => self.packed_string(packed),
                None => self.compose_string(|_, buffer| packed::append_repeated(buffer, byte, count)),
            },
            _ => self.join_pieces(count, |_, _| string.into()),
        }
    }

    /// Makes a string that compiled code has put off making.
    #[inline(always)]
    pub(crate) fn assemble(
        &mut self,
        assembly: Assembly,
        count: usize,
        piece: impl Fn(&Self, usize) -> Value,
    ) -> Gc<LuaStr> {
        match assembly {
            Assembly::Join => self.join_pieces(count, piece),
            Assembly::Part => {
                let string = piece(self, 0).as_string().expect("a string comes first");
                let [start, end] = [1, 2].map(|index| piece(self, index).bits() as usize);
                self.string(&string.bytes()[start..end])
            }
            Assembly::Format => self.compose_string(|objects, buffer| {
                write_formatted((0..count).map(|index| piece(objects, index)), buffer, objects.version)
            }),
        }
    }

    /// The string of the first `count` pieces that compiled code has just stored.
    ///
    /// # Safety
    /// Nothing has been collected since it stored them.
    #[inline(always)]
    pub unsafe fn assemble_stored_pieces(&mut self, assembly: Assembly, count: usize) -> Gc<LuaStr> {
        self.assemble(assembly, count, |objects, index| objects.pieces[index].get())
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
        if total <= MAX_SHORT_STRING && (1..=MAX_PIECES).contains(&values.len()) {
            return Some(Ok(self.join_pieces(values.len(), |_, index| values[index].get())));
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
            && (total > MAX_STRING_LENGTH
                || !self.heap.has_room(buffered)
                || buffer.try_reserve(buffered + Packed::CAPACITY).is_err())
        {
            return Some(Err(OutOfMemory));
        }
        for value in rest {
            value.get().append_to(&mut buffer, self.version);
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
            Some(buffer) if is_longest && length <= buffer.capacity.get() as usize => {
                buffer.used.set(length as u32);
                head.data()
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
                    cell.cast().write(SharedBuffer {
                        used: Cell::new(length as u32),
                        capacity: Cell::new(capacity as u32),
                        original: 0,
                    });
                    let data = cell.as_ptr().add(size_of::<SharedBuffer>());
                    data.copy_from_nonoverlapping(head.data(), start);
                    data
                }
            }
        };
        // SAFETY: the buffer has room for `length` bytes, and no string covers those past `start`.
        unsafe { data.add(start).copy_from_nonoverlapping(tail.as_ptr(), tail.len()) };
        let header = Header::new(0, Header::CONCATENATED | Header::SHARED);
        Ok(self.allocate_object(LuaStr { header, length: length as u32, data: data.into(), hash: Cell::new(0) }))
    }
}

/// # Safety
/// `cell` is fresh and has room for `pieces`, and for a string of `length` bytes. The caller writes those that `pieces` leave.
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
        let string =
            LuaStr { header: Header::new(0, flags), length: length as u32, data: data.into(), hash: Cell::new(hash) };
        let string = Gc::emplace(cell, string);
        for piece in pieces {
            data.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            data = data.add(piece.len());
        }
        string
    }
}

impl Value {
    /// A string, or an integer as text, if that is short enough.
    #[inline(always)]
    pub(crate) fn packed(self) -> Option<Packed> {
        match self.kind() {
            Kind::String(string) => string.packed(),
            Kind::Integer(integer) => number::packed_integer(integer),
            _ => None,
        }
    }

    /// Appends a string, or a number as text. Says whether this was one.
    #[inline(always)]
    pub fn append_to(self, buffer: &mut Vec<u8>, version: LuaVersion) -> bool {
        match self.kind() {
            Kind::String(string) => string.append_to(buffer),
            Kind::Integer(integer) => number::write_integer(buffer, integer),
            Kind::Float(float) => number::write_float(buffer, float, version),
            _ => return false,
        }
        true
    }
}
