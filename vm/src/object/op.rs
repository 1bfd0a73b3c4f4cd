//! An instruction linked into one runtime: its operands resolved, with its inline cache and feedback beside them.
//!
//! Feedback is only ever a hint. The identifiers in it may have been reused since, so compiled code checks what it assumes.

use std::cell::Cell;

use super::{Builtin, Intrinsic, Kind, LuaStr, Returned, ShapeId, Slot, Tag, Value};
use crate::bytecode::Opcode;
use crate::heap::Gc;

/// A set of tags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Seen(pub u16);

impl Seen {
    pub const NUMBER: Self = Self::of(Tag::Integer).with(Tag::Float);

    #[inline(always)]
    pub const fn of(tag: Tag) -> Self {
        Self(1 << tag as u8)
    }

    #[inline(always)]
    pub const fn with(self, tag: Tag) -> Self {
        Self(self.0 | Self::of(tag).0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, tag: Tag) -> bool {
        self.0 & Self::of(tag).0 != 0
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    /// The tag, if there is exactly one.
    pub fn only(self) -> Option<Tag> {
        Tag::ALL.get(self.0.trailing_zeros() as usize).copied().filter(|_| self.0.is_power_of_two())
    }
}

/// The bits of [`Op::paths`]: the ways that an instruction has gone.
pub mod path {
    /// An access hit the array part. A generic loop ran `next` in place.
    pub const ARRAY: u8 = 1;
    /// A store appended to the array part, or a load was past its end.
    pub const PAST_END: u8 = 2;
    /// An access with a computed key went to the fields or the hash part.
    pub const HASH: u8 = 4;
    /// A metamethod took part, or the operation failed.
    pub const META: u8 = 8;
    /// The receiver was a string.
    pub const STRING: u8 = 16;
    /// An access to a named field found nil in its slot. Any access relied on a metatable that lacks the metamethod.
    pub const IRREGULAR: u8 = 32;
    /// A call reached a builtin. `k` has it, or 0 if there were several.
    pub const BUILTIN: u8 = 64;
    /// A store, outside the array part, found a value to replace.
    pub const REPLACED: u8 = STRING;
    /// A call reached a native function that holds a coroutine, as those from `coroutine.wrap` do.
    pub const WRAPPED: u8 = STRING;
    /// A division or a remainder had an integer dividend that was negative; or that took more than 32 bits.
    pub const NEGATIVE: u8 = ARRAY;
    pub const WIDE: u8 = PAST_END;
    /// Something that has no description here happened.
    pub const OTHER: u8 = 128;
}

/// The shapes that an access saw, or the prototypes that a call reached, each as its identifier plus one.
#[derive(Default)]
#[repr(transparent)]
pub struct Targets([Cell<u16>; 4]);

impl Targets {
    const MANY: u16 = u16::MAX;

    #[inline(always)]
    pub fn record(&self, identifier: u32) {
        if u32::from(self.0[0].get()) != identifier + 1 {
            self.record_another(identifier);
        }
    }

    fn record_another(&self, identifier: u32) {
        let entry = u16::try_from(identifier + 1).unwrap_or(Self::MANY);
        let place = self.0.iter().find(|place| place.get() == 0 || place.get() == entry);
        match place {
            Some(place) if entry != Self::MANY => place.set(entry),
            _ => self.0[3].set(Self::MANY),
        }
    }

    /// Whether there were more than fit.
    pub fn is_many(&self) -> bool {
        self.0[3].get() == Self::MANY
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0
            .iter()
            .map(Cell::get)
            .filter(|&entry| entry != 0 && entry != Self::MANY)
            .map(|entry| u32::from(entry) - 1)
    }

    /// Forgets all, so that what is recorded next is not crowded out.
    pub fn clear(&self) {
        self.0.iter().for_each(|place| place.set(0));
    }
}

/// A linked instruction. Registers are byte offsets from the frame, and a jump is a byte offset from the instruction.
///
/// | Instructions | `aux` | `x` | `k` |
/// |---|---|---|---|
/// | with a constant | its tag | | its payload |
/// | field loads | the cached slot's offset | the cached shape | the key |
/// | field stores | the same | the same, and `c` and `seen` have the next shape if it adds the field | the key |
/// | `NewTable` | the learned numbers of fields and items | the collection count | the last table made |
/// | calls | how often it ran | a bit for each count of results | the builtin that it reached |
#[repr(C)]
pub struct Op {
    pub opcode: Opcode,
    pub paths: Cell<u8>,
    pub a: u16,
    pub b: u16,
    pub c: Cell<u16>,
    /// The tags of the result, or for arithmetic and comparisons of the left operand.
    pub seen: Cell<Seen>,
    pub aux: Cell<u16>,
    pub x: Cell<u32>,
    pub k: Cell<u64>,
    /// Where there are no targets to record, the first entry has the tags of the right operand or the key.
    pub targets: Targets,
}

impl Op {
    /// The constant of an instruction that keeps its tag in `aux`.
    #[inline(always)]
    pub fn constant(&self) -> Value {
        // SAFETY: linking stored a value's tag and payload, and the prototype keeps the value alive.
        unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>(self.aux.get() as u8), self.k.get()) }
    }

