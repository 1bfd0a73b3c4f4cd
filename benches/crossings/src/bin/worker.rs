//! `worker CASE COUNT` repeats one crossing, checks its results, and prints the nanoseconds that each took.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::Instant;

#[cfg(not(feature = "perilune"))]
use mlua::{UserData, prelude::*};
#[cfg(feature = "perilune")]
use perilune::{UserData, prelude::*};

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

#[derive(Clone, Copy, UserData)]
struct Derived {
    value: i64,
}

#[derive(Clone, Copy)]
struct Vec3(f64, f64, f64);

impl LuaUserData for Vec3 {
    fn add_fields<F: LuaUserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("y", |_, this| Ok(this.1));
    }

    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(LuaMetaMethod::Add, |_, this, other: LuaUserDataRef<Self>| {
            Ok(Self(this.0 + other.0, this.1 + other.1, this.2 + other.2))
        });
        methods.add_meta_method(LuaMetaMethod::Mul, |_, this, by: f64| Ok(Self(this.0 * by, this.1 * by, this.2 * by)));
    }
}

struct Entity {
    position: Vec3,
    velocity: Vec3,
}

impl LuaUserData for Entity {
    fn add_fields<F: LuaUserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("position", |_, this| Ok(this.position));
        fields.add_field_method_get("velocity", |_, this| Ok(this.velocity));
        fields.add_field_method_set("position", |_, this, position: LuaUserDataRef<Vec3>| {
            this.position = *position;
            Ok(())
        });
    }
}

const ENTITIES: usize = 5000;

/// Gives an entity that is made of tables, and behaves as an [`Entity`] does.
const TABLE_ENTITY: &str = "local Vec3 = {}
    local function vec3(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vec3) end
    function Vec3.__add(a, b) return vec3(a.x + b.x, a.y + b.y, a.z + b.z) end
    function Vec3.__mul(a, by) return vec3(a.x * by, a.y * by, a.z * by) end
    return function() return { position = vec3(0.0, 0.0, 0.0), velocity = vec3(1.0, 2.0, 3.0) } end";

const MODULE: &str = "local Stock = { step = 1 }
    local function check(amount) return assert(math.tointeger(amount), 'a whole number is needed') end
    function Stock.add(stock, name, amount) stock[name] = (stock[name] or 0) + check(amount) end
    function Stock.report(stock)
      local lines = {}
      for name, amount in pairs(stock) do lines[#lines + 1] = ('%s: %d'):format(name, amount) end
      table.sort(lines)
      return table.concat(lines, ', ')
    end
    return Stock";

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

/// A case in which the host has a script move each of its entities in turn.
fn frames(lua: &Lua, make: impl Fn() -> LuaResult<LuaValue>) -> LuaResult<Case> {
    let entities = (0..ENTITIES).map(|_| make()).collect::<LuaResult<Vec<_>>>()?;
    let source = "function(entity, time)
          local position = entity.position + entity.velocity * time
          if position.y > 0 then entity.position = position return 1 end
        end";
    let update: LuaFunction = lua.load(source).eval()?;
    host_loop(move |sum| Ok(sum + update.call::<i64>((&entities[sum as usize % ENTITIES], 0.016))?))
}

/// A case that makes strings of `size` bytes, each with other content.
fn strings(lua: &Lua, size: usize) -> LuaResult<Case> {
    let (lua, bytes) = (lua.clone(), RefCell::new(vec![b'x'; size]));
    host_loop(move |sum| {
        bytes.borrow_mut()[..8].copy_from_slice(&sum.to_le_bytes());
        Ok(sum + i64::from(lua.create_string(&*bytes.borrow())?.as_bytes().len() == size))
    })
}

fn loading(lua: &Lua, chunk: Vec<u8>) -> LuaResult<Case> {
    let lua = lua.clone();
    host_loop(move |sum| Ok(sum + lua.load(&chunk[..]).set_name("=module").call::<LuaTable>(())?.get::<i64>("step")?))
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
        "derived-field" => script_loop(lua, Derived { value: 1 }, "sum = sum + subject.value"),
        "new-userdata" => {
            let lua = lua.clone();
            host_loop(move |sum| lua.create_userdata(Vec3(1.0, 2.0, 3.0)).map(|_| sum + 1))
        }
        "userdata-entity" => {
            frames(lua, || lua.pack(Entity { position: Vec3(0.0, 0.0, 0.0), velocity: Vec3(1.0, 2.0, 3.0) }))
        }
        "table-entity" => {
            let make: LuaFunction = lua.load(TABLE_ENTITY).call(())?;
            frames(lua, || make.call(()))
        }
        "string-256k" => strings(lua, 256 << 10),
        "string-1m" => strings(lua, 1 << 20),
        "load-text" => loading(lua, MODULE.into()),
        "load-binary" => loading(lua, lua.load(MODULE).into_function()?.dump(false)),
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
