//! What nodes do. Operands are given as `(first, second, ...)`.

use super::{BlockId, KernelId};
use crate::effects::{Effects, Regions};
use crate::helpers::Helper;

/// An address that needs no register of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Context,
    Frame,
    /// Where a callee's frame starts, when this frame's interpreted form takes so many slots.
    Outgoing(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    /// The high half of an unsigned product.
    MulHigh,
    And,
    Or,
    Xor,
    /// The shifts take their count modulo 64.
    Shl,
    Shr,
    Sar,
    /// These two round towards minus infinity. The divisor is not zero.
    FloorDiv,
    Mod,
    /// The same for operands from 0 to 2^32 - 1.
    Div32,
    Mod32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// The first if it is beyond the second, and else the second.
    Min,
    Max,
    /// On the bits.
    And,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Down,
    Up,
}

/// A comparison of two operands. `Below` is unsigned. The negation of a float comparison holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Equal,
    Less,
    LessEqual,
    Below,
    BelowEqual,
    /// They have no bit in common.
    Disjoint,
    /// The first is a tag, and the second a set of tags that has it.
    Among,
    FloatEqual,
    FloatLess,
    FloatLessEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    U32,
    I32,
    Word,
    Float,
}

/// The memory at `base + offset`, plus `index * scale` unless the scale is 0. The base is the node's first operand, and
/// the index its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub width: Width,
    pub offset: i32,
    pub scale: u8,
    /// What the memory is part of. Nothing, if it never changes.
    pub region: Regions,
}

/// A condition on a node's first two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub cond: Cond,
    pub is_negated: bool,
    /// The first operand is this memory, and the second a constant.
    pub memory: Option<Access>,
}

impl From<Cond> for Test {
    fn from(cond: Cond) -> Self {
        Self { cond, is_negated: false, memory: None }
    }
}

impl std::ops::Not for Cond {
    type Output = Test;

    fn not(self) -> Test {
        !Test::from(self)
    }
}

impl std::ops::Not for Test {
    type Output = Self;

    fn not(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }
}

/// What a call reaches. Its arguments, and its function, have been stored in the outgoing frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// `(count, prototype)`
    Closure,
    /// `(count, function's code)`
    Native,
    /// `(count, its direct entry or 0)`: a native function with state.
    Direct,
    /// As `Native`, for the two that switch coroutines in place.
    Resume,
    Yield,
    /// `(count, 0)`: any value, whose tag has been stored too.
    Value,
    /// As `Value`, for what is likely to be a function from `coroutine.wrap`.
    Wrapped,
    /// `(count, instruction)`: no function, but the vm's `perform`.
    Perform,
}

impl Callee {
    /// The most results that a `Resume` puts in its outgoing frame.
    pub const RESUME_RESULTS: u32 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // Immediates, which lie in no block.
    Word(u64),
    Float(u64),
    Address(Base),

    /// What the frame holds on entry, at a byte offset.
    Entry {
        offset: i32,
        is_tag: bool,
    },
    /// A parameter of a block.
    Param,

    /// A constant, in a register.
    Copy,
    Int(IntOp),
    Real(FloatOp),
    Sqrt,
    Round(Rounding),
    /// From and to a float of single precision, which lies in the low half of its register.
    Widen,
    Narrow,
    IntToFloat,
    /// `(tag, payload)` of a number.
    NumberToFloat,
    /// Exits unless the float is an integer.
    FloatToInt,
    FloatBits,
    BitsFloat,
    /// `(left, right, if it holds, if not)`, on words.
    Select(Test),

    Load(Access),
    /// `(base, value)`
    Store(Access),
    /// `(address)`: adds one to the `u32` there.
    Count,
    /// `(hash part or null, short string, its hash)`: the address of the key's slot, or of a nil one.
    FindEntry,
    /// `(table, tag, payload)`: the same for any key of any table. An item is copied to a slot in the context.
    Find,
    /// `Find` for a string, which is looked for without a call: in the hash part, or among the fields.
    FindString,
    FindField,
    /// `Find` for a key that only the hash part can have, and that is compared by its payload.
    FindHashed,
    /// `(table, short string)`: the same through any `__index` tables, or null if that takes a metamethod. With the
    /// string's hash as a third operand, a field of the table itself is found without a call.
    FindInherited,
    /// `#table`, which drops the nils at the end of its array part.
    Border,
    /// An uninitialised cell of a size class.
    Allocate(u8),
    /// `(most iterations, pointers..., values to splat...)`: runs a kernel, and gives how many iterations it did. Its sum is
    /// the payload.
    Vector(KernelId),

