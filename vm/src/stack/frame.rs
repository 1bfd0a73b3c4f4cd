//! Frames, which live in a coroutine's value stack.
//!
//! A frame is a header of two slots, then its registers. The header says where the frame stands, and so what it is:
//! interpreted, compiled or native. A frame can be walked, scanned and resumed from its header alone, with no help from
//! the native stack.
//!
//! A vararg function moves its frame above its arguments:
//! `[old header] [parameters] [varargs] [their count] [header] [registers]`.

use std::cell::Cell;

use crate::IS_CHECKED;
use crate::bytecode::OPEN;
use crate::heap::Gc;
use crate::object::{NativeFn, Op, Proto, Slot, Tag, Value};

/// The bytes of a [`FrameHeader`].
pub const FRAME_HEADER: usize = size_of::<FrameHeader>();

/// The two slots below a frame. The first doubles as the [`Slot`] of the function.
#[repr(C)]
pub struct FrameHeader {
    pub tag: Cell<Tag>,
    pub flags: Cell<u8>,
    /// How many native functions are in progress below the frame, if it is [`Frame::COUNTED`].
    pub(crate) native_calls_below: Cell<u16>,
    /// The distance to the caller's frame in bytes, or 0 for the bottom frame.
    pub back: Cell<u32>,
    pub function: Cell<u64>,
    /// A [`Point`]: its two low bits say which.
    pub point: Cell<u64>,
    /// The prototype of an interpreted frame, or the continuation of a native one.
    pub owner: Cell<u64>,
}

/// Where a frame stands.
#[derive(Clone, Copy)]
pub enum Point {
    /// At this instruction: waiting in it if the frame has a callee, and otherwise about to run it.
    Interpreted(*const Op),
    /// At this site of compiled code.
    Compiled(u32),
    /// Holding this many values. The top frame's number is in the stack's `top` instead.
    Native(usize),
}

impl Point {
    #[inline(always)]
    pub fn encode(self) -> u64 {
        match self {
            Self::Interpreted(op) => op as usize as u64,
            Self::Compiled(site) => u64::from(site) << 2 | 1,
            Self::Native(count) => (count as u64) << 2 | 2,
        }
    }
}

/// The address of a frame's first register. It is stale once its stack moves, which any call or push may cause. As with
/// a `Gc`, what is read through it is borrowed from the pointer itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(transparent)]
pub struct Frame(*const Slot);

impl Frame {
    /// A tail call made the frame.
    pub const TAIL: u8 = 1;
    /// The interpreter called it in its own loop, and so returns to the caller there.
    pub const INLINE_RETURN: u8 = 2;
    /// A native entry or the bottom of a coroutine. A dispatcher stops here.
    pub const BOUNDARY: u8 = 4;
    /// A protected call. Its first value is its message handler, or else `true`.
    pub const CATCHES: u8 = 8;
    /// A native function that refuses a yield.
    pub const NO_YIELD: u8 = 16;
    /// The frame has moved above its varargs.
    pub const VARARG: u8 = 32;
    /// The frame runs a message handler.
    pub const HANDLER: u8 = 64;
    /// The header says how many native functions are in progress below the frame.
    pub const COUNTED: u8 = 128;

    /// # Safety
    /// `registers` lies in a stack, just past a header that is written before it is read.
    #[inline(always)]
    pub unsafe fn at(registers: *const Slot) -> Self {
        Self(registers)
    }

    /// The frame of a call whose function lies in `slot`.
    #[inline(always)]
    pub(crate) fn for_callee(slot: *const Slot) -> Self {
        Self(slot.wrapping_add(2))
    }

    #[inline(always)]
    pub fn base(self) -> *const Slot {
        self.0
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &FrameHeader {
        // SAFETY: a frame follows its header.
        unsafe { &*self.0.byte_sub(FRAME_HEADER).cast() }
    }

    /// The register at `index`. Callers stay within the frame's extent, and read only what has been written.
    #[inline(always)]
    pub(crate) fn slot(&self, index: usize) -> &Slot {
        // SAFETY: a frame's extent was checked against the stack when it was pushed.
        unsafe { &*self.0.add(index) }
    }

    /// The register of an interpreted frame at this byte offset.
    #[inline(always)]
    pub(crate) fn register(&self, offset: u16) -> &Slot {
        if IS_CHECKED {
            self.check_registers(offset, 1);
        }
        // SAFETY: as for `slot`.
        unsafe { &*self.0.byte_add(offset.into()) }
    }

    /// A view of an interpreted frame from this byte offset up, for `count` registers. It has no header.
    #[inline(always)]
    pub(crate) fn registers(self, offset: u16, count: u16) -> Self {
        if IS_CHECKED {
            self.check_registers(offset, count);
        }
        Self(self.0.wrapping_byte_add(offset.into()))
    }

    fn check_registers(self, offset: u16, count: u16) {
        // Open values may reach past the frame.
        let count = if count == OPEN { 0 } else { count };
        let end = usize::from(offset) + usize::from(count) * size_of::<Slot>();
        assert!(end <= self.proto().frame_bytes as usize, "a register lies outside its frame");
    }

    #[inline(always)]
    pub(crate) fn slots(&self, start: usize, count: usize) -> &[Slot] {
        // SAFETY: as for `slot`.
        unsafe { std::slice::from_raw_parts(self.0.add(start), count) }
    }

    #[inline(always)]
    pub(crate) fn function_slot(&self) -> &Slot {
        // SAFETY: the header starts with the layout of a slot.
        unsafe { &*self.0.sub(2) }
    }

    /// The function that the frame was pushed for. Compiled code may since have inlined a tail call.
    #[inline(always)]
    pub(crate) fn function(self) -> Value {
        self.function_slot().get()
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub(crate) fn has(self, flags: u8) -> bool {
        self.header().flags.get() & flags != 0
    }

    #[inline(always)]
    pub(crate) fn set_flags(self, flags: u8) {
        self.header().flags.set(self.header().flags.get() | flags);
    }

    #[inline(always)]
    pub(crate) fn clear_flags(self, flags: u8) {
        self.header().flags.set(self.header().flags.get() & !flags);
    }

    #[inline(always)]
    pub(crate) fn link(self, caller: Self, flags: u8) {
        self.header().flags.set(flags);
        self.header().back.set((self.0 as usize - caller.0 as usize) as u32);
    }

    /// The frame below, or this one if it is the bottom.
    #[inline(always)]
    pub(crate) fn caller(self) -> Self {
        Self(self.0.wrapping_byte_sub(self.header().back.get() as usize))
    }

    /// This frame and all below it.
    pub(crate) fn downwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |frame| (frame.header().back.get() != 0).then(|| frame.caller()))
    }

