//! Dumping and loading.

use perilune_vm::bytecode::{Constant, Prototype, disassemble};
use perilune_vm::chunk::{dump, is_binary, load, load_metered};
use perilune_vm::compiler::compile_metered;
use perilune_vm::syntax::Meter;
use perilune_vm::version::LuaVersion;

use crate::compiled;

const EVERY_FORM: &str = include_str!("../fixtures/every_form.lua");
const STORED: &[u8] = include_bytes!("../fixtures/every_form.v1.chunk");

/// Where Lua 5.4's own header ends.
const MARKER: usize = 31;

fn refusal(bytes: &[u8]) -> String {
    load(bytes, b"=chunk").unwrap_err().to_string()
}

fn upvalue_names(function: &Prototype) -> Vec<Vec<u8>> {
    (0..function.upvalues.len()).map(|index| function.describe_upvalue(index as u16).name.into_owned()).collect()
}

#[test]
fn a_stored_chunk_still_loads_as_its_source_compiles() {
    assert!(is_binary(STORED) && !is_binary(EVERY_FORM.as_bytes()));
    assert_eq!(disassemble(&load(STORED, b"=stored").unwrap()), disassemble(&compiled(EVERY_FORM)));
}

#[test]
fn a_stored_chunk_of_format_2_still_loads_as_its_source_compiles() {
    let (source, stored) =
        (include_bytes!("../fixtures/new_forms.lua"), include_bytes!("../fixtures/new_forms.v2.chunk"));
    let compiled = compile_metered(source.into(), b"=test", LuaVersion::Lua55, &Meter::default()).unwrap();
    let loaded = load_metered(stored, b"=stored", LuaVersion::Lua55, &Meter::default()).unwrap();
    assert_eq!(disassemble(&loaded), disassemble(&compiled));
}

#[test]
fn a_loaded_function_dumps_to_the_same_bytes() {
    for strip in [false, true] {
        let chunk = dump(&compiled(EVERY_FORM), strip);
        assert_eq!(dump(&load(&chunk, b"=copy").unwrap(), false), chunk);
    }
}

#[test]
fn a_nested_function_keeps_its_upvalues_and_outer_constants() {
    let outer = compiled("local a, b; local k <const> = 40; return function() return b, x, a, k + 2 end");
    let copy = load(&dump(&outer.children[0], false), b"=copy").unwrap();
    assert_eq!(upvalue_names(&copy), [&b"b"[..], b"_ENV", b"a"]);
    assert!(copy.constants.contains(&Constant::Integer(42)));
    assert_eq!((&copy.code, copy.source.name()), (&outer.children[0].code, &b"=test"[..]));
}

#[test]
fn stripping_removes_names_and_lines_but_not_meaning() {
    let outer = compiled("local secret\nreturn function(hidden) local shared = shared; ::spot:: return secret end");
    let chunk = dump(&outer.children[0], true);
    for word in ["secret", "hidden", "spot", "test"] {
        assert!(!chunk.escape_ascii().to_string().contains(word), "{word}");
    }
    let copy = load(&chunk, b"=copy").unwrap();
    assert_eq!((&copy.code, &copy.constants), (&outer.children[0].code, &outer.children[0].constants));
    assert_eq!((copy.source.short_name().into_owned(), copy.line_at(0), copy.first_line), (b"?".to_vec(), None, 2));
    assert_eq!(upvalue_names(&copy), [b"?", b"?"]);
    assert!(copy.locals.iter().all(|local| local.name.is_none()));
}

#[test]
fn every_prefix_is_truncated() {
    for length in 0..STORED.len() {
        assert_eq!(refusal(&STORED[..length]), "chunk: bad binary format (truncated chunk)");
    }
}

#[test]
fn every_changed_byte_is_noticed_and_the_cause_is_named() {
    for index in 0..STORED.len() {
        let mut chunk = STORED.to_vec();
        chunk[index] = chunk[index].wrapping_add(1);
        let cause = match index {
            0..4 => "not a binary chunk",
            4 => "version mismatch",
            MARKER => "made by PUC Lua",
            40..48 => "truncated chunk",
            _ => "damaged chunk",
        };
        assert!(refusal(&chunk).contains(cause), "byte {index}: {}", refusal(&chunk));
    }
    let from_the_future = [&STORED[..39], &[3], &STORED[40..]].concat();
    assert!(refusal(&from_the_future).contains("newer format 3; this release reads up to format 2"));
}
