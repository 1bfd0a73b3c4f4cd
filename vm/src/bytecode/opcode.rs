//! The one table that describes each bytecode.
//!
//! `R[n]` is a register, `K[n]` a constant and `U[n]` the value of an upvalue. The interpreter trusts these rules:
//!
//! - No register is read before it is written, and all lie below the prototype's `frame_size`.
//! - A call takes the callee in `R[a]`. `R[a+1]` is kept for the frame's header and holds nothing. The arguments start
//!   at `R[a+2]` and the results at `R[a]`. A call destroys every register from `a` up.
//! - A count of [`OPEN`] results is consumed by the very next instruction, which has an [`OPEN`] count of operands and is
//!   never the target of a jump.
//! - Only `JumpBack` and `ForLoop` jump backwards. They poll.
//! - The register of a captured local holds a cell, which only `GetCell`, `SetCell` and `Closure` read.
//! - An instruction that calls a metamethod writes `R[a]` last, so `a` may be one of its operands.

/// The index of a slot in a frame.
pub type Register = u16;

/// A count that is known only at run time.
pub const OPEN: u16 = u16::MAX;

/// The slots between a call's base register and its first argument: the callee and the header.
pub const CALL_HEADER: u16 = 2;

/// One bytecode. [`Opcode::operands`] gives the meaning of each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub a: u16,
    pub b: u16,
    pub c: u16,
    pub x: u32,
}

/// What a field of an [`Instruction`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Unused,
    /// A register that is read.
    In,
    /// A register that is written.
    Out,
    /// A register that is read and then written.
    InOut,
    /// The first of several registers, which the opcode's description spells out.
    Base,
    /// A number of values, or [`OPEN`] where the opcode allows it.
    Count,
    /// 0 or 1.
    Flag,
    Integer,
    Constant,
    Upvalue,
    /// An index into the prototype's children.
    Child,
    /// The index of an instruction.
    Target,
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $name:ident($a:ident, $b:ident, $c:ident, $x:ident);)*) => {
        /// What an [`Instruction`] does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Opcode {
            $($(#[$doc])* $name,)*
        }

        impl Opcode {
            /// Every opcode, by its number.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The meanings of `a`, `b`, `c` and `x`.
            #[inline]
            pub const fn operands(self) -> [Operand; 4] {
                use Operand::{Unused as No, *};
                const OPERANDS: &[[Operand; 4]] = &[$([$a, $b, $c, $x]),*];
                OPERANDS[self as usize]
            }
        }
    };
}

