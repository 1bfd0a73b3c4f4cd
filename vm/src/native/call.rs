//! The frame of a native function: its values, its results, and its calls.

use std::ops::{Deref, DerefMut};

use super::NativeResult;
use crate::Context;
use crate::heap::Gc;
use crate::object::{Kind, NativeClosure, NativeFn, Pending, Slot, Value};
use crate::stack::{Frame, MAX_RESULTS, Point};

/// The context, while a native function's frame is on top.
#[repr(transparent)]
pub struct Call(Context);

impl Deref for Call {
    type Target = Context;

    #[inline(always)]
    fn deref(&self) -> &Context {
        &self.0
    }
}

impl DerefMut for Call {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Context {
        &mut self.0
    }
}

impl Context {
    /// Adds a value to the top frame, which is native. Use [`Context::make_room`] first if a script chose how many.
    #[inline(always)]
    pub fn push(&mut self, value: impl Into<Value>) {
        let top = self.write_values(self.stack.top(), &[value.into()]).base().wrapping_add(1);
        self.stack.set_top(top);
    }

    /// Starts a call in the top frame, which is native, and gives its index. The arguments are pushed next.
    #[inline(always)]
    pub fn push_callee(&mut self, function: Value) -> usize {
        self.push(function);
        self.push(Value::NIL);
        self.stack.height() - 2
    }

    /// Makes room for `count` more values in the top frame, which is native. Says whether that many are allowed.
    #[inline]
    pub fn make_room(&mut self, count: usize) -> Result<bool, Pending> {
        let is_allowed = count <= MAX_RESULTS;
        if is_allowed {
            self.ensure_stack(self.stack.top(), count)?;
        }
        Ok(is_allowed)
    }
}

impl Call {
    /// A view of a context whose top frame is native.
    #[inline(always)]
    pub fn new(context: &mut Context) -> &mut Self {
        debug_assert!(matches!(context.stack.frame().point(), Point::Native(_)));
        // SAFETY: the type is a transparent wrapper.
        unsafe { &mut *std::ptr::from_mut(context).cast() }
    }

