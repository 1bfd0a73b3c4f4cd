//! `collectgarbage`.

use crate::Context;
use crate::gc::{GcMode, GcSettings};
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Value};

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
    Parameter,
}

const REQUESTS: [(&str, Request); 11] = [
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
    ("param", Request::Parameter),
];

/// The parameters that Lua's collector has and ours does not. They are kept, for scripts that read them back.
struct Unused {
    minor_multiplier: u32,
    major_to_minor: u32,
    /// At 0, a step is a whole cycle.
    step_size: u32,
}

impl Default for Unused {
    fn default() -> Self {
        Self { minor_multiplier: 20, major_to_minor: 50, step_size: 9600 }
    }
}

type Parameter = for<'a> fn(&'a mut GcSettings, &'a mut Unused) -> &'a mut u32;

const PARAMETERS: [(&str, Parameter); 6] = [
    ("minormul", |_, unused| &mut unused.minor_multiplier),
    ("majorminor", |_, unused| &mut unused.major_to_minor),
    ("minormajor", |settings, _| &mut settings.major_multiplier),
    ("pause", |settings, _| &mut settings.pause),
    ("stepmul", |settings, _| &mut settings.step_multiplier),
    ("stepsize", |_, unused| &mut unused.step_size),
];

fn amount(call: &mut Call, number: usize) -> Result<u32, Pending> {
    Ok(call.optional(number, Call::integer)?.unwrap_or(0).clamp(0, i32::MAX.into()) as u32)
}

/// Replaces a setting, unless the argument is 0 or left out.
fn adjust(call: &mut Call, number: usize, setting: &mut u32) -> Result<(), Pending> {
    *setting = Some(amount(call, number)?).filter(|&amount| amount != 0).unwrap_or(*setting);
    Ok(())
}

fn adjust_for_mode(call: &mut Call, mode: GcMode, settings: &mut GcSettings) -> Result<(), Pending> {
    // The collector chooses the sizes of its steps and of its nursery itself.
    amount(call, if mode == GcMode::Incremental { 4 } else { 2 })?;
    if mode == GcMode::Generational {
        return adjust(call, 3, &mut settings.major_multiplier);
    }
    adjust(call, 2, &mut settings.pause)?;
    adjust(call, 3, &mut settings.step_multiplier)
}

/// `collectgarbage`.
pub fn collectgarbage(call: &mut Call) -> NativeResult {
    let rules = call.objects.version.rules();
    let is_missing = |name: Gc<LuaStr>| rules.missing_collector_options.iter().any(|it| it.as_bytes() == name.bytes());
    let requests = if call.arg(1).as_string().is_some_and(is_missing) { &[][..] } else { &REQUESTS };
    let request = call.choice(1, Some(Request::Collect), requests)?;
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
            let bytes = (amount(call, 2)? as usize).saturating_mul(rules.step_unit);
            let is_whole = call.extensions.get::<Unused>().step_size == 0;
            let has_finished = call.collector().collect_step(if is_whole { usize::MAX } else { bytes });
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
        Request::Parameter => {
            let (parameter, new) = (call.choice(2, None, &PARAMETERS)?, call.optional(3, Call::integer)?);
            let setting = parameter(&mut settings, call.extensions.get());
            let new = new.and_then(|new| u32::try_from(new.min(i32::MAX.into())).ok());
            i64::from(std::mem::replace(setting, new.unwrap_or(*setting))).into()
        }
        Request::Mode(mode) => {
            if rules.modes_take_settings {
                adjust_for_mode(call, mode, &mut settings)?;
            }
            let old = std::mem::replace(&mut settings.mode, mode);
            call.objects.string(if old == GcMode::Incremental { "incremental" } else { "generational" }).into()
        }
    };
    call.collector().set_settings(settings);
    call.ret(result)
}