opcodes! {
    /// `R[a] = R[b]`
    Move(Out, In, No, No);
    /// `R[a..a+b] = nil`
    LoadNil(Base, Count, No, No);
    /// `R[a] = K[x]`, for any constant.
    LoadConst(Out, No, No, Constant);

    /// `R[a] =` a new cell that holds `R[a]`. `c` is 1 if the source assigns to the variable after declaring it.
    NewCell(InOut, No, Flag, No);
    /// `R[a] =` the content of the cell `R[b]`
    GetCell(Out, In, No, No);
    /// The content of the cell `R[a]` `= R[b]`
    SetCell(In, In, No, No);
    /// `R[a] = U[b]`
    GetUpvalue(Out, Upvalue, No, No);
    /// `U[b] = R[a]`
    SetUpvalue(In, Upvalue, No, No);

    /// `R[a] = U[b][K[x]]`, for a short string.
    GetGlobal(Out, Upvalue, No, Constant);
    /// `U[b][K[x]] = R[a]`, for a short string.
    SetGlobal(In, Upvalue, No, Constant);
    /// `R[a] = R[b][K[x]]`, for a short string.
    GetField(Out, In, No, Constant);
    /// `R[b][K[x]] = R[a]`, for a short string.
    SetField(In, In, No, Constant);
    /// `R[a] = R[b][x]`, for `x` in `1..2^31`.
    GetItem(Out, In, No, Integer);
    /// `R[b][x] = R[a]`, for `x` in `1..2^31`.
    SetItem(In, In, No, Integer);
    /// `R[a] = R[b][R[c]]`
    GetIndex(Out, In, In, No);
    /// `R[b][R[c]] = R[a]`
    SetIndex(In, In, In, No);
    /// `R[a+2] = R[b]; R[a] = R[b][K[x]]`, for a short string.
    Method(Base, In, No, Constant);

    /// `R[a] = {}`, with room for `b` named fields and `x` list items. Both are hints.
    NewTable(Out, Count, No, Integer);
    /// `R[b][K[x]] = R[a]`, for a short string, in a table under construction. A nil still takes a slot.
    InitField(In, In, No, Constant);
    /// `R[a][x+1..=x+c] = R[b..b+c]`, in a table under construction. `c` may be [`OPEN`].
    InitList(In, Base, Count, Integer);

    /// `R[a] = R[b] + R[c]`
    Add(Out, In, In, No);
    /// `R[a] = R[b] - R[c]`
    Sub(Out, In, In, No);
    /// `R[a] = R[b] * R[c]`
    Mul(Out, In, In, No);
    /// `R[a] = R[b] % R[c]`
    Mod(Out, In, In, No);
    /// `R[a] = R[b] ^ R[c]`
    Pow(Out, In, In, No);
    /// `R[a] = R[b] / R[c]`
    Div(Out, In, In, No);
    /// `R[a] = R[b] // R[c]`
    FloorDiv(Out, In, In, No);
    /// `R[a] = R[b] & R[c]`
    BitAnd(Out, In, In, No);
    /// `R[a] = R[b] | R[c]`
    BitOr(Out, In, In, No);
    /// `R[a] = R[b] ~ R[c]`
    BitXor(Out, In, In, No);
    /// `R[a] = R[b] << R[c]`
    Shl(Out, In, In, No);
    /// `R[a] = R[b] >> R[c]`
    Shr(Out, In, In, No);

    /// `R[a] = R[b] + K[x]`, for a number. With `c` set, the source has the constant on the left.
    AddK(Out, In, Flag, Constant);
    /// `R[a] = R[b] - K[x]`, for a number.
    SubK(Out, In, No, Constant);
    /// `R[a] = R[b] * K[x]`, for a number. With `c` set, the source has the constant on the left.
    MulK(Out, In, Flag, Constant);
    /// `R[a] = R[b] % K[x]`, for a number.
    ModK(Out, In, No, Constant);
    /// `R[a] = R[b] ^ K[x]`, for a number.
    PowK(Out, In, No, Constant);
    /// `R[a] = R[b] / K[x]`, for a number.
    DivK(Out, In, No, Constant);
    /// `R[a] = R[b] // K[x]`, for a number.
    FloorDivK(Out, In, No, Constant);
    /// `R[a] = R[b] & K[x]`, for an integer.
    BitAndK(Out, In, No, Constant);
    /// `R[a] = R[b] | K[x]`, for an integer.
    BitOrK(Out, In, No, Constant);
    /// `R[a] = R[b] ~ K[x]`, for an integer.
    BitXorK(Out, In, No, Constant);
    /// `R[a] = R[b] << K[x]`, for an integer.
    ShlK(Out, In, No, Constant);
    /// `R[a] = R[b] >> K[x]`, for an integer.
    ShrK(Out, In, No, Constant);

    /// `R[a] = -R[b]`
    Neg(Out, In, No, No);
    /// `R[a] = ~R[b]`
    BitNot(Out, In, No, No);
    /// `R[a] = not R[b]`
    Not(Out, In, No, No);
    /// `R[a] = #R[b]`
    Len(Out, In, No, No);
    /// `R[a] = R[b] .. ... .. R[b+c-1]`, where `c >= 2`.
    Concat(Out, Base, Count, No);

    /// Jumps forwards to `x`.
    Jump(No, No, No, Target);
    /// Jumps back to `x`, which may be this instruction.
    JumpBack(No, No, No, Target);
    /// Jumps if the truth of `R[a]` is `c`.
    Test(In, No, Flag, Target);
    /// Jumps if `(R[a] == R[b]) == c`.
    Eq(In, In, Flag, Target);
    /// Jumps if `(R[a] < R[b]) == c`.
    Lt(In, In, Flag, Target);
    /// Jumps if `(R[a] <= R[b]) == c`.
    Le(In, In, Flag, Target);
    /// Jumps if `(R[a] == K[b]) == c`, for any constant but a long string.
    EqK(In, Constant, Flag, Target);
    /// Jumps if `(R[a] < K[b]) == c`, for a number.
    LtK(In, Constant, Flag, Target);
    /// Jumps if `(R[a] <= K[b]) == c`, for a number.
    LeK(In, Constant, Flag, Target);
    /// Jumps if `(K[b] < R[a]) == c`, for a number.
    GtK(In, Constant, Flag, Target);
    /// Jumps if `(K[b] <= R[a]) == c`, for a number.
    GeK(In, Constant, Flag, Target);

    /// Starts a numeric loop from the start, limit and step in `R[a..a+3]`, which it rewrites. Jumps to `x`, just past
    /// the `ForLoop`, if the loop does not run. Otherwise sets the variable `R[a+3]`.
    ForPrep(Base, No, No, Target);
    /// Steps `R[a..a+3]`. If the loop goes on, sets `R[a+3]` and jumps back to `x`, just past the `ForPrep`.
    ForLoop(Base, No, No, Target);
    /// Starts a generic loop from the iterator, state, control and closing value in `R[a..a+4]`, and marks `R[a+3]` as
    /// to be closed. A `ForIn` follows.
    ForInPrep(Base, No, No, No);
    /// `R[a+4..a+4+c] = R[a](R[a+1], R[a+2])`. Jumps to `x` if the first is nil, and otherwise copies it to `R[a+2]`.
    /// The call is made at `a+4`, so the frame reaches at least `a+8`. The body ends with a `JumpBack` to here.
    ForIn(Base, No, Count, Target);

    /// `R[a..a+c] = R[a](R[a+2..a+2+b])`. `b` and `c` may be [`OPEN`].
    Call(Base, Count, Count, No);
    /// `return R[a](R[a+2..a+2+b])`, with nothing to close. `b` may be [`OPEN`]. A builtin is called as by `Call` with
    /// open results, so `Return a OPEN` follows.
    TailCall(Base, Count, No, No);
    /// Returns `R[a..a+b]`. `b` may be [`OPEN`]. With `c` set, first closes this frame's to-be-closed variables.
    Return(Base, Count, Flag, No);
    /// `R[a..a+c] = ...`. `c` may be [`OPEN`].
    Vararg(Base, No, Count, No);
    /// `R[a] = table.pack(...)[R[b]]`, without the table.
    GetVararg(Out, In, No, No);
    /// `R[a] =` a closure of child `x`, which reads the cells that it captures.
    Closure(Out, No, No, Child);
    /// Marks the value `R[a]` as to be closed. It comes before the variable's `NewCell`, if there is one.
    MarkClose(In, No, No, No);
    /// Closes the marked variables in registers from `a` up. It reads no register: the marks hold the values.
    Close(Base, No, No, No);
}