    /// Exits unless the test holds.
    Guard(Test),
    /// Exits if a poll is wanted, but carries on if only the collector wanted to run.
    Poll,
    /// Calls a function that cannot signal or collect, and so gets no check.
    Helper(Helper),
    /// `(left, right, arguments...)`: calls a helper, out of line, if the test holds.
    HelperIf(Test, Helper),
    /// Gives the first result's tag, and leaves if that is the mark of a signal. With `catch`, the slot offset of a protected
    /// call, it gives the mark instead when that call can catch the error. The tag and payload of a message handler then
    /// follow the other operands.
    Call {
        callee: Callee,
        flags: u8,
        catch: Option<u32>,
    },
    /// The payload that goes with the tag from the call or helper just before, or the sum of a kernel.
    Payload,

    // Terminators.
    /// The operands are the target's parameters.
    Jump(BlockId),
    Branch(Test, BlockId, BlockId),
    Exit,
    /// `(tag, payload)` of the first result. The others, and their count, have been stored.
    Return,
    /// `(prototype, closure, then a tag and a payload for each argument)`
    TailCall,
    /// `(count)`: a tail call of the closure in the lowest outgoing frame.
    TailCallOutgoing,
    /// Returns the mark of a signal. The slot has been filled.
    Signal,
}

impl Op {
    pub fn is_immediate(self) -> bool {
        matches!(self, Self::Word(_) | Self::Float(_) | Self::Address(_))
    }

    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump(_) | Branch(..) | Exit | Return | TailCall | TailCallOutgoing | Signal)
    }

    /// Whether it has a safepoint: it may leave the code, or call script code.
    pub fn has_safepoint(self) -> bool {
        matches!(self, Self::Guard(_) | Self::Poll | Self::Exit | Self::FloatToInt | Self::Call { .. })
    }

    /// What it reads and writes on the way to the next node.
    pub fn effects(self) -> Effects {
        use Op::*;
        let fused = |test: Test| Effects::reading(test.memory.map_or(Regions::empty(), |access| access.region));
        match self {
            Word(_) | Float(_) | Address(_) | Entry { .. } | Param | Allocate(_) => Effects::NONE,
            Copy | Int(_) | Real(_) | Sqrt | Round(_) | Widen | Narrow => Effects::NONE,
            IntToFloat | NumberToFloat | FloatToInt | FloatBits | BitsFloat => Effects::NONE,
            Select(test) | Guard(test) | Branch(test, ..) => fused(test),
            Load(access) => Effects::reading(access.region),
            Store(access) => Effects::NONE.writing(access.region),
            Count => Effects::NONE.writing(Regions::RUNTIME),
            FindEntry | FindHashed => Effects::reading(Regions::HASH),
            Find => self::Helper::Find.effects(),
            FindString | FindField => Effects::reading(Regions::LAYOUT),
            FindInherited => self::Helper::FindInherited.effects(),
            Border => self::Helper::Border.effects(),
            Vector(_) => Effects::reading(Regions::ITEM | Regions::RUNTIME).writing(Regions::ITEM),
            Op::Helper(helper) => helper.effects(),
            HelperIf(test, helper) => Effects { reads: helper.effects().reads | fused(test).reads, ..helper.effects() },
            // A collection that changes anything else makes the poll leave the code.
            Poll => Effects::reading(Regions::RUNTIME).writing(Regions::AGE),
            Payload => Effects::reading(Regions::RUNTIME),
            Call { .. } => Effects::ANY,
            Jump(_) | Exit | Return | TailCall | TailCallOutgoing | Signal => Effects::NONE,
        }
    }

    /// Whether it must run even if its result is unused.
    pub fn is_needed(self) -> bool {
        self.is_terminator() || self.has_safepoint() || !self.effects().writes.is_empty()
    }

    /// Whether its time can grow with a string or a table.
    pub fn may_take_long(self) -> bool {
        use Helper::*;
        let Self::Helper(helper) = self else { return matches!(self, Self::Find | Self::FindString | Self::FindField) };
        matches!(
            helper,
            CompareStrings
                | RawEquals
                | TrySet
                | TrySetString
                | TryGet
                | FindText
                | TrySetRaw
                | Join
                | Substring
                | Part
                | Search
                | ToNumber
                | CursorAfter
                | Advance
                | AdvanceOnce
        )
    }

    pub fn test_mut(&mut self) -> Option<&mut Test> {
        match self {
            Self::Select(test) | Self::Guard(test) | Self::HelperIf(test, _) | Self::Branch(test, ..) => Some(test),
            _ => None,
        }
    }
}
