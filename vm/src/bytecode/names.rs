//! Names and lines for messages and for the debug library, worked out from the bytecode when they are asked for.

use std::borrow::Cow;

use super::{CALL_HEADER, Constant, Instruction, LocalVariable, Opcode, Prototype, Register, Source};

/// The most bytes in a chunk's short name.
const SHORT_NAME_SIZE: usize = 59;

/// The largest constant key that Lua calls an "integer index".
const MAX_NAMED_INDEX: i64 = 255;

/// What the source calls a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableName<'a> {
    /// `local`, `global`, `field`, `upvalue`, `method`, `constant`, `for iterator` or `metamethod`.
    pub kind: &'static str,
    pub name: Cow<'a, [u8]>,
}

impl VariableName<'_> {
    pub fn into_owned(self) -> VariableName<'static> {
        VariableName { kind: self.kind, name: self.name.into_owned().into() }
    }
}

fn named<'a>(kind: &'static str, name: &'a [u8]) -> VariableName<'a> {
    VariableName { kind, name: name.into() }
}

/// How messages show a chunk's name: `short_src` in the debug library.
pub fn short_name(chunk_name: &[u8]) -> Cow<'_, [u8]> {
    const ELLIPSIS: &[u8] = b"...";
    let name = &chunk_name[..memchr::memchr(0, chunk_name).unwrap_or(chunk_name.len())];
    match name {
        [b'=', label @ ..] => label[..label.len().min(SHORT_NAME_SIZE)].into(),
        [b'@', path @ ..] if path.len() <= SHORT_NAME_SIZE => path.into(),
        [b'@', path @ ..] => [ELLIPSIS, &path[path.len() - (SHORT_NAME_SIZE - ELLIPSIS.len())..]].concat().into(),
        text => {
            let (open, close) = (&b"[string \""[..], &b"\"]"[..]);
            let room = SHORT_NAME_SIZE - open.len() - ELLIPSIS.len() - close.len();
            let shown = text.iter().take(room).take_while(|&&byte| byte != b'\n').count();
            let is_whole = shown == text.len() && shown < room;
            [open, &text[..shown], if is_whole { b"" } else { ELLIPSIS }, close].concat().into()
        }
    }
}

impl Source {
    /// How messages show this chunk's name. A stripped chunk is named `=?`, and so shows as `?`.
    pub fn short_name(&self) -> Cow<'_, [u8]> {
        short_name(self.name())
    }
}

impl Prototype {
    /// The line to report for instruction `pc`, unless the chunk is stripped.
    pub fn line_at(&self, pc: usize) -> Option<u32> {
        let line = self.lines.get(pc)?;
        if line != 0 {
            return Some(line);
        }
        // A silent instruction goes with the one that runs after it.
        let next = self.code[pc].target().unwrap_or(pc);
        Some(self.lines.active_from(next).next().unwrap_or(self.last_line))
    }

    /// Whether hooks pass over instruction `pc`, which the source does not call for.
    pub fn is_silent(&self, pc: usize) -> bool {
        self.lines.get(pc) == Some(0) || pc > 0 && self.code[pc - 1].opcode == Opcode::TailCall
    }

    /// The locals in scope at instruction `pc`, outermost first.
    pub fn locals_at(&self, pc: usize) -> impl Iterator<Item = &LocalVariable> {
        let declared = self.locals.iter().take_while(move |local| local.start as usize <= pc);
        declared.filter(move |local| pc < local.end as usize)
    }

