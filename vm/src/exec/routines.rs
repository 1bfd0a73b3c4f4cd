//! The functions that bytecode calls as constants, for what is too rare to have an instruction.

use crate::bytecode::Routine;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Value};

/// By [`Routine`].
pub(crate) static ROUTINES: [Builtin; Routine::COUNT] =
    [Builtin::hidden("unpack varargs", unpack_varargs), Builtin::hidden("refuse redefinition", refuse_redefinition)];

fn unpack_varargs(call: &mut Call) -> NativeResult {
    let table = call.arg(1).as_table();
    let count = table.and_then(|table| call.objects.get_named(table, "n").as_integer());
    let Some((table, count)) = table.zip(count.filter(|count| (0..=i64::from(i32::MAX / 2)).contains(count))) else {
        return Err(call.runtime_error("vararg table has no proper 'n'"));
    };
    if !call.make_room(count as usize)? {
        return Err(call.runtime_error("stack overflow"));
    }
    call.stack.truncate(1);
    (1..=count).for_each(|index| call.push(table.get_integer(index)));
    call.ret_from(1)
}

fn refuse_redefinition(call: &mut Call) -> NativeResult {
    let name = call.text(1)?;
    Err(call.runtime_error([b"global '", name.bytes(), b"' already defined"].concat()))
}

impl Value {
    /// What [`Value::vararg_position`] gives for `"n"`.
    pub const VARARG_COUNT: i64 = -1;

    /// What this key means in a vararg table: a position from 1 up, [`Value::VARARG_COUNT`], or 0 for nothing.
    #[inline]
    pub fn vararg_position(self) -> i64 {
        match self.as_string() {
            Some(name) if name.bytes() == b"n" => Self::VARARG_COUNT,
            _ => self.as_number().and_then(|number| number.to_integer()).map_or(0, |position| position.max(0)),
        }
    }
}
