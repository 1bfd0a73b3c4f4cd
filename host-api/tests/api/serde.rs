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
    assert!(message(lua.from_value::<serde_json::Value>(deep.clone())).contains("recursion limit exceeded"));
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
fn a_null_key_and_a_destroyed_userdata_are_unsupported() -> Result<()> {
    let lua = Lua::new();
    let gone = lua.create_ser_any_userdata(1)?;
    gone.destroy()?;
    let value: Value =
        run(&lua, "local null, gone = ...; return { [null] = 1, gone = gone, kept = null }", (lua.null(), &gone))?;
    let lenient = DeserializeOptions::new().deny_unsupported_types(false);
    assert_eq!(lua.from_value_with::<serde_json::Value>(value, lenient)?, serde_json::json!({ "kept": null }));
    assert_eq!(message(lua.from_value::<i64>(Value::UserData(gone))), "unsupported value type `userdata`");
    Ok(())
}

#[test]
fn detecting_mixed_tables_loses_no_key() -> Result<()> {
    let lua = Lua::new();
    for (table, expected) in [
        ("{ 1, nil, 3, x = 4 }", r#"{"1":1,"3":3,"x":4}"#),
        ("{ 1, nil, 3, [5] = 5 }", "[1,null,3,null,5]"),
        ("{ 1, [0] = 0 }", r#"{"0":0,"1":1}"#),
        ("{ 1, [50] = 50 }", r#"{"1":1,"50":50}"#),
    ] {
        let value: Value = lua.load(table).eval()?;
        let json = serde_json::to_string(&value.to_serializable().detect_mixed_tables(true).sort_keys(true));
        assert_eq!(json.unwrap(), expected);
    }
    Ok(())
}

#[test]
fn a_whole_float_is_any_integer_that_holds_it() -> Result<()> {
    let (lua, power) = (Lua::new(), |exponent| Value::Number(2_f64.powi(exponent)));
    assert_eq!((lua.from_value::<i128>(power(100))?, lua.from_value::<u128>(power(127))?), (1 << 100, 1 << 127));
    assert!(lua.from_value::<i128>(power(127)).is_err() && lua.from_value::<u64>(power(64)).is_err());
    assert!(lua.from_value::<i64>(power(63)).is_err() && lua.from_value::<u8>(power(8)).is_err());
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

#[test]
fn the_struct_for_a_precise_json_number_can_become_that_number() -> Result<()> {
    #[derive(serde::Serialize)]
    struct Precise(#[serde(serialize_with = "as_json_does")] &'static str);

    fn as_json_does<S: serde::Serializer>(numeral: &str, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map([("$serde_json::private::Number", numeral)])
    }

    let (lua, options) = (Lua::new(), perilune::SerializeOptions::new().detect_serde_json_arbitrary_precision(true));
    assert_eq!(lua.to_value_with(&Precise("9007199254740993"), options)?.as_integer(), Some((1 << 53) + 1));
    assert_eq!(lua.to_value_with(&Precise("0.5"), options)?.as_number(), Some(0.5));
    assert!(lua.to_value(&Precise("1"))?.is_table());
    Ok(())
}

#[test]
fn a_value_that_no_format_has_is_refused_by_its_type() -> Result<()> {
    let lua = Lua::new();
    let table: Value = lua.load("{ print }").eval()?;
    assert_eq!(serde_json::to_string(&table).unwrap_err().to_string(), "cannot serialize <function>");
    Ok(())
}
