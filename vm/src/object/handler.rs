//! Which of the interpreter's handlers runs a linked instruction.
//!
//! Each opcode has a general handler. A common [`Form`] of it has one that is specialised, and a common pair of instructions has
//! a fused one, which runs both with one dispatch. The second of a pair stays where it is, with a handler of its own, so a jump, a
//! hook or a deoptimisation can start at any instruction.

use super::Tag;
use crate::bytecode::{Instruction, Opcode};

/// An opcode, and those of its operands that a handler is specialised for.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub opcode: Opcode,
    /// The count in `b`.
    pub count: Option<u8>,
    /// The flag in `c`.
    pub flag: Option<bool>,
    /// The tag of the constant.
    pub constant: Option<Tag>,
}

impl Form {
    pub const fn general(opcode: Opcode) -> Self {
        Self { opcode, count: None, flag: None, constant: None }
    }

    const fn count(self, count: u8) -> Self {
        Self { count: Some(count), ..self }
    }

    const fn flag(self, flag: bool) -> Self {
        Self { flag: Some(flag), ..self }
    }

    const fn constant(self, tag: Tag) -> Self {
        Self { constant: Some(tag), ..self }
    }

    /// Its operands as one word, and the bits of that word that it knows.
    const fn pattern(self) -> Pattern {
        let mut pattern = Pattern { known: 0, word: 0 };
        if let Some(count) = self.count {
            pattern = pattern.with(Pattern::word(u16::MAX, 0, 0), Pattern::word(count as u16, 0, 0));
        }
        if let Some(flag) = self.flag {
            pattern = pattern.with(Pattern::word(0, u8::MAX, 0), Pattern::word(0, flag as u8, 0));
        }
        if let Some(tag) = self.constant {
            pattern = pattern.with(Pattern::word(0, 0, u8::MAX), Pattern::word(0, 0, tag as u8));
        }
        pattern
    }

    /// Whether each instruction of the form `other` has this form too.
    const fn covers(self, other: Self) -> bool {
        let (pattern, narrower) = (self.pattern(), other.pattern());
        self.opcode as u8 == other.opcode as u8
            && pattern.known & !narrower.known == 0
            && pattern.matches(narrower.word)
    }
}

/// A form's operands, packed so that one comparison tests them.
#[derive(Clone, Copy)]
struct Pattern {
    known: u32,
    word: u32,
}

impl Pattern {
    const fn word(count: u16, flag: u8, constant: u8) -> u32 {
        count as u32 | (flag as u32) << 16 | (constant as u32) << 24
    }

    const fn with(self, known: u32, word: u32) -> Self {
        Self { known: self.known | known, word: self.word | word }
    }

    const fn matches(self, word: u32) -> bool {
        word & self.known == self.word
    }
}

/// Spells a form as its opcode and what is known, such as `LtK.flag(true)`.
macro_rules! form {
    ($opcode:ident $(.$operand:ident($value:expr))*) => {
        Form::general(Opcode::$opcode)$(.$operand($value))*
    };
}

macro_rules! forms {
    ($($opcode:ident $(.$operand:ident($value:expr))*;)*) => {
        &[$(form!($opcode $(.$operand($value))*)),*]
    };
}

macro_rules! pairs {
    ($($first:ident $(.$a:ident($x:expr))*, $second:ident $(.$b:ident($y:expr))*;)*) => {
        &[$((form!($first $(.$a($x))*), form!($second $(.$b($y))*))),*]
    };
}

/// The specialised forms. Those of one opcode lie together.
const SPECIALISED: &[Form] = forms! {
    AddK.constant(Tag::Integer);
    SubK.constant(Tag::Integer);
    Test.flag(false);
    Test.flag(true);
    Eq.flag(false);
    Eq.flag(true);
    Lt.flag(false);
    Lt.flag(true);
    Le.flag(false);
    Le.flag(true);
    EqK.flag(false).constant(Tag::Integer);
    EqK.flag(true).constant(Tag::Integer);
    EqK.flag(false).constant(Tag::String);
    EqK.flag(true).constant(Tag::String);
    EqK.flag(false).constant(Tag::Nil);
    EqK.flag(true).constant(Tag::Nil);
    LtK.flag(false).constant(Tag::Integer);
    LeK.flag(false).constant(Tag::Integer);
    GtK.flag(false).constant(Tag::Integer);
    GeK.flag(false).constant(Tag::Integer);
    Return.count(0).flag(false);
    Return.count(1).flag(false);
};