    /// How many values the frame holds. At first, these are the arguments.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.stack.height()
    }

    /// The value with this number, counting from 1 as Lua does. `None` if the frame has fewer.
    #[inline(always)]
    pub fn given(&self, number: usize) -> Option<Value> {
        self.stack.values().get(number.wrapping_sub(1)).map(Slot::get)
    }

    /// The value with this number, or nil.
    #[inline(always)]
    pub fn arg(&self, number: usize) -> Value {
        self.given(number).unwrap_or(Value::NIL)
    }

    /// Replaces the value with this number, which the frame holds.
    #[inline(always)]
    pub fn set_arg(&mut self, number: usize, value: impl Into<Value>) {
        self.stack.values()[number - 1].set(value.into());
    }

    /// Makes the frame hold `count` values, by dropping some or adding nils.
    #[inline]
    pub fn resize(&mut self, count: usize) {
        self.stack.truncate(count);
        for _ in self.count()..count {
            self.push(Value::NIL);
        }
    }

    /// Puts `count` nils after the first `after` values, moving the others up.
    #[inline]
    pub fn open_gap(&mut self, after: usize, count: usize) {
        let end = self.count();
        self.resize(end + count);
        let values = self.stack.values();
        for index in (after..end).rev() {
            values[index + count].set(values[index].get());
        }
        values[after..after + count].iter().for_each(|slot| slot.set(Value::NIL));
    }

    /// The native closure that is running.
    ///
    /// # Panics
    /// If the function is a plain builtin.
    #[inline]
    pub fn closure(&self) -> Gc<NativeClosure> {
        self.stack.frame().function().as_native().expect("the running function is a native closure")
    }

    /// An upvalue of the running native closure, counting from 0.
    #[inline]
    pub fn upvalue(&self, index: usize) -> Value {
        self.closure().values()[index].get()
    }

    /// Returns one value.
    #[inline(always)]
    pub fn ret(&mut self, value: impl Into<Value>) -> NativeResult {
        Ok(self.stack.returning_one(value.into()))
    }

    /// Returns nothing.
    #[inline(always)]
    pub fn ret_none(&mut self) -> NativeResult {
        Ok(self.stack.returning_none())
    }

    /// Returns a few values.
    #[inline(always)]
    pub fn ret_all(&mut self, values: &[Value]) -> NativeResult {
        let start = self.count();
        values.iter().for_each(|&value| self.push(value));
        self.ret_from(start)
    }

    /// Returns the frame's values but the first `skipped`.
    #[inline(always)]
    pub fn ret_from(&mut self, skipped: usize) -> NativeResult {
        let count = self.count();
        let frame = self.stack.frame();
        let values = frame.slots(skipped.min(count), count.saturating_sub(skipped));
        Ok(self.stack.returning(values))
    }

    /// Names what runs if the script code that is called next is interrupted. That code may not yield.
    #[inline(always)]
    pub fn then(&mut self, continuation: NativeFn) -> &mut Self {
        self.stack.refuse_yields();
        self.stack.frame().set_continuation(continuation);
        self
    }

    /// [`Call::then`] for a function that Lua allows a yield across.
    #[inline(always)]
    pub fn then_yieldable(&mut self, continuation: NativeFn) -> &mut Self {
        self.stack.frame().clear_flags(Frame::NO_YIELD);
        self.stack.frame().set_continuation(continuation);
        self
    }

    /// Pops the results of the call that has just ended, and gives the first. It is for the start of a continuation, or
    /// straight after [`Call::call_at`].
    #[inline]
    pub fn take_result(&mut self) -> Value {
        let start = self.count().saturating_sub(self.stack.result_count() as usize);
        let first = self.arg(start + 1);
        self.stack.truncate(start);
        first
    }

    /// The slot at an index as C counts them: up from 1, or down from -1.
    ///
    /// This and [`Call::try_pop`] branch and do not count values, since each step of C waits for the top that the last has left.
    #[inline(always)]
    pub fn slot_by_index(&self, index: i32) -> Option<&Slot> {
        const SIZE: i64 = size_of::<Slot>() as i64;
        let (base, top) = (self.stack.frame().base(), self.stack.top());
        let address = |end: *const Slot| end.addr() as i64 + i64::from(index) * SIZE;
        let slot = match index {
            1.. if address(base) <= top.addr() as i64 => base.wrapping_add(index as usize - 1),
            ..=-1 if address(top) >= base.addr() as i64 => top.wrapping_offset(index as isize),
            _ => return None,
        };
        // SAFETY: it is one of the frame's values.
        unsafe {
            std::hint::assert_unchecked(!slot.is_null());
            Some(&*slot)
        }
    }

    /// The slot of an upvalue of the running function, counting from 0, if it has so many.
    #[inline(always)]
    pub fn upvalue_slot(&self, index: usize) -> Option<&Slot> {
        let Kind::Native(native) = self.stack.frame().function().kind() else { return None };
        // SAFETY: the frame keeps its function alive.
        native.values().get(index).map(|slot| unsafe { &*std::ptr::from_ref(slot) })
    }

    /// Drops the last `count` values, unless the frame has fewer or one of them is to be closed. Says whether it did.
    #[inline(always)]
    pub fn try_pop(&mut self, count: u32) -> bool {
        let (base, top) = (self.stack.frame().base(), self.stack.top());
        let rest = top.wrapping_sub(count as usize);
        let may_pop = u64::from(count) * size_of::<Slot>() as u64 <= (top.addr() - base.addr()) as u64
            && self.stack.thread().close_top.get() < self.stack.position(rest);
        if may_pop {
            self.stack.set_top(rest);
        }
        may_pop
    }
}
