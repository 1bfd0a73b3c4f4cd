//! An instruction linked into one runtime: its operands resolved, with its inline cache and feedback beside them.

use std::cell::Cell;

use super::targets::Targets;
use super::{Handler, LuaStr, Seen, ShapeId, Slot, Tag, Value};
use crate::bytecode::{Opcode, Operand};
use crate::heap::Gc;

/// A linked instruction. Registers are byte offsets from the frame, and a jump is a byte offset from the instruction.
/// What an instruction leaves unused holds its cache and its feedback, which `feedback` has views of.
///
/// | Instructions | `aux` | `x` | `k` |
/// |---|---|---|---|
/// | with a constant | its tag | | its payload |
/// | field loads | the cached slot's offset | the cached layout | the key |
/// | field stores | the same | the same, and `c` and `seen` have the next shape if it adds the field | the key |
/// | `NewTable` | the learned numbers of fields and items | the collection count | the last table made |
/// | operators, calls and computed accesses | feedback | the [receiver](Op::receiver), if `k` is taken | the receiver |
/// | back edges | the loop's heat | | |
#[repr(C)]
pub struct Op {
    pub(crate) handler: Cell<Handler>,
    pub(crate) paths: Cell<u8>,
    pub(crate) a: u16,
    pub(crate) b: u16,
    pub(crate) c: Cell<u16>,
    pub(crate) seen: Cell<Seen>,
    pub(crate) aux: Cell<u16>,
    pub(crate) x: Cell<u32>,
    pub(crate) k: Cell<u64>,
    pub(crate) targets: Targets,
}

impl Op {
    #[inline(always)]
    pub fn opcode(&self) -> Opcode {
        self.handler.get().opcode()
    }

    fn has_key(&self) -> bool {
        use Opcode::{GetField, GetGlobal, InitField, Method, SetField, SetGlobal};
        matches!(self.opcode(), GetGlobal | SetGlobal | GetField | SetField | InitField | Method)
    }

    /// The instruction's constant.
    ///
    /// # Panics
    /// If it has none, or a key instead.
    pub fn constant(&self) -> Value {
        assert!(self.opcode().operands().contains(&Operand::Constant) && !self.has_key());
        self.constant_unchecked()
    }

    /// The key of an access to a named field.
    ///
    /// # Panics
    /// If it is another kind of instruction.
    pub fn key(&self) -> Gc<LuaStr> {
        assert!(self.has_key());
        self.key_unchecked()
    }

    /// [`Op::constant`] for the interpreter, which has dispatched on the opcode.
    #[inline(always)]
    pub(crate) fn constant_unchecked(&self) -> Value {
        // SAFETY: linking stored a value's tag and payload, and the prototype keeps the value alive.
        unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>(self.aux.get() as u8), self.k.get()) }
    }

    /// [`Op::key`] for the interpreter, which has dispatched on the opcode.
    #[inline(always)]
    pub(crate) fn key_unchecked(&self) -> Gc<LuaStr> {
        // SAFETY: linking stored a short string, and the prototype keeps it alive.
        unsafe { Gc::from_address(self.k.get() as usize) }
    }

    /// Notes that tables of this layout have the key in the field at `index`.
    #[inline(always)]
    pub(crate) fn cache_field(&self, layout: u32, index: i16) {
        self.x.set(layout);
        self.aux.set(index as u16 * size_of::<Slot>() as u16);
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

    /// How often a back edge is yet to be taken before the JIT is asked for its loop.
    pub fn loop_heat(&self) -> u16 {
        self.aux.get()
    }

    pub fn set_loop_heat(&self, heat: u16) {
        debug_assert!(matches!(self.opcode(), Opcode::JumpBack | Opcode::ForLoop));
        self.aux.set(heat);
    }
}
