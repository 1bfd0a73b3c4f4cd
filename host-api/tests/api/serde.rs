//! Lua values through serde.

use std::collections::BTreeMap;

use perilune::{DeserializeOptions, Lua, LuaSerdeExt, Result, SerializeOptions, Value};
use serde::{Deserialize, Serialize};

use crate::support::{everywhere, message, run};

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
enum Shape {
    Empty,
    Circle(f64),
    Line(i32, i32),
    Box { width: u8, label: Option<String> },
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Scene {
    shapes: Vec<Shape>,
    gaps: Vec<Option<u64>>,
    layers: BTreeMap<u8, (bool, char)>,
}

#[test]
fn every_form_survives_a_round_trip() {
    everywhere(|lua| {
        let shapes = vec![Shape::Empty, Shape::Circle(1.0), Shape::Line(1, -1), Shape::Box { width: 2, label: None }];
        let scene = Scene { shapes, gaps: vec![None, Some(1 << 63), None], layers: BTreeMap::from([(1, (true, 'x'))]) };
        assert_eq!(lua.from_value::<Scene>(lua.to_value(&scene)?)?, scene);
        assert!(lua.to_value_with(&None::<u8>, SerializeOptions::new().serialize_none_to_null(false))?.is_nil());
        Ok(())
    });
}

#[test]
fn an_error_says_where_it_lies() -> Result<()> {
    let lua = Lua::new();
    for (shapes, expected) in [
        (
            "{ 'Empty', { Box = { width = 300 } } }",
            "at `shapes[2].Box.width`: invalid value: integer `300`, expected u8",
        ),
        ("{ { Line = { 1, 2, 3 } } }", "at `shapes[1].Line`: invalid length 3, expected 2 items"),
        ("{ { Circle = print } }", "at `shapes[1].Circle`: unsupported value type `function`"),
        ("{ first = 'Empty' }", "at `shapes`: invalid type: map, expected a sequence"),
    ] {
        let value = lua.load(format!("{{ gaps = {{}}, layers = {{}}, shapes = {shapes} }}")).eval()?;
        assert_eq!(message(lua.from_value::<Scene>(value)), expected);
    }
    Ok(())
}

#[test]
fn a_cyclic_or_very_deep_table_is_refused() -> Result<()> {
    let lua = Lua::new();
    let cyclic: Value = run(&lua, "local t = { name = 1 }; t.inner = { t }; return t", ())?;
    assert!(message(lua.from_value::<serde_json::Value>(cyclic.clone())).contains("recursive table"));
    assert!(serde_json::to_string(&cyclic).unwrap_err().to_string().contains("recursive table"));
    let lenient = DeserializeOptions::new().deny_recursive_tables(false);
    assert_eq!(
        lua.from_value_with::<serde_json::Value>(cyclic, lenient)?,
        serde_json::json!({ "name": 1, "inner": [] })
    );
    let deep: Value = run(&lua, "local t = {}; for _ = 1, 100000 do t = { t } end; return t", ())?;
    assert!(message(lua.from_value::<serde_json::Value>(deep.clone())).contains("nested more than 128 deep"));
    assert!(serde_json::to_string(&deep).is_err());
    Ok(())
}

#[test]
fn a_userdata_that_contains_itself_is_refused() -> Result<()> {
    let lua = Lua::new();
    let userdata = lua.create_ser_any_userdata(Vec::<Value>::new())?;
    userdata.borrow_mut::<Vec<Value>>()?.push(Value::UserData(userdata.clone()));
    assert!(serde_json::to_string(&userdata).unwrap_err().to_string().contains("contain themselves"));
    Ok(())
}

#[test]
fn a_value_serialises_to_any_format() -> Result<()> {
    let lua = Lua::new();
    let arguments = (lua.null(), lua.array_metatable(), lua.create_ser_any_userdata(Shape::Circle(0.5))?);
    let source = "local null, array, shape = ...; local shared = { 1 }
        return { a = shared, b = shared, c = null, d = setmetatable({}, array), e = {}, f = print, g = shape }";
    let value: Value = run(&lua, source, arguments)?;
    let json = serde_json::to_string(&value.to_serializable().sort_keys(true).deny_unsupported_types(false)).unwrap();
    assert_eq!(json, r#"{"a":[1],"b":[1],"c":null,"d":[],"e":{},"g":{"Circle":0.5}}"#);
    Ok(())
}

#[test]
fn a_thrown_table_can_be_deserialised() {
    everywhere(|lua| {
        let error = run::<()>(lua, "error({ Box = { width = 4 / 2 } })", ()).unwrap_err();
        assert_eq!(lua.from_value::<Shape>(error.thrown().unwrap().value(lua)?)?, Shape::Box { width: 2, label: None });
        Ok(())
    });
}
