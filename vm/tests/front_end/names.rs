//! What messages and the debug library call values, functions and chunks.

use perilune_vm::bytecode::{Opcode, VariableName, short_name};

use crate::{compiled, last_pc_of};

fn show(name: Option<VariableName>) -> String {
    name.map_or_else(String::new, |VariableName { kind, name }| format!("{kind} {}", name.escape_ascii()))
}

#[test]
fn a_callee_is_named_for_where_it_came_from() {
    let long = "n".repeat(50);
    let cases = [
        ("f()", "global f"),
        ("local f; f()", "local f"),
        ("local f; g = function() f = 1 end; f()", "local f"),
        ("up()", "upvalue up"),
        ("up.f()", "field f"),
        ("local _ENV; f()", "global f"),
        ("t._ENV.f()", "field f"),
        ("t[1]()", "field integer index"),
        ("t[1000]()", "field ?"),
        ("local k = 'f'; t[k]()", "field ?"),
        ("t:m(a or b)", "method m"),
        ("('s')()", "constant s"),
        ("(f or g)()", ""),
        ("f()()", ""),
        (&format!("{long}()"), &format!("global {long}")),
        (&format!("t:{long}()"), &format!("method {long}")),
    ];
    for (text, name) in cases {
        let function = &compiled(&format!("local up; return function() {text} end")).children[0];
        assert_eq!(show(function.describe_callee(last_pc_of(function, Opcode::Call))), name, "{text}");
    }
}

#[test]
fn implicit_calls_are_named_for_their_cause() {
    let function = compiled("for k in t do x = 1 < k // 2 end");
    let callee = |opcode| show(function.describe_callee(last_pc_of(&function, opcode)));
    assert_eq!(callee(Opcode::ForIn), "for iterator for iterator");
    assert_eq!(callee(Opcode::FloorDivK), "metamethod idiv");
    assert_eq!(callee(Opcode::GtK), "metamethod lt");
    assert_eq!(callee(Opcode::Close), "metamethod close");
}

#[test]
fn locals_are_numbered_with_the_hidden_state_of_loops() {
    let function = compiled("local a, k <const> = 1, 2; do local gone end; for i = 1, 2 do for v in a do f() end end");
    let pc = last_pc_of(&function, Opcode::Call);
    let names: Vec<_> = function.locals_at(pc).filter_map(|local| local.name.as_deref()).collect();
    let state = &b"(for state)"[..];
    assert_eq!(names, [b"a", state, state, state, b"i", state, state, state, state, b"v"]);
}

#[test]
fn a_silent_instruction_takes_the_line_of_what_runs_next() {
    let function = compiled("for k in t do\nf(function() return k end)\nend");
    assert_eq!(function.line_at(last_pc_of(&function, Opcode::NewCell)), Some(2));
    assert_eq!(function.line_at(last_pc_of(&function, Opcode::JumpBack)), Some(1));
}

#[test]
fn chunk_names_are_cut_to_fit() {
    let short = |name: &str| String::from_utf8(short_name(name.as_bytes()).into_owned()).unwrap();
    let x = |count| "x".repeat(count);
    assert_eq!(short(&format!("={}", x(99))), x(59));
    assert_eq!(short(&format!("@{}", x(59))), x(59));
    assert_eq!(short(&format!("@{}.lua", x(56))), format!("...{}.lua", x(52)));
    assert_eq!(short(&x(44)), format!("[string \"{}\"]", x(44)));
    assert_eq!(short(&x(45)), format!("[string \"{}...\"]", x(45)));
    assert_eq!(short("a\nb"), "[string \"a...\"]");
}
