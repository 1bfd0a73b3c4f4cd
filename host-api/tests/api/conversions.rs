//! Conversions keep a value exactly, or say why they cannot.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::path::PathBuf;

use perilune::{BString, Either, FromLua, Function, IntoLua, Lua, Result, Value};

use crate::support::{everywhere, message, run};

/// Sends a value through a script and through a `Value`, which take different paths.
#[track_caller]
fn round_trip<T: IntoLua + FromLua + Clone + PartialEq + Debug>(lua: &Lua, value: T) -> Result<()> {
    assert_eq!(run::<T>(lua, "return ...", value.clone())?, value);
    assert_eq!(lua.convert::<T>(value.clone())?, value);
    Ok(())
}

#[test]
fn the_usual_types_survive_a_round_trip() {
    everywhere(|lua| {
        round_trip(lua, i64::MIN)?;
        round_trip(lua, u32::MAX)?;
        round_trip(lua, 1_u64 << 63)?;
        round_trip(lua, f32::INFINITY)?;
        round_trip(lua, 0.1)?;
        round_trip(lua, std::num::NonZeroU8::MAX)?;
        round_trip(lua, 'é')?;
        round_trip(lua, String::from("a\0b"))?;
        round_trip(lua, BString::from(&b"\xff"[..]))?;
        round_trip(lua, PathBuf::from("a/b"))?;
        round_trip(lua, Some(false))?;
        round_trip(lua, None::<i64>)?;
        round_trip(lua, vec![[1, 2], [3, 4]])?;
        round_trip(lua, HashMap::from([(String::from("a"), vec![1.5])]))?;
        round_trip(lua, BTreeMap::from([(1, true), (5, true)]))?;
        round_trip(lua, BTreeSet::from([String::from("a"), String::from("b")]))?;
        round_trip(lua, BTreeSet::from([1, 2, 7]))?;
        round_trip(lua, Either::<i64, Vec<i64>>::Right(vec![1]))
    });
}

#[test]
fn a_number_that_does_not_fit_is_an_error() {
    let lua = Lua::new();
    assert_eq!(message(lua.load("256").eval::<u8>()), "error converting Lua integer to u8 (out of range)");
    assert_eq!(message(lua.load("-1").eval::<usize>()), "error converting Lua integer to usize (out of range)");
    assert_eq!(message(lua.load("2^63").eval::<i64>()), "error converting Lua number to i64 (out of range)");
    assert_eq!(message(lua.load("1/0").eval::<i128>()), "error converting Lua number to i128 (out of range)");
    assert_eq!(message(lua.load("1.5").eval::<i64>()), "error converting Lua number to i64 (not a whole number)");
    assert_eq!(message(lua.load("0/0").eval::<i64>()), "error converting Lua number to i64 (not a whole number)");
    assert_eq!(message(lua.load("1e300").eval::<f32>()), "error converting Lua number to f32 (out of range)");
}

#[test]
fn numbers_and_strings_coerce_as_in_lua() -> Result<()> {
    let lua = Lua::new();
    assert_eq!(lua.load("'0x10', 3.0, 7, 1.0").eval::<(i64, i64, f64, String)>()?, (16, 3, 7.0, "1.0".into()));
    assert_eq!(lua.load("{ 'a', 'b' }").eval::<BTreeSet<char>>()?, BTreeSet::from(['a', 'b']));
    assert!(message(lua.load("'\\xff'").eval::<String>()).contains("invalid utf-8"));
    assert!(message(lua.load("{ 1 }").eval::<[i64; 2]>()).contains("expected table of length 2, got 1"));
    assert_eq!(lua.coerce_integer(Value::Number(0.5))?, None);
    Ok(())
}

#[test]
fn a_returned_result_is_nil_and_an_error() {
    everywhere(|lua| {
        let parse =
            lua.pack(Function::wrap_raw(|text: String| text.parse::<i64>().map_err(|error| error.to_string())))?;
        let outcome: (i64, Value, String) = run(lua, "local parse = ...; return parse('1'), parse('x')", parse)?;
        assert_eq!(outcome, (1, Value::Nil, "invalid digit found in string".into()));
        Ok(())
    });
}