/// The fused pairs. Each half is a general or a specialised form.
const FUSED: &[(Form, Form)] = pairs! {
    Move, Move;
    Move, Call;
    Move, TailCall;
    Move, LoadConst;
    Move, GetField;
    Move, GetUpvalue;
    Move, Return.count(1).flag(false);
    LoadConst, LoadConst;
    LoadConst, Move;
    LoadConst, Call;
    LoadConst, SetField;
    LoadConst, InitField;
    LoadConst, SetIndex;
    LoadConst, ForPrep;
    LoadConst, Jump;
    LoadConst, Return.count(1).flag(false);
    GetUpvalue, Move;
    GetUpvalue, LoadConst;
    GetUpvalue, GetUpvalue;
    GetUpvalue, GetField;
    GetUpvalue, GetIndex;
    GetUpvalue, Call;
    GetUpvalue, AddK.constant(Tag::Integer);
    GetUpvalue, Eq;
    SetUpvalue, GetUpvalue;
    SetUpvalue, Return.count(0).flag(false);
    GetGlobal, Move;
    GetGlobal, GetField;
    GetGlobal, Call;
    GetField, Move;
    GetField, LoadConst;
    GetField, GetUpvalue;
    GetField, GetField;
    GetField, SetField;
    GetField, GetIndex;
    GetField, SetIndex;
    GetField, Method;
    GetField, Add;
    GetField, Sub;
    GetField, Mul;
    GetField, AddK.constant(Tag::Integer);
    GetField, Len;
    GetField, JumpBack;
    GetField, Test.flag(false);
    GetField, Test.flag(true);
    GetField, Eq;
    GetField, Lt;
    GetField, EqK;
    GetField, Call;
    GetField, Return.count(1).flag(false);
    SetField, GetField;
    SetField, SetField;
    SetField, Return.count(0).flag(false);
    SetField, Return.count(1).flag(false);
    GetIndex, GetField;
    GetIndex, GetIndex;
    GetIndex, SetIndex;
    GetIndex, Add;
    GetIndex, Mul;
    GetIndex, Test.flag(false);
    GetIndex, Call;
    GetIndex, Return.count(1).flag(false);
    SetIndex, GetField;
    SetIndex, GetIndex;
    SetIndex, Add;
    SetIndex, JumpBack;
    SetIndex, ForLoop;
    SetIndex, Return.count(0).flag(false);
    Method, Move;
    Method, LoadConst;
    Method, GetField;
    Method, Call;
    Add, SetField;
    Add, SetIndex;
    Add, Add;
    Add, Mul;
    Add, JumpBack;
    Add, ForLoop;
    Sub, SetField;
    Mul, Add;
    Mul, Sub;
    Mul, Mul;
    AddK.constant(Tag::Integer), SetUpvalue;
    AddK.constant(Tag::Integer), SetField;
    AddK.constant(Tag::Integer), GetIndex;
    AddK.constant(Tag::Integer), JumpBack;
    SubK.constant(Tag::Integer), Move;
    SubK.constant(Tag::Integer), LoadConst;
    SubK.constant(Tag::Integer), GetIndex;
    Test.flag(false), GetField;
};

const OPCODES: usize = Opcode::ALL.len();
/// How many handlers run one instruction.
const SINGLES: usize = OPCODES + SPECIALISED.len();

/// The number of a handler. The general ones come first, in the order of their opcodes. The specialised and the fused ones follow,
/// and from [`Handler::LEAVES`] on there is a checkpoint for each opcode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handler(u8);

impl Handler {
    /// The numbers below this are kept for handlers that start as leaves: all but the checkpoints.
    pub const LEAVES: u8 = 184;

    /// The handler with this number. One that is not in use stands for some other.
    pub const fn numbered(number: u8) -> Self {
        Self(number)
    }

    #[inline(always)]
    pub fn number(self) -> u8 {
        self.0
    }

    /// The best handler for `instruction` alone, whose constant has this tag if it has one.
    #[inline(always)]
    pub fn of(instruction: Instruction, constant: Tag) -> Self {
        let operands = Pattern::word(instruction.b, instruction.c as u8, constant as u8);
        let (start, end) = SPECIALISED_RANGES[instruction.opcode as usize];
        let specialised = (start..end).find(|&index| PATTERNS[usize::from(index)].matches(operands));
        Self(specialised.map_or(instruction.opcode as u8, |index| OPCODES as u8 + index))
    }

