//! Copying a run of elements between lists, or within one, for `insert`, `remove` and `move`.

use super::list::{READ, WRITE, plain, span};
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Value};

// The frame of a transfer that goes an element at a time, after the five values that its builtin may use.
const SOURCE: usize = 6;
const DESTINATION: usize = 7;
const FROM: usize = 8;
const TO: usize = 9;
const STEP: usize = 10;
const REMAINING: usize = 11;
/// The element that has been read and is being written. The frame ends before it while one is being read.
const ELEMENT: usize = 12;

/// How many items are copied between two looks at the deadline.
const STRETCH: usize = 1 << 16;

/// `count` elements to copy, from the key `from` on in `source` to the key `to` on in `destination`.
pub(super) struct Transfer {
    pub source: Value,
    pub destination: Value,
    pub from: i64,
    pub to: i64,
    pub count: i64,
    /// Whether the last element goes first.
    pub backwards: bool,
}

/// A function with a transfer in its middle.
pub(super) trait Transferring {
    /// The rest of the function.
    fn after_transfer(call: &mut Call) -> NativeResult;
}

impl Transfer {
    /// Copies, which may run script code, and goes on with `Function`.
    #[inline]
    pub fn run<Function: Transferring>(self, call: &mut Call) -> NativeResult {
        if self.count <= 0 || self.copy_items(call)? {
            return Function::after_transfer(call);
        }
        let (start, step) = if self.backwards { (self.count - 1, -1) } else { (0, 1) };
        call.resize(SOURCE - 1);
        call.push(self.source);
        call.push(self.destination);
        for number in [self.from + start, self.to + start, step, self.count] {
            call.push(number);
        }
        copy_elements::<Function>(call)
    }

    /// Copies between array parts, and says whether that was possible.
    fn copy_items(&self, call: &mut Call) -> Result<bool, Pending> {
        let (source, destination) = (self.source.as_table(), plain(call, self.destination, WRITE));
        let Some((source, destination)) = source.zip(destination) else { return Ok(false) };
        let Some(items) = span(&source, self.from, self.count) else { return Ok(false) };
        if !(1..=i64::from(destination.length.get()) + 1).contains(&self.to)
            || (plain(call, self.source, READ).is_none() && items.has_nil())
        {
            return Ok(false);
        }
        let (from, to, count) = (self.from as usize - 1, self.to as usize - 1, items.len());
        if call.retry_after_collecting(|context| context.objects.shed_holes_before_growing(destination, to + count))? {
            return Ok(false);
        }
        call.retry_after_collecting(|context| context.objects.extend_array(destination, to + count))?;
        let (sources, targets) = (source.array().part(from..from + count), destination.array().part(to..to + count));
        // The barrier comes first, since a halt may end the copy early.
        if source == destination {
            call.objects.after_moving_values(destination);
        } else if sources.has_collectable() {
            sources.values().for_each(|value| call.objects.barrier(self.destination, value));
        }
        for done in (0..count).step_by(STRETCH) {
            let size = STRETCH.min(count - done);
            let start = if self.backwards { count - done - size } else { done };
            targets.part(start..start + size).copy_from(sources.part(start..start + size));
            call.check_halt()?;
        }
        Ok(true)
    }
}

fn copy_elements<Function: Transferring>(call: &mut Call) -> NativeResult {
    let resumed = |call: &mut Call| {
        let result = call.take_result();
        advance(call, result)?;
        copy_elements::<Function>(call)
    };
    while call.integer(REMAINING)? > 0 {
        call.poll()?;
        let call = call.then(resumed);
        let result = match call.given(ELEMENT) {
            None => {
                let (source, key) = (call.arg(SOURCE), call.arg(FROM));
                call.index(source, key)?
            }
            Some(element) => {
                let (destination, key) = (call.arg(DESTINATION), call.arg(TO));
                call.assign(destination, key, element).map(|()| Value::NIL)?
            }
        };
        advance(call, result)?;
    }
    Function::after_transfer(call)
}

/// Notes that a read has given `result`, or that a write has ended.
fn advance(call: &mut Call, result: Value) -> Result<(), Pending> {
    if call.count() < ELEMENT {
        call.push(result);
        return Ok(());
    }
    call.stack.truncate(ELEMENT - 1);
    let step = call.integer(STEP)?;
    for (number, change) in [(FROM, step), (TO, step), (REMAINING, -1)] {
        let changed = call.integer(number)?.wrapping_add(change);
        call.set_arg(number, changed);
    }
    Ok(())
}
