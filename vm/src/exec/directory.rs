//! Calls of a directory, which `objects/members` describes.

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Event, LuaStr, NativeClosure, NativeFn, Pending, Role, Table, Value};
use crate::objects::{Member, Objects};

impl Objects {
    /// A directory for `event`, which is [`Event::Index`] or [`Event::NewIndex`]. The `fallback` is any such metamethod, or nil.
    pub fn new_directory(&mut self, event: Event, members: Gc<Table>, fallback: Value) -> Gc<NativeClosure> {
        let function: NativeFn = if event == Event::Index { read } else { write };
        let directory = self.new_native(function, &[members.into(), fallback], None);
        directory.header.aux.set(Role::Directory as u8);
        directory
    }
}

fn read(call: &mut Call) -> NativeResult {
    run::<2>(call, |call, table| {
        let key = call.arg(2);
        call.index(table, key)
    })
}

fn write(call: &mut Call) -> NativeResult {
    run::<3>(call, |call, table| {
        let (key, value) = (call.arg(2), call.arg(3));
        call.assign(table, key, value).map(|()| Value::NIL)
    })
}

/// The metamethod has `N` arguments. `follow` does the access on a fallback that is no function.
fn run<const N: usize>(call: &mut Call, follow: fn(&mut Call, Value) -> Result<Value, Pending>) -> NativeResult {
    let (directory, key) = (call.stack.function(), call.arg(2));
    let result = match call.objects.member(directory, key).unwrap_or(Member::Result(Value::NIL)) {
        Member::Result(result) => result,
        Member::Call(native) => {
            call.stack.frame().function_slot().set(native.into());
            call.stack.frame().set_continuation(native.function);
            return (native.function)(call);
        }
        Member::Fallback(handler) if handler.is_function() => {
            let arguments: [Value; N] = std::array::from_fn(|index| call.arg(index + 1));
            call.then_yieldable(give_result).call(handler, &arguments)?
        }
        Member::Fallback(other) => follow(call.then_yieldable(give_result), other)?,
    };
    call.ret(result)
}

fn give_result(call: &mut Call) -> NativeResult {
    let result = call.take_result();
    call.ret(result)
}

impl Context {
    /// Calls `__index` or `__newindex` with `arguments`, of which `key` is the second. It skips a directory where it can.
    #[inline(always)]
    pub(crate) fn call_for_name(
        &mut self,
        handler: Value,
        key: Gc<LuaStr>,
        arguments: &[Value],
    ) -> Result<Value, Pending> {
        let callee = match self.objects.member(handler, key.into()) {
            Some(Member::Result(result)) => return Ok(result),
            Some(Member::Call(native)) => native.into(),
            Some(Member::Fallback(_)) | None => handler,
        };
        self.call(callee, arguments)
    }
}
