//! Functions written in Rust. `native` explains how to write one.

use super::Value;
use crate::native::Call;

/// Proof that the context's slot holds a signal.
#[derive(Debug)]
#[must_use = "a signal must be passed on or taken from the slot"]
pub struct Pending(pub(crate) ());

/// Proof that a function has delivered its results: the first is here, and the stack has their count and the rest.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Returned(pub(crate) Value);

/// The code of a native function, or a continuation of it.
pub type NativeFn = fn(&mut Call) -> Result<Returned, Pending>;

/// A native function with no state. It is a value without being an object, so a new runtime allocates nothing for it.
pub struct Builtin {
    /// Its name in its library.
    pub name: &'static str,
    pub function: NativeFn,
    pub intrinsic: Option<Intrinsic>,
    pub writes: Option<Writes>,
    /// Part of the runtime's machinery, which tracebacks and hooks leave out.
    pub hidden: bool,
}

impl Builtin {
    pub const fn new(name: &'static str, function: NativeFn) -> Self {
        Self { name, function, intrinsic: None, writes: None, hidden: false }
    }

    /// Promises that the function behaves as the library function that `intrinsic` names.
    pub const fn intrinsic(self, intrinsic: Intrinsic) -> Self {
        Self { intrinsic: Some(intrinsic), ..self }
    }

    /// Declares what the function changes in the tables that it is given.
    pub const fn writes(self, writes: Writes) -> Self {
        Self { writes: Some(writes), ..self }
    }

    /// A part of the runtime's machinery.
    pub const fn hidden(name: &'static str, function: NativeFn) -> Self {
        Self { hidden: true, ..Self::new(name, function) }
    }

    /// Names an entry of the runtime's own. It is never called.
    pub(crate) const fn label(name: &'static str) -> Self {
        Self::hidden(name, |_| unreachable!("an entry's frame is not run"))
    }
}

/// What a builtin changes in the table that is its first argument, which a failed reload has to undo.
#[derive(Clone, Copy)]
pub enum Writes {
    /// The entry under its second argument.
    Entry,
    Metatable,
    /// Any items.
    Items,
    /// Any items, but only a new last one if it has two arguments.
    Insertion,
    /// Any items, but only the last if it has one argument.
    Removal,
    /// Any items, of its fifth argument if it has one.
    Destination,
}

/// The library functions whose meaning the interpreter or the JIT knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Assert,
    Error,
    GetMetatable,
    Ipairs,
    IpairsStep,
    Next,
    Pairs,
    Pcall,
    RawEqual,
    RawGet,
    RawLen,
    RawSet,
    Select,
    SetMetatable,
    ToNumber,
    ToString,
    Type,
    Xpcall,
    CoroutineResume,
    CoroutineYield,
    MathAbs,
    MathAtan,
    MathCeil,
    MathCos,
    MathDeg,
    MathExp,
    MathFloor,
    MathFmod,
    MathLog,
    MathMax,
    MathMin,
    MathModf,
    MathRad,
    MathRandom,
    MathSin,
    MathSqrt,
    MathTan,
    MathToInteger,
    MathType,
    StringByte,
    StringChar,
    StringFind,
    StringFormat,
    StringLen,
    StringLower,
    StringMatch,
    StringRep,
    StringReverse,
    StringSub,
    StringUpper,
    TableInsert,
    TableRemove,
    TableUnpack,
}