    /// The key of an access to a named field.
    #[inline(always)]
    pub fn key(&self) -> Gc<LuaStr> {
        // SAFETY: linking stored a short string, and the prototype keeps it alive.
        unsafe { Gc::from_address(self.k.get() as usize) }
    }

    /// The shape that a cached store leads to, or the empty one if the field exists already.
    #[inline(always)]
    pub(crate) fn next_shape(&self) -> ShapeId {
        ShapeId(u32::from(self.c.get()) | u32::from(self.seen.get().0) << 16)
    }

    pub(crate) fn set_next_shape(&self, shape: ShapeId) {
        self.c.set(shape.0 as u16);
        self.seen.set(Seen((shape.0 >> 16) as u16));
    }

    /// The instruction that a jump leads to.
    #[inline(always)]
    pub(crate) fn target(&self) -> *const Self {
        std::ptr::from_ref(self).wrapping_byte_offset(self.x.get() as i32 as isize)
    }

    #[inline(always)]
    pub fn see(&self, tag: Tag) {
        self.seen.set(self.seen.get().with(tag));
    }

    #[inline(always)]
    pub fn see_right(&self, tag: Tag) {
        self.targets.0[0].set(self.seen_right().with(tag).0);
    }

    #[inline(always)]
    pub fn seen_right(&self) -> Seen {
        Seen(self.targets.0[0].get())
    }

    #[inline(always)]
    pub fn take_path(&self, path: u8) {
        self.paths.set(self.paths.get() | path);
    }

    /// Records that an operator needed a metamethod, and in `x` the shape of its left operand.
    #[inline]
    pub(crate) fn see_metamethod(&self, left: Value) {
        self.take_path(path::META);
        self.x.set(left.as_table().map_or(ShapeId::NEVER, |table| table.shape.get()).0);
    }

    /// Records the function that a call or a generic loop reached.
    #[inline]
    pub(crate) fn record_callee(&self, function: Value) {
        match function.kind() {
            Kind::Closure(closure) => self.targets.record(closure.proto.get().id),
            Kind::Builtin(_) => {
                let is_first = !self.took(path::BUILTIN);
                self.k.set(if is_first || self.k.get() == function.bits() { function.bits() } else { 0 });
                self.take_path(path::BUILTIN);
            }
            Kind::Native(native) if native.values().first().is_some_and(|slot| slot.get().tag() == Tag::Thread) => {
                self.take_path(path::OTHER | path::WRAPPED);
            }
            _ => self.take_path(path::OTHER),
        }
    }

    /// Records a call. For a protected call, the targets are the functions that it protects.
    #[inline]
    pub(crate) fn record_call(&self, function: Value, arguments: &[Slot]) {
        self.aux.set(self.aux.get().saturating_add(1));
        self.record_callee(function);
        if let Some(Intrinsic::Pcall | Intrinsic::Xpcall) = function.as_builtin().and_then(|builtin| builtin.intrinsic)
        {
            match arguments.first().and_then(|slot| slot.get().as_closure()) {
                Some(closure) => self.targets.record(closure.proto.get().id),
                None => self.take_path(path::META),
            }
        }
    }

    /// The one builtin that a call has reached.
    pub fn builtin(&self) -> Option<&'static Builtin> {
        // SAFETY: with this path taken, `k` is 0 or the payload of a builtin.
        self.took(path::BUILTIN).then(|| unsafe { (self.k.get() as usize as *const Builtin).as_ref() })?
    }

    #[inline(always)]
    pub(crate) fn record_results(&self, first: Returned, count: u32) {
        self.see(first.0.tag());
        self.x.set(self.x.get() | 1 << count.min(31));
    }

    /// How many results a call, or `...`, has given, if that was always the same.
    pub fn usual_result_count(&self) -> Option<usize> {
        self.x.get().is_power_of_two().then_some(self.x.get().trailing_zeros() as usize).filter(|&count| count < 31)
    }

    /// Records the first two values of a generic loop's step: in `seen`, and in `aux`.
    #[inline(always)]
    pub(crate) fn see_loop_values(&self, first: Value, second: Value) {
        self.see(first.tag());
        self.aux.set(Seen(self.aux.get()).with(second.tag()).0);
    }

    /// Whether any of `paths` was taken.
    #[inline(always)]
    pub fn took(&self, paths: u8) -> bool {
        self.paths.get() & paths != 0
    }
}