    /// A handler that looks at how much native stack is left, and is never fused.
    #[inline(always)]
    pub fn checkpoint(opcode: Opcode) -> Self {
        Self(Self::LEAVES + opcode as u8)
    }

    /// The handler that runs this one's instruction and then that of `next`, or this one if there is none. Neither is fused yet.
    #[inline(always)]
    pub fn followed_by(self, next: Self) -> Self {
        FUSIONS.get(usize::from(self.0)).and_then(|row| row.get(usize::from(next.0))).copied().unwrap_or(self)
    }

    /// The form of its instruction, and that of the next if it is fused.
    pub const fn forms(self) -> (Form, Option<Form>) {
        match self.0 as usize {
            number if number < OPCODES => (Form::general(Opcode::ALL[number]), None),
            number if number < SINGLES => (SPECIALISED[number - OPCODES], None),
            number if number < SINGLES + FUSED.len() => (FUSED[number - SINGLES].0, Some(FUSED[number - SINGLES].1)),
            number => (Form::general(Opcode::ALL[number.saturating_sub(Self::LEAVES as usize) % OPCODES]), None),
        }
    }

    #[inline(always)]
    pub fn opcode(self) -> Opcode {
        OPCODE_OF[usize::from(self.0)]
    }
}

const _: () = assert!(SINGLES + FUSED.len() <= Handler::LEAVES as usize && Handler::LEAVES as usize + OPCODES <= 256);

/// An array of `$length` items, each worked out from its index at compile time.
macro_rules! tabulate {
    ($length:expr, |$index:ident| $item:expr) => {{
        const fn item($index: usize) -> Item {
            $item
        }
        let (mut table, mut index) = ([item(0); $length], 1);
        while index < table.len() {
            table[index] = item(index);
            index += 1;
        }
        table
    }};
}

static OPCODE_OF: [Opcode; 256] = {
    type Item = Opcode;
    tabulate!(256, |number| Handler(number as u8).forms().0.opcode)
};

static PATTERNS: [Pattern; SPECIALISED.len()] = {
    type Item = Pattern;
    tabulate!(SPECIALISED.len(), |index| SPECIALISED[index].pattern())
};

/// Where the specialised forms of each opcode start and end.
static SPECIALISED_RANGES: [(u8, u8); OPCODES] = {
    let (mut ranges, mut index) = ([(0, 0); OPCODES], 0);
    while index < SPECIALISED.len() as u8 {
        let (start, end) = &mut ranges[SPECIALISED[index as usize].opcode as usize];
        assert!(*end == 0 || *end == index);
        (*start, *end) = (if *end == 0 { index } else { *start }, index + 1);
        index += 1;
    }
    ranges
};

/// [`Handler::followed_by`], for each two handlers of one instruction. Of the pairs that cover them, the last is taken.
static FUSIONS: [[Handler; SINGLES]; SINGLES] = {
    type Item = [Handler; SINGLES];
    tabulate!(SINGLES, |first| {
        let (mut row, mut pair) = ([Handler(first as u8); SINGLES], 0);
        while pair < FUSED.len() {
            let mut second = if FUSED[pair].0.covers(Handler(first as u8).forms().0) { 0 } else { SINGLES };
            while second < SINGLES {
                if FUSED[pair].1.covers(Handler(second as u8).forms().0) {
                    row[second] = Handler((SINGLES + pair) as u8);
                }
                second += 1;
            }
            pair += 1;
        }
        row
    })
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fused_handler_is_chosen_for_some_pair_and_keeps_the_first_opcode() {
        let mut chosen = Vec::new();
        for first in (0..SINGLES as u8).map(Handler) {
            for second in (0..SINGLES as u8).map(Handler) {
                let handler = first.followed_by(second);
                assert_eq!(handler.opcode(), first.opcode());
                assert!(handler.forms().1.is_none_or(|form| form.covers(second.forms().0)));
                chosen.push(usize::from(handler.0));
            }
        }
        assert!((SINGLES..SINGLES + FUSED.len()).all(|number| chosen.contains(&number)));
    }

    #[test]
    fn a_checkpoint_is_never_fused() {
        let (plain, checkpoint) = (Handler(Opcode::Move as u8), Handler::checkpoint(Opcode::Move));
        assert!(plain.followed_by(checkpoint) == plain && checkpoint.followed_by(plain) == checkpoint);
        assert!(Opcode::ALL.iter().all(|&opcode| Handler::checkpoint(opcode).opcode() == opcode));
    }
}
