//! `collectgarbage`.

use crate::Context;
use crate::gc::GcMode;
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Value};

#[derive(Clone, Copy)]
enum Request {
    Collect,
    Count,
    Step,
    Run(bool),
    IsRunning,
    SetPause,
    SetStepMultiplier,
    Mode(GcMode),
}

const REQUESTS: [(&str, Request); 10] = [
    ("collect", Request::Collect),
    ("count", Request::Count),
    ("step", Request::Step),
    ("stop", Request::Run(false)),
    ("restart", Request::Run(true)),
    ("isrunning", Request::IsRunning),
    ("setpause", Request::SetPause),
    ("setstepmul", Request::SetStepMultiplier),
    ("incremental", Request::Mode(GcMode::Incremental)),
    ("generational", Request::Mode(GcMode::Generational)),
];

fn amount(call: &mut Call, number: usize) -> Result<u32, Pending> {
    Ok(call.optional(number, Call::integer)?.unwrap_or(0).clamp(0, i32::MAX.into()) as u32)
}

/// Replaces a setting, unless the argument is 0 or left out.
fn adjust(call: &mut Call, number: usize, setting: &mut u32) -> Result<(), Pending> {
    *setting = Some(amount(call, number)?).filter(|&amount| amount != 0).unwrap_or(*setting);
    Ok(())
}

/// `collectgarbage`.
pub fn collectgarbage(call: &mut Call) -> NativeResult {
    let request = call.choice(1, Some(Request::Collect), &REQUESTS)?;
    if call.gc.is_finalizing() {
        return call.ret(Value::NIL);
    }
    let mut settings = call.gc.settings();
    let result: Value = match request {
        Request::Count => {
            let kilobytes = call.objects.heap.size() as f64 / 1024.0;
            return call.ret(kilobytes);
        }
        Request::IsRunning => return call.ret(settings.is_running),
        Request::Collect => {
            let Context { stack, objects, .. } = &mut **call;
            stack.shrink(objects);
            call.collector().collect_fully();
            call.poll()?;
            return call.ret(0);
        }
        Request::Step => {
            let kilobytes = amount(call, 2)?;
            let has_finished = call.collector().collect_step((kilobytes as usize).saturating_mul(1024));
            call.poll()?;
            return call.ret(has_finished);
        }
        Request::Run(is_running) => {
            settings.is_running = is_running;
            0.into()
        }
        Request::SetPause => i64::from(std::mem::replace(&mut settings.pause, amount(call, 2)?)).into(),
        Request::SetStepMultiplier => {
            i64::from(std::mem::replace(&mut settings.step_multiplier, amount(call, 2)?)).into()
        }
        Request::Mode(mode) => {
            // The collector chooses the sizes of its steps and of its nursery itself.
            amount(call, if mode == GcMode::Incremental { 4 } else { 2 })?;
            if mode == GcMode::Incremental {
                adjust(call, 2, &mut settings.pause)?;
                adjust(call, 3, &mut settings.step_multiplier)?;
            } else {
                adjust(call, 3, &mut settings.major_multiplier)?;
            }
            let old = std::mem::replace(&mut settings.mode, mode);
            call.objects.string(if old == GcMode::Incremental { "incremental" } else { "generational" }).into()
        }
    };
    call.collector().set_settings(settings);
    call.ret(result)
}
