//! `math.random` and `math.randomseed`. Each runtime has one generator, seeded when it is first used.

use crate::Context;
use crate::native::{Call, NativeResult};
use crate::number::random::Xoshiro256;
use crate::object::Pending;
use crate::platform;

struct Generator(Xoshiro256);

impl Default for Generator {
    fn default() -> Self {
        Self(Xoshiro256::new(platform::entropy(), platform::entropy()))
    }
}

/// A runtime's generator.
#[inline]
pub fn generator(context: &mut Context) -> &mut Xoshiro256 {
    &mut context.extensions.get::<Generator>().0
}

pub(super) fn random(call: &mut Call) -> NativeResult {
    if call.count() == 0 {
        let float = generator(call).float();
        return call.ret(float);
    }
    // PUC Lua draws before it looks at the arguments, so a call that fails moves the sequence on too.
    let (low, high) = interval(call).inspect_err(|_| _ = generator(call).bits())?;
    let offset = generator(call).up_to(high.wrapping_sub(low) as u64);
    call.ret(low.wrapping_add(offset as i64))
}

fn interval(call: &mut Call) -> Result<(i64, i64), Pending> {
    let (low, high) = match call.count() {
        1 => match call.integer(1)? {
            // Every integer, with the bits in their order.
            0 => return Ok((0, -1)),
            high => (1, high),
        },
        2 => (call.integer(1)?, call.integer(2)?),
        _ => return Err(call.error("wrong number of arguments")),
    };
    call.check(low <= high, 1, "interval is empty")?;
    Ok((low, high))
}

pub(super) fn randomseed(call: &mut Call) -> NativeResult {
    let (first, second) = match call.count() {
        // Where the system has no entropy, the host may have seeded the generator.
        0 => ((platform::entropy() ^ generator(call).bits()) as i64, platform::entropy() as i64),
        _ => (call.integer(1)?, call.optional(2, Call::integer)?.unwrap_or(0)),
    };
    *generator(call) = Xoshiro256::new(first as u64, second as u64);
    call.ret_all(&[first.into(), second.into()])
}
