//! `worker CASE COUNT` repeats one crossing, checks its results, and prints the nanoseconds that each took.

use std::hint::black_box;
use std::time::Instant;

#[cfg(not(feature = "perilune"))]
use mlua::prelude::*;
#[cfg(feature = "perilune")]
use perilune::prelude::*;

struct Plain(i64);

impl LuaUserData for Plain {
    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("plus", |_, this, amount: i64| Ok(this.0 + amount));
    }
}

struct WithFields(i64);

impl LuaUserData for WithFields {
    fn add_fields<F: LuaUserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("value", |_, this| Ok(this.0));
        fields.add_field_method_set("value", |_, this, value| {
            this.0 = value;
            Ok(())
        });
    }

    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("plus", |_, this, amount: i64| Ok(this.0 + amount));
    }
}

/// Repeats a crossing so many times, and gives how many of them had the right result.
type Case = Box<dyn Fn(i64) -> LuaResult<i64>>;

/// A case whose loop is in the script. `step` brings `sum` up to `i`.
fn script_loop(lua: &Lua, subject: impl IntoLua, step: &str) -> LuaResult<Case> {
    let source = format!("local subject, count = ...; local sum = 0; for i = 1, count do {step} end; return sum");
    let (function, subject) = (lua.load(source).into_function()?, subject.into_lua(lua)?);
    Ok(Box::new(move |count| function.call((&subject, count))))
}

/// A case whose loop is in the host. `step` is given the sum so far, and gives one more.
fn host_loop(step: impl Fn(i64) -> LuaResult<i64> + 'static) -> LuaResult<Case> {
    Ok(Box::new(move |count| (0..count).try_fold(0, |sum, _| step(sum))))
}

fn failing(lua: &Lua, depth: i64) -> LuaResult<Case> {
    let source =
        "local function dive(depth) if depth == 1 then error('failed') end return 1 + dive(depth - 1) end return dive";
    let function: LuaFunction = lua.load(source).call(())?;
    host_loop(move |sum| Ok(sum + i64::from(black_box(function.call::<i64>(depth)).is_err())))
}

fn prepare(lua: &Lua, case: &str) -> LuaResult<Case> {
    match case {
        "call-script" => {
            let add: LuaFunction = lua.load("function(a, b) return a + b end").eval()?;
            host_loop(move |sum| add.call((sum, 1)))
        }
        "call-host" => {
            script_loop(lua, lua.create_function(|_, (a, b): (i64, i64)| Ok(a + b))?, "sum = subject(sum, 1)")
        }
        "method" => script_loop(lua, Plain(1), "sum = subject:plus(sum)"),
        "method-beside-fields" => script_loop(lua, WithFields(1), "sum = subject:plus(sum)"),
        "get-field" => script_loop(lua, WithFields(1), "sum = sum + subject.value"),
        "set-field" => script_loop(lua, WithFields(1), "subject.value = i; if i == count then sum = subject.value end"),
        "error-1" => failing(lua, 1),
        "error-10" => failing(lua, 10),
        "catch" => {
            let fail = lua.create_function(|_, ()| Err::<(), _>(LuaError::runtime("failed")))?;
            script_loop(lua, fail, "if not pcall(subject) then sum = sum + 1 end")
        }
        "resume" => {
            let thread =
                lua.create_thread(lua.load("function(n) while true do n = coroutine.yield(n + 1) end end").eval()?)?;
            host_loop(move |sum| thread.resume(sum))
        }
        "new" => host_loop(|sum| {
            drop(black_box(Lua::new()));
            Ok(sum + 1)
        }),
        _ => Err(LuaError::runtime(format!("there is no case '{case}'"))),
    }
}

fn main() -> LuaResult<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [case, count] = &arguments[..] else { return Err(LuaError::runtime("usage: worker CASE COUNT")) };
    let (lua, count) = (Lua::new(), count.parse::<i64>().into_lua_err()?);
    let run = prepare(&lua, case)?;
    run(count / 10)?;
    let start = Instant::now();
    assert_eq!(run(count)?, count);
    println!("{}", start.elapsed().as_nanos() as f64 / count as f64);
    Ok(())
}
