//! Payloads that carry a right checksum and a wrong tree.

use super::tags::{link, start, statement};
use super::{dump, envelope, load, load_metered};
use crate::bytecode::verify;
use crate::compiler::compile_metered;
use crate::syntax::Meter;
use crate::version::LuaVersion::{Lua54, Lua55};

const EVERY_FORM: &[u8] = include_bytes!("../../tests/fixtures/every_form.lua");
const NEW_FORMS: &[u8] = include_bytes!("../../tests/fixtures/new_forms.lua");

/// The refusal of a stripped function that has no upvalues and this one statement.
fn refusal(statement: &[u8]) -> String {
    let payload = [&[1, 0, 0, 0, 0, 0, 1], statement].concat();
    load(&envelope::seal(&payload, Lua54), b"=chunk").unwrap_err().to_string()
}

#[test]
fn an_altered_tree_is_refused_or_compiles_to_valid_bytecode() {
    let (mut refused, mut loaded) = (0, 0);
    for (source, version, strip) in
        [(EVERY_FORM, Lua54, false), (EVERY_FORM, Lua54, true), (NEW_FORMS, Lua55, false), (NEW_FORMS, Lua55, true)]
    {
        let chunk = dump(&compile_metered(source.into(), b"=forms", version, &Meter::default()).unwrap(), strip);
        let original = envelope::open(&chunk, version).unwrap();
        for index in 0..original.len() {
            for byte in [0, 1, 2, 3, 12, 19, 0xff, original[index].wrapping_add(1)] {
                let mut payload = original.to_vec();
                payload[index] = byte;
                let sealed = envelope::seal(&payload, version);
                let Ok(altered) = load_metered(&sealed, b"=altered", version, &Meter::default()) else {
                    refused += 1;
                    continue;
                };
                assert_eq!(verify(&altered), Ok(()), "byte {index} set to {byte}");
                loaded += 1;
            }
        }
    }
    assert!(refused > 1000 && loaded > 1000, "{refused} refused, {loaded} loaded");
}

#[test]
fn trees_that_no_text_can_give_are_refused() {
    let returning = |expression: &[u8]| refusal(&[&[statement::RETURN, 1], expression].concat());
    let cases = [
        (returning(&[0, start::VARARG]), "cannot use '...' outside a vararg function"),
        (returning(&[0, start::NAME, 0, 1, b'x']), "global name without an _ENV"),
        (returning(&[0, start::NAME, 9]), "unknown name"),
        (returning(&[1, start::NIL, link::METHOD, 0, 0]), "method without a call"),
        (returning(&[2, start::NIL, link::BINARY, 19, 0, start::NIL, link::FIELD, 0, 0]), "bad order of operators"),
        (returning(&[0, start::PARENTHESIZED].repeat(100_000)), "nested too deeply"),
        (returning(&[1, start::TABLE, 0, link::CALL, 1].repeat(100_000)), "nested too deeply"),
        (refusal(&[statement::DO, 1].repeat(100_000)), "nested too deeply"),
        (refusal(&[statement::DO, 0xff, 0xff, 0xff, 0xff, 0x07]), "the tree ends too soon"),
        (refusal(&[statement::CALL, 0, start::NIL]), "bad call statement"),
        (refusal(&[statement::ASSIGN, 1, 0, start::NIL, 0]), "bad target of an assignment"),
        (refusal(&[statement::NUMERIC_FOR, 1, 1, 0]), "bad loop"),
        (refusal(&[statement::BREAK]), "break outside loop at line 0"),
    ];
    for (message, detail) in cases {
        assert_eq!(message, format!("chunk: bad binary format (damaged chunk: {detail})"));
    }
}
