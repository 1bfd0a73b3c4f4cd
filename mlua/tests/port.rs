//! A host that was written for mlua, and so gets mlua's answers.

use mlua::prelude::*;

#[derive(Clone, mlua::UserData, mlua::FromLua)]
struct Point {
    x: f32,
}

#[mlua::userdata_impl]
impl Point {
    #[lua(infallible)]
    fn plus(&self, other: Point) -> f32 {
        self.x + other.x
    }
}

#[test]
fn the_macros_find_the_facade() -> LuaResult<()> {
    let point = Point { x: 21.0 };
    assert_eq!(Lua::new().load(mlua::chunk! { return $point:plus($point) }).eval::<f32>()?, 42.0);
    Ok(())
}

#[test]
fn errors_have_the_variants_that_the_host_matches_on() -> LuaResult<()> {
    let lua = Lua::new();
    assert!(matches!(lua.load("error('no')").exec(), Err(LuaError::RuntimeError(_))));
    assert!(matches!(lua.load("error(404)").exec(), Err(LuaError::RuntimeError(text)) if text.starts_with("404")));
    assert!(lua.load("error({})").exec().unwrap_err().thrown().is_some());
    assert!(matches!(
        lua.load("package.loadlib('a', 'b')").exec().unwrap_err().parent(),
        Some(LuaError::SafetyError(_))
    ));
    assert!(lua.load("require 'absent'").exec().unwrap_err().message().contains("can't load C modules in safe mode"));
    let fail = lua.load("error('no')").into_function()?;
    let thread = lua.create_thread(fail.clone())?;
    assert!(thread.resume::<()>(()).is_err() && thread.reset(fail.clone()).is_err() && thread.reset(fail).is_ok());
    let metatable = lua.create_userdata(Point { x: 0.0 })?.metatable()?;
    assert!(matches!(metatable.set("__index", LuaNil), Err(LuaError::MetaMethodRestricted(_))));
    let point = Point { x: 0.0 };
    let borrowed = lua.scope(|scope| scope.create_userdata_ref(&point)?.borrow::<Point>().map(drop));
    assert!(matches!(borrowed, Err(LuaError::UserDataTypeMismatch)));
    Ok(())
}

#[test]
fn values_convert_and_show_as_the_host_expects() -> LuaResult<()> {
    let lua = Lua::new();
    assert_eq!(lua.convert::<f32>(f64::MAX)?, f32::INFINITY);
    assert_eq!((LuaValue::Number(1.0).to_string()?, lua.convert::<String>(1.0)?), ("1".into(), "1.0".into()));
    assert_eq!(LuaValue::NULL.to_string()?, "null");
    assert_eq!(lua.pack(LuaError::runtime("no"))?.to_string()?, "runtime error: no");
    Ok(())
}