    #[inline(always)]
    pub(crate) fn point(self) -> Point {
        let point = self.header().point.get();
        match point & 3 {
            0 => Point::Interpreted(point as usize as *const Op),
            1 => Point::Compiled((point >> 2) as u32),
            _ => Point::Native((point >> 2) as usize),
        }
    }

    #[inline(always)]
    pub(crate) fn set_point(self, point: Point) {
        self.header().point.set(point.encode());
    }

    /// The instruction of an interpreted frame.
    #[inline(always)]
    pub(crate) fn op(&self) -> &Op {
        debug_assert!(matches!(self.point(), Point::Interpreted(_)));
        // SAFETY: the frame keeps its prototype, and so the instruction, alive.
        unsafe { &*(self.header().point.get() as usize as *const Op) }
    }

    /// The prototype of an interpreted frame.
    #[inline(always)]
    pub(crate) fn proto(self) -> Gc<Proto> {
        // SAFETY: `interpret_at` stored it, and the collector marks it.
        unsafe { Gc::from_address(self.header().owner.get() as usize) }
    }

    /// Makes this an interpreted frame.
    #[inline(always)]
    pub(crate) fn interpret_at(self, proto: Gc<Proto>, op: *const Op) {
        self.header().owner.set(proto.address() as u64);
        self.set_point(Point::Interpreted(op));
    }

    /// What a native frame runs next.
    #[inline(always)]
    pub(crate) fn continuation(self) -> NativeFn {
        debug_assert!(matches!(self.point(), Point::Native(_)));
        // SAFETY: `set_continuation` stored a `NativeFn`.
        unsafe { std::mem::transmute::<usize, NativeFn>(self.header().owner.get() as usize) }
    }

    #[inline(always)]
    pub(crate) fn set_continuation(self, continuation: NativeFn) {
        self.header().owner.set(continuation as usize as u64);
    }

    /// The extra arguments of a frame that has moved above them, or none.
    #[inline]
    pub(crate) fn varargs(&self) -> &[Slot] {
        if !self.has(Self::VARARG) {
            return &[];
        }
        // SAFETY: the flag promises the layout in the module's description.
        unsafe {
            let count = self.0.sub(3);
            let length = (*count).get().bits() as usize;
            std::slice::from_raw_parts(count.sub(length), length)
        }
    }

    /// Gives this frame, of a function with so many `parameters`, to a tail call that lies above it.
    ///
    /// # Safety
    /// Both lie in the running stack, this is its top frame, and `callee` holds a function and `count` arguments.
    #[inline]
    pub unsafe fn replace(self, parameters: usize, callee: Self, count: usize) -> Self {
        let (caller, flags) = (self.caller(), self.header().flags.get());
        let frame = if self.has(Self::VARARG) { Self(self.varargs().as_ptr().wrapping_sub(parameters)) } else { self };
        frame.function_slot().set(callee.function());
        frame.link(caller, flags & !(Self::VARARG | Self::COUNTED) | Self::TAIL);
        (0..count).for_each(|index| frame.slot(index).set(callee.slot(index).get()));
        frame
    }

    /// Moves a new frame above its `count` arguments, which are at least its parameters. The stack must have room.
    pub(crate) fn move_above_varargs(self, parameters: usize, count: usize) -> Self {
        let moved = Self(self.0.wrapping_add(count + 3));
        self.slot(count).set(((count - parameters) as i64).into());
        moved.function_slot().set(self.function());
        moved.link(self.caller(), self.header().flags.get() & !Self::COUNTED | Self::VARARG);
        for index in 0..parameters {
            moved.slot(index).set(self.slot(index).get());
        }
        moved
    }
}