    /// The name of an upvalue, which is `?` in a stripped chunk.
    pub fn describe_upvalue(&self, index: u16) -> VariableName<'_> {
        named("upvalue", self.upvalues[usize::from(index)].name.as_deref().unwrap_or(b"?"))
    }

    /// Where the value that is in `register` before instruction `pc` came from, if that is certain.
    pub fn describe_register(&self, pc: usize, register: Register) -> Option<VariableName<'_>> {
        let pc = match self.origin(pc, register)? {
            Origin::Variable(name) => return Some(name),
            Origin::Instruction(pc) => pc,
        };
        let Instruction { opcode, a, b, c, x } = self.code[pc];
        let table = || self.variable_in(pc, b);
        let far_method = if self.source.version.rules().calls_far_methods_fields { "field" } else { "method" };
        match opcode {
            Opcode::LoadConst => Some(named("constant", self.string_constant(x)?)),
            Opcode::GetGlobal => Some(entry(Some(self.describe_upvalue(b)), self.string_constant(x)?)),
            Opcode::GetField => Some(entry(table(), self.string_constant(x)?)),
            Opcode::GetItem if i64::from(x) <= MAX_NAMED_INDEX => Some(named("field", b"integer index")),
            Opcode::GetItem => Some(entry(table(), b"?")),
            Opcode::GetIndex => Some(match self.constant_in(pc, c) {
                // The code for a method with a long name.
                Some(Constant::String(key)) if b == a + CALL_HEADER && c == b + 1 => named(far_method, key),
                Some(Constant::String(key)) => entry(table(), key),
                Some(Constant::Integer(0)) => named("field", b"integer index"),
                _ => entry(table(), b"?"),
            }),
            Opcode::Method if x > u8::MAX.into() => Some(named(far_method, self.string_constant(x)?)),
            Opcode::Method => Some(named("method", self.string_constant(x)?)),
            _ => None,
        }
    }

    /// The name of the function that instruction `pc` calls.
    pub fn describe_callee(&self, pc: usize) -> Option<VariableName<'_>> {
        use Opcode::*;
        let instruction = self.code.get(pc)?;
        let event = match instruction.opcode {
            Call | TailCall => return self.describe_register(pc, instruction.a),
            ForIn => return Some(named("for iterator", b"for iterator")),
            GetGlobal | GetField | GetItem | GetIndex | Method => "index",
            SetGlobal | SetField | SetItem | SetIndex => "newindex",
            Add | AddK => "add",
            Sub | SubK => "sub",
            Mul | MulK => "mul",
            Mod | ModK => "mod",
            Pow | PowK => "pow",
            Div | DivK => "div",
            FloorDiv | FloorDivK => "idiv",
            BitAnd | BitAndK => "band",
            BitOr | BitOrK => "bor",
            BitXor | BitXorK => "bxor",
            Shl | ShlK => "shl",
            Shr | ShrK => "shr",
            Neg => "unm",
            BitNot => "bnot",
            Len => "len",
            Concat => "concat",
            Eq => "eq",
            Lt | LtK | GtK => "lt",
            Le | LeK | GeK => "le",
            Close | Return => "close",
            _ => return None,
        };
        Some(named("metamethod", event.as_bytes()))
    }

    /// Follows a value back through copies of variables.
    fn origin(&self, mut pc: usize, mut register: Register) -> Option<Origin<'_>> {
        loop {
            let local = self.locals_at(pc).find(|local| local.register == register);
            if let Some(name) = local.and_then(|local| local.name.as_deref()) {
                return Some(Origin::Variable(named("local", name)));
            }
            pc = self.sole_writer(pc, register)?;
            let Instruction { opcode, a, b, .. } = self.code[pc];
            match opcode {
                Opcode::Move | Opcode::GetCell if b < a => register = b,
                Opcode::GetUpvalue => return Some(Origin::Variable(self.describe_upvalue(b))),
                _ => return Some(Origin::Instruction(pc)),
            }
        }
    }

    /// The last instruction before `pc` that writes `register`, unless a jump can bypass it.
    fn sole_writer(&self, pc: usize, register: Register) -> Option<usize> {
        let writer = self.code[..pc].iter().rposition(|instruction| {
            instruction.destroys_from().is_some_and(|first| register >= first)
                || instruction.results().any(|result| result == register)
        })?;
        let mut earlier_targets = self.code[..writer].iter().filter_map(Instruction::target);
        (!earlier_targets.any(|target| writer < target && target <= pc)).then_some(writer)
    }

    fn variable_in(&self, pc: usize, register: Register) -> Option<VariableName<'_>> {
        match self.origin(pc, register)? {
            Origin::Variable(name) => Some(name),
            Origin::Instruction(_) => None,
        }
    }

    fn constant_in(&self, pc: usize, register: Register) -> Option<&Constant> {
        let Origin::Instruction(pc) = self.origin(pc, register)? else { return None };
        (self.code[pc].opcode == Opcode::LoadConst).then(|| &self.constants[self.code[pc].x as usize])
    }

    pub(super) fn string_constant(&self, index: u32) -> Option<&[u8]> {
        match &self.constants[index as usize] {
            Constant::String(string) => Some(string),
            _ => None,
        }
    }
}

enum Origin<'a> {
    Variable(VariableName<'a>),
    Instruction(usize),
}

fn entry<'a>(table: Option<VariableName>, key: &'a [u8]) -> VariableName<'a> {
    named(if table.is_some_and(|table| *table.name == *b"_ENV") { "global" } else { "field" }, key)
}
