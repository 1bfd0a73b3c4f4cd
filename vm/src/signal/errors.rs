//! The errors that the runtime itself throws, in Lua's words.

use super::Signal;
use crate::Context;
use crate::bytecode::{Opcode, VariableName};
use crate::heap::MAX_SMALL;
use crate::number::{ArithError, ArithOp, Number};
use crate::object::{Event, Pending, Tag, Value};
use crate::stack::Frame;

/// Enough bytes for most messages, so that one allocation builds them.
const USUAL_MESSAGE: usize = 96;

/// Which operand of the current instruction an error is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Culprit {
    /// The one at this index, from the left.
    Operand(u16),
    /// A value that the instruction does not name, such as one that `__index` led to.
    Unnamed,
}

impl Context {
    /// Throws `message` as it is.
    #[cold]
    pub fn throw_message(&mut self, message: impl AsRef<[u8]>) -> Pending {
        let message = self.objects.string(message);
        self.pending.throw(message.into())
    }

    /// Throws "not enough memory".
    #[cold]
    pub fn out_of_memory(&mut self) -> Pending {
        let message = self.objects.string("not enough memory");
        self.pending.raise(Signal::OutOfMemory, message.into())
    }

    /// Throws `message`, after the position of the running function if that is a script.
    #[cold]
    pub fn runtime_error(&mut self, message: impl AsRef<[u8]>) -> Pending {
        self.error_at_level(0, message.as_ref())
    }

    /// Throws `message`, after the position of the call `level` below the running one if that is a script.
    pub fn error_at_level(&mut self, level: usize, message: &[u8]) -> Pending {
        if message.len() > MAX_SMALL && !self.objects.may_overdraw(message.len()) {
            return self.out_of_memory();
        }
        let mut text = self.objects.take_buffer();
        if let Some(activation) = self.activations().nth(level).filter(|call| level == 0 || call.line().is_some()) {
            activation.write_position(&mut text);
        }
        text.extend(message);
        // The message has been allowed for, and a position is short.
        let limit = std::mem::replace(&mut self.objects.heap.limit, usize::MAX);
        let string = self.objects.try_string(&text);
        self.objects.heap.limit = limit;
        self.objects.recycle_buffer(text);
        match string {
            Ok(string) => self.pending.throw(string.into()),
            Err(_) => self.out_of_memory(),
        }
    }

    #[cold]
    pub(crate) fn error_in_handler(&mut self) -> Pending {
        let message = self.objects.string("error in error handling");
        self.pending.raise(Signal::Handled, message.into())
    }

    /// The name of a value's type in messages: its `__name`, if it has one.
    pub fn describe_type(&mut self, value: Value) -> Vec<u8> {
        let mut text = Vec::new();
        self.write_type(value, &mut text);
        text
    }

    fn write_type(&mut self, value: Value, text: &mut Vec<u8>) {
        let name =
            matches!(value.tag(), Tag::Table | Tag::Userdata).then(|| self.objects.metamethod(value, Event::Name));
        let name = name.and_then(Value::as_string);
        text.extend_from_slice(name.as_deref().map_or(value.type_name().as_bytes(), |name| name.bytes()));
    }

    fn variable_name(&self, culprit: Culprit) -> Option<VariableName> {
        let (Culprit::Operand(index), Some((proto, pc))) = (culprit, self.activations().next()?.script) else {
            return None;
        };
        let instruction = proto.prototype.code[pc];
        let register = match (instruction.opcode, instruction.opcode.operands()[3]) {
            (Opcode::GetGlobal | Opcode::SetGlobal, _) => return Some(proto.prototype.describe_upvalue(instruction.b)),
            (Opcode::Concat, _) => instruction.b + index,
            (Opcode::AddK | Opcode::MulK, _) if instruction.c == 1 => (index == 1).then_some(instruction.b)?,
            (_, crate::bytecode::Operand::Constant) => (index == 0).then_some(instruction.b)?,
            _ if index == 0 => instruction.b,
            _ => instruction.c,
        };
        proto.prototype.describe_register(pc, register)
    }

