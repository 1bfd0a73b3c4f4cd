//! Messages for texts that are refused. Each is Lua 5.4.8's.

use perilune_vm::compiler::compile;

use crate::{compiled, error_of};

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, message) in cases {
        assert_eq!(error_of(text), format!("test:{message}"));
    }
}

#[test]
fn bad_tokens_are_quoted_as_far_as_they_were_read() {
    check(&[
        ("x = 3xy", "1: malformed number near '3x'"),
        ("x = 'a\\tb\n", "1: unfinished string near ''a\tb'"),
        ("x = 'a\\q'", "1: invalid escape sequence near ''a\\q'"),
        ("x = '\\256'", "1: decimal escape too large near ''\\256''"),
        ("x = '\\x5g'", "1: hexadecimal digit expected near ''\\x5g'"),
        ("x = '\\u{80000000}'", "1: UTF-8 value too large near ''\\u{80000000'"),
        ("x = [=x", "1: invalid long string delimiter near '[='"),
        ("--[[\n", "2: unfinished long comment (starting at line 1) near <eof>"),
        ("a\x01", "1: syntax error near '<\\1>'"),
    ]);
}

#[test]
fn bad_grammar_names_what_was_expected() {
    check(&[
        ("x = {4\n", "2: '}' expected (to close '{' at line 1) near <eof>"),
        ("return;;", "1: <eof> expected near ';'"),
        ("for a.b", "1: '=' or 'in' expected near '.'"),
        ("f() = 1", "1: syntax error near '='"),
        ("a:b.c()", "1: function arguments expected near '.'"),
        ("[[a]]", "1: unexpected symbol near '[[a]]'"),
        ("function f() return ... end", "1: cannot use '...' outside a vararg function near '...'"),
    ]);
}

#[test]
fn broken_rules_of_scope_are_reported_where_lua_notices_them() {
    check(&[
        ("local x <const> = 1\nfunction f() x\n= 2 end", "3: attempt to assign to const variable 'x'"),
        ("local x <other>", "1: unknown attribute 'other'"),
        ("local a <close>, b <close>", "1: multiple to-be-closed variables in local list"),
        ("break\nx = 1\n", "3: break outside loop at line 1"),
        ("goto a; do ::a:: end", "1: no visible label 'a' for <goto> at line 1"),
        ("::a:: x = 1\ndo ::a:: end", "2: label 'a' already defined on line 1"),
        ("goto a; local x, y; ::a:: f()", "1: <goto a> at line 1 jumps into the scope of local 'x'"),
        ("repeat goto a; local x; ::a:: until x", "1: <goto a> at line 1 jumps into the scope of local 'x'"),
    ]);
}

#[test]
fn a_goto_may_skip_locals_to_the_end_of_their_block() {
    let function = compiled("goto done; local x <close> = f(); ::done:: ; ::also::");
    assert!(function.locals_at(function.code.len() - 1).next().is_none());
}

#[test]
fn only_an_error_at_the_end_is_incomplete() {
    for (text, incomplete) in [("if x then", true), ("x = 'a", true), ("x = = 1", false), ("goto a", false)] {
        assert_eq!(compile(text.as_bytes(), b"=test").unwrap_err().incomplete, incomplete, "{text}");
    }
}
