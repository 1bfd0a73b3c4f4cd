//! The errors that the runtime itself throws, in Lua's words.

use super::{Failure, Signal};
use crate::Context;
use crate::bytecode::{Opcode, Prototype, VariableName};
use crate::heap::MAX_SMALL;
use crate::number::{ArithError, ArithOp, Number};
use crate::object::{Event, Pending, Tag, Value};
use crate::stack::{Activation, Frame};

/// Which operand of the current instruction an error is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Culprit {
    /// The one at this index, from the left.
    Operand(u16),
    /// A value that the instruction does not name, such as one that `__index` led to.
    Unnamed,
}

impl Culprit {
    /// What the source calls it in an instruction.
    fn name(self, prototype: &Prototype, pc: usize) -> Option<VariableName<'_>> {
        let (Self::Operand(index), instruction) = (self, prototype.code[pc]) else { return None };
        let register = match (instruction.opcode, instruction.opcode.operands()[3]) {
            (Opcode::GetGlobal | Opcode::SetGlobal, _) => return Some(prototype.describe_upvalue(instruction.b)),
            (Opcode::Concat, _) => instruction.b + index,
            (Opcode::AddK | Opcode::MulK, _) if instruction.c == 1 => (index == 1).then_some(instruction.b)?,
            (_, crate::bytecode::Operand::Constant) => (index == 0).then_some(instruction.b)?,
            _ if index == 0 => instruction.b,
            _ => instruction.c,
        };
        prototype.describe_register(pc, register)
    }
}

impl Context {
    /// Throws `message` as it is.
    #[cold]
    pub fn throw_message(&mut self, message: impl AsRef<[u8]>) -> Pending {
        let message = self.objects.string(message);
        self.pending.throw(message.into())
    }

    /// An error as its catcher gets it.
    #[inline]
    pub fn as_caught(&mut self, error: Value) -> Value {
        let message = self.objects.version.rules().nil_error.filter(|_| error.is_nil());
        message.map_or(error, |message| self.objects.string(message).into())
    }

    /// Takes a signal from the slot as a failure.
    pub fn take_failure(&mut self, pending: Pending) -> Failure {
        match self.pending.take(pending) {
            (Signal::Halt, _) => Failure::Halt,
            (Signal::OutOfMemory, value) => Failure::OutOfMemory(value),
            (_, value) => Failure::Error(self.as_caught(value)),
        }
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
        let activation = self.activations().nth(level).filter(|call| level == 0 || call.line().is_some());
        if !self.may_throw(message.len()) {
            return self.out_of_memory();
        }
        let mut text = self.start_message(activation);
        text.extend(message);
        self.throw_text(text)
    }

    fn may_throw(&mut self, length: usize) -> bool {
        length <= MAX_SMALL || self.objects.may_overdraw(length)
    }

    /// A buffer that holds the position of a call, if that is a script.
    fn start_message(&mut self, activation: Option<Activation>) -> Vec<u8> {
        let mut text = self.objects.take_buffer();
        activation.inspect(|activation| activation.write_position(&mut text));
        text
    }

    fn throw_text(&mut self, text: Vec<u8>) -> Pending {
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

    /// Throws "attempt to `action` a ... value", with what `name` makes of the running instruction.
    fn operation_error(
        &mut self,
        action: &str,
        value: Value,
        name: impl FnOnce(&Prototype, usize) -> Option<VariableName<'_>>,
    ) -> Pending {
        let running = self.activations().next();
        let mut text = self.start_message(running);
        [b"attempt to ", action.as_bytes(), b" a "].into_iter().for_each(|piece| text.extend_from_slice(piece));
        self.write_type(value, &mut text);
        text.extend_from_slice(b" value");
        if let Some((proto, pc)) = running.and_then(|running| running.script) {
            write_variable(name(&proto.prototype, pc), &mut text);
        }
        if self.may_throw(text.len()) { self.throw_text(text) } else { self.out_of_memory() }
    }

    /// The error of an operand whose type does not allow `action`.
    #[cold]
    pub(crate) fn type_error(&mut self, action: &str, value: Value, culprit: Culprit) -> Pending {
        self.operation_error(action, value, |prototype, pc| culprit.name(prototype, pc))
    }

    #[cold]
    pub(crate) fn call_error(&mut self, callee: Value) -> Pending {
        let is_by_script = !self.stack.frame().has(Frame::BOUNDARY);
        self.operation_error("call", callee, |prototype, pc| prototype.describe_callee(pc).filter(|_| is_by_script))
    }

    /// The error of an operation whose operands are both numbers.
    #[cold]
    pub(crate) fn number_error(&mut self, error: ArithError, left: Number) -> Pending {
        match error {
            ArithError::DivideByZero | ArithError::ModuloByZero => self.runtime_error(error.message()),
            ArithError::NoIntegerRepresentation => {
                let (culprit, mut text) = (Culprit::Operand(left.to_integer().is_some().into()), b"number".to_vec());
                if let Some((proto, pc)) = self.activations().next().and_then(|running| running.script) {
                    write_variable(culprit.name(&proto.prototype, pc), &mut text);
                }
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
