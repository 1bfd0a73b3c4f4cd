//! Errors as a pipe gets them: Lua's own text.

use crate::run::{assert_contains, perilune};
use crate::support::MODES;

#[test]
fn an_uncaught_error_prints_its_place_cause_and_traceback() {
    let script = "local function fail(t) return t.x.y end\nfor i = 1, 5000 do fail { x = i < 5000 and {} or nil } end";
    for mode in MODES {
        assert_eq!(
            perilune([mode, "main.lua"]).file("main.lua", script).failure(),
            "main.lua:1: attempt to index a nil value (field 'x')\nstack traceback:\n\
             \tmain.lua:1: in local 'fail'\n\tmain.lua:2: in main chunk\n\t[C]: in ?\n"
        );
    }
}

#[test]
fn a_syntax_error_prints_its_place_and_cause() {
    let failure = perilune(["main.lua"]).file("main.lua", "print(1)\nx = = 2").failure();
    assert_eq!(failure, "main.lua:2: unexpected symbol near '='\n");
    assert_eq!(perilune(["-e", "a"]).failure(), "(command line):1: syntax error near <eof>\n");
}

#[test]
#[cfg(unix)]
fn a_script_that_cannot_be_read_is_named() {
    assert_eq!(perilune(["missing.lua"]).failure(), "cannot open missing.lua: No such file or directory\n");
    assert_eq!(perilune(["."]).failure(), "cannot read .: Is a directory\n");
}

#[test]
fn an_error_object_is_described_by_tostring_or_its_type() {
    let failure = |object: &str| perilune(["-e", &format!("error({object})")]).failure();
    assert_eq!(failure("setmetatable({}, { __tostring = function() return 'described' end })"), "described\n");
    assert_contains(&failure("{}"), "(error object is a table value)\nstack traceback:\n");
    assert_contains(&failure("nil"), "(error object is a nil value)\nstack traceback:\n");
    assert_contains(&failure("1.5"), "1.5\nstack traceback:\n");
    assert_contains(&failure("setmetatable({}, { __tostring = function() error() end })"), "is a table value");
}

#[test]
fn an_error_stops_the_options_that_follow() {
    let outcome = perilune(["-l", "missing", "-e", "print 'reached'"]).finish();
    assert_eq!((outcome.code, outcome.output.as_str()), (Some(1), ""));
    assert_contains(&outcome.errors, "module 'missing' not found");
}

#[test]
fn an_error_in_standard_input_fails_the_command() {
    assert_contains(&perilune(["-W"]).input("error 'bad'").failure(), "stdin:1: bad\n");
}

#[test]
fn a_pipe_gets_the_message_byte_for_byte() {
    assert_contains(&perilune(["-e", r"error('\27[1m\r\0', 0)"]).failure(), "\x1b[1m\r\0\n");
}

#[test]
fn errors_are_reported_after_the_script_has_emptied_its_globals() {
    let script = "local error = error for name in next, _ENV do _ENV[name] = nil end error 'bare'";
    assert_contains(&perilune(["-e", script]).failure(), ":1: bare\nstack traceback:\n");
}

#[test]
fn endless_recursion_is_an_error_with_a_short_traceback() {
    for mode in MODES {
        let failure = perilune([mode, "-e", "local function f() return 1 + f() end f()"]).failure();
        assert_contains(&failure, "stack overflow");
        assert!(failure.lines().count() < 30, "{failure}");
    }
}

#[test]
fn an_uncaught_error_names_functions_as_debug_traceback_does() {
    let module = "local ab = {} function ab.f(n) if n == 3000 then error(debug.traceback('', 1), 0) end end return ab";
    let script = "local ab = require 'ab'
        function global(n) local alias = ab.f alias(n) end
        local function sandboxed(_ENV, n) function own() run(n) end own() end
        for n = 1, 3000 do sandboxed({ run = global }, n) end";
    for mode in MODES {
        let failure = perilune([mode, "-e", script]).file("ab.lua", module).failure();
        let [_, scripts, commands] = failure.split("stack traceback:").collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!(commands, format!("\n\t[C]: in function 'error'{scripts}"));
        ["function 'ab.f'", "function 'global'", "global 'own'"].iter().for_each(|it| assert_contains(commands, it));
    }
}
