//! The record of a safepoint of compiled code: the frames inlined there, and where each of their values is.

use std::rc::Rc;

use super::{Assembly, CodeId};
use crate::bytecode::{CALL_HEADER, Register};
use crate::heap::Gc;
use crate::object::{Proto, ShapeId, Slot, Tag, Value};

/// One of the compiler's variables: the result of a node, which is one machine word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

impl Var {
    /// Its place in a list that has an element for each node.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A script value in terms of the compiler's variables.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Constant(Value),
    /// The tag is known, and a variable has the payload.
    Tagged(Tag, Var),
    /// Variables have the tag and the payload.
    Dynamic(Var, Var),
    /// One of the state's objects.
    Object(u32),
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Constant(left), Self::Constant(right)) => left.is_identical(right),
            (Self::Tagged(tag, left), Self::Tagged(other, right)) => (tag, left) == (other, right),
            (Self::Dynamic(tag, left), Self::Dynamic(other, right)) => (tag, left) == (other, right),
            (Self::Object(left), Self::Object(right)) => left == right,
            _ => false,
        }
    }
}

/// Where a variable is at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Constant(u64),
    /// A machine register, which the exit or the poll has saved. Only a site that calls nothing has these.
    Register(u8),
    /// A byte offset from the frame. A tag is only the first byte there.
    Frame(i32),
}

/// An object that compiled code has not allocated.
#[derive(Clone, Debug)]
pub enum VirtualObject {
    Table {
        shape: ShapeId,
        metatable: Place,
        fields: Vec<Place>,
        items: Vec<Place>,
    },
    Cell(Place),
    Closure {
        proto: Gc<Proto>,
        cells: Vec<Place>,
    },
    /// A string, as the short strings and the numbers that it is made of.
    Text(Assembly, Vec<Place>),
    /// It has been allocated after all.
    Real(Place),
}

impl VirtualObject {
    /// The values that it holds, in the order of [`VirtualObject::places`].
    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        let (one, first, second): (_, &mut [Place], &mut [Place]) = match self {
            Self::Table { metatable, fields, items, .. } => (Some(metatable), fields, items),
            Self::Cell(place) | Self::Real(place) => (Some(place), &mut [], &mut []),
            Self::Closure { cells: places, .. } | Self::Text(_, places) => (None, places, &mut []),
        };
        one.into_iter().chain(first).chain(second)
    }

    /// The values that it holds.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let (one, first, second): (_, &[Place], &[Place]) = match self {
            Self::Table { metatable, fields, items, .. } => (Some(metatable), fields, items),
            Self::Cell(place) | Self::Real(place) => (Some(place), &[], &[]),
            Self::Closure { cells: places, .. } | Self::Text(_, places) => (None, places, &[]),
        };
        one.into_iter().chain(first).chain(second)
    }
}

/// What an inlined frame runs.
#[derive(Debug)]
pub enum Body {
    Script {
        proto: Gc<Proto>,
        pc: u32,
        registers: Vec<(Register, Place)>,
        /// The extra arguments, unless there is no `...` or they lie in the stack already.
        varargs: Option<Vec<Place>>,
    },
    /// `pcall` or `xpcall`, with its message handler or else `true`.
    Protected(Place),
}

/// One of the frames that a compiled frame stands for.
#[derive(Debug)]
pub struct InlinedFrame {
    pub caller: Option<Rc<InlinedFrame>>,
    pub function: Place,
    /// Where the interpreter would have had it, in slots from the compiled frame, before moving it above any varargs.
    pub offset: u32,
    pub is_tail: bool,
    pub body: Body,
}

impl InlinedFrame {
    /// This frame and its callers.
    pub fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.caller.as_deref())
    }

    /// The least bytes from the compiled frame to this one's callee, had the interpreter made both.
    pub(crate) fn callee_offset(&self) -> usize {
        let below = match self.body {
            Body::Script { proto, pc, .. } => proto.prototype.code[pc as usize].a,
            Body::Protected(_) => 1,
        };
        (self.offset as usize + usize::from(below + CALL_HEADER)) * size_of::<Slot>()
    }

    /// The values that it holds.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let (handler, registers, varargs): (_, &[_], &[Place]) = match &self.body {
            Body::Script { registers, varargs, .. } => (None, registers, varargs.as_deref().unwrap_or(&[])),
            Body::Protected(handler) => (Some(handler), &[], &[]),
        };
        [&self.function].into_iter().chain(handler).chain(registers.iter().map(|register| &register.1)).chain(varargs)
    }
}

/// What the interpreter would hold at some point of compiled code.
#[derive(Debug)]
pub struct FrameState {
    pub innermost: Rc<InlinedFrame>,
    /// The objects that the frames can reach, sorted by number.
    pub objects: Vec<(u32, VirtualObject)>,
    /// Where the open values end, if the innermost frame is about to take some.
    pub open_end: Option<Register>,
}

impl FrameState {
    /// Every value that it holds.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let objects = self.objects.iter().flat_map(|object| object.1.places());
        self.innermost.outwards().flat_map(InlinedFrame::places).chain(objects)
    }
}

/// What an error does at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Catch {
    /// It passes through.
    Never,
    /// The code catches it, if it is resumed with the signal.
    InCode,
    /// One of the inlined frames catches it, once they are deoptimised.
    Interpreted,
}

/// A call, an exit or a poll of compiled code.
pub struct Site {
    /// The bytes of the frame that are in use. A callee's header lies there.
    pub extent: u32,
    pub code: CodeId,
    pub catch: Catch,
    pub state: Rc<FrameState>,
    /// Sorted by variable.
    pub locations: Box<[(Var, Location)]>,
}

/// How many registers the processor has, of both kinds.
pub const MACHINE_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 64 } else { 32 };

/// The machine's registers where code last left through an exit or a poll.
#[repr(transparent)]
pub(crate) struct SavedRegisters([u64; MACHINE_REGISTERS]);

impl Default for SavedRegisters {
    fn default() -> Self {
        Self([0; MACHINE_REGISTERS])
    }
}

/// Reads the values of a compiled frame.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(crate) site: &'a Site,
    /// The frame's first register.
    pub(crate) frame: *const Slot,
    pub(crate) registers: &'a SavedRegisters,
}

impl Reader<'_> {
    fn word(&self, variable: Var) -> u64 {
        let index = self.site.locations.binary_search_by_key(&variable, |entry| entry.0);
        match self.site.locations[index.expect("a site locates all of its state's variables")].1 {
            Location::Constant(word) => word,
            Location::Register(register) => self.registers.0[usize::from(register)],
            // SAFETY: the offset lies in the frame. Volatile, since the bytes after a tag were perhaps never written.
            Location::Frame(offset) => unsafe { self.frame.byte_offset(offset as isize).cast::<u64>().read_volatile() },
        }
    }

    /// The value at `place`, or the number of the object that has not been allocated.
    pub(crate) fn read(&self, place: Place) -> Result<Value, u32> {
        let (tag, bits) = match place {
            Place::Constant(value) => return Ok(value),
            Place::Object(number) => return Err(number),
            Place::Tagged(tag, bits) => (tag, bits),
            Place::Dynamic(tag, bits) => (Tag::ALL[usize::from(self.word(tag) as u8)], bits),
        };
        // SAFETY: the compiler promises that the variable holds a payload for this tag.
        Ok(unsafe { Value::from_parts(tag, self.word(bits)) })
    }
}