    /// Throws "attempt to `action` a ... value".
    fn operation_error(&mut self, action: &str, value: Value, name: Option<VariableName>) -> Pending {
        let mut text = Vec::with_capacity(USUAL_MESSAGE);
        text.extend_from_slice(b"attempt to ");
        text.extend_from_slice(action.as_bytes());
        text.extend_from_slice(b" a ");
        self.write_type(value, &mut text);
        text.extend_from_slice(b" value");
        write_variable(name, &mut text);
        self.runtime_error(text)
    }

    /// The error of an operand whose type does not allow `action`.
    #[cold]
    pub(crate) fn type_error(&mut self, action: &str, value: Value, culprit: Culprit) -> Pending {
        self.operation_error(action, value, self.variable_name(culprit))
    }

    #[cold]
    pub(crate) fn call_error(&mut self, callee: Value) -> Pending {
        let script = self.activations().next().and_then(|caller| caller.script);
        let script = script.filter(|_| !self.stack.frame().has(Frame::BOUNDARY));
        self.operation_error("call", callee, script.and_then(|(proto, pc)| proto.prototype.describe_callee(pc)))
    }

    /// The error of an operation whose operands are both numbers.
    #[cold]
    pub(crate) fn number_error(&mut self, error: ArithError, left: Number) -> Pending {
        match error {
            ArithError::DivideByZero | ArithError::ModuloByZero => self.runtime_error(error.message()),
            ArithError::NoIntegerRepresentation => {
                let name = self.variable_name(Culprit::Operand(left.to_integer().is_some().into()));
                let mut text = b"number".to_vec();
                write_variable(name, &mut text);
                text.extend_from_slice(b" has no integer representation");
                self.runtime_error(text)
            }
        }
    }

    /// The error of an operation that has no metamethod, and an operand that is not a number.
    #[cold]
    pub(crate) fn arithmetic_error(&mut self, op: ArithOp, left: Value, right: Value) -> Pending {
        use ArithOp::{BitAnd, BitNot, BitOr, BitXor, Shl, Shr};
        let action = match op {
            BitAnd | BitOr | BitXor | Shl | Shr | BitNot => "perform bitwise operation on",
            _ => "perform arithmetic on",
        };
        let (value, index) = if left.as_number().is_some() { (right, 1) } else { (left, 0) };
        self.type_error(action, value, Culprit::Operand(index))
    }

    #[cold]
    pub(crate) fn comparison_error(&mut self, left: Value, right: Value) -> Pending {
        let (left, right) = (self.describe_type(left), self.describe_type(right));
        self.runtime_error(match left == right {
            true => [b"attempt to compare two ", &left[..], b" values"].concat(),
            false => [b"attempt to compare ", &left[..], b" with ", &right].concat(),
        })
    }

    #[cold]
    pub(crate) fn loop_error(&mut self, part: &str, value: Value) -> Pending {
        let kind = self.describe_type(value);
        self.runtime_error([b"bad 'for' ", part.as_bytes(), b" (number expected, got ", &kind, b")"].concat())
    }

    #[cold]
    pub(crate) fn not_closable_error(&mut self) -> Pending {
        let name = self.activations().next().and_then(|caller| caller.script).and_then(|(proto, pc)| {
            let instruction = proto.prototype.code[pc];
            let register = instruction.a + if instruction.opcode == Opcode::ForInPrep { 3 } else { 0 };
            let is_it =
                |local: &&crate::bytecode::LocalVariable| local.register == register && local.end as usize >= pc;
            proto.prototype.locals.iter().find(is_it)?.name.clone()
        });
        self.runtime_error([b"variable '", name.as_deref().unwrap_or(b"?"), b"' got a non-closable value"].concat())
    }
}

/// Appends ` (local 'x')` or the like, if the variable is known.
fn write_variable(variable: Option<VariableName>, text: &mut Vec<u8>) {
    if let Some(VariableName { kind, name }) = variable {
        [b" (", kind.as_bytes(), b" '", &name, b"')"].into_iter().for_each(|piece| text.extend_from_slice(piece));
    }
}
