//! Options, arguments and the environment.

use crate::run::{PROGRAM, assert_contains, perilune};

#[test]
fn statements_and_modules_run_in_order_before_the_script() {
    let run = perilune(["-eprint(1)", "-l", "module", "-e", "print(module)", "-lm=math", "-l", "other-v2", "main.lua"]);
    let run = run.file("module.lua", "print(2) return 3").file("other-v2.lua", "return 5");
    assert_eq!(run.file("main.lua", "print(m.abs(-4), other)").output(), "1\n2\n3\n4\t5\n");
}

#[test]
fn the_version_of_lua_chooses_the_variables_and_the_paths() {
    let mut run = perilune(["--lua", "5.5", "-e", "print(_VERSION, x, package.path)"]);
    run.command.env("LUA_INIT_5_4", "x = 4").env("LUA_INIT_5_5", "x = 5").env("LUA_PATH_5_5", "new/?.lua");
    assert_eq!(run.output(), "Lua 5.5\t5\tnew/?.lua\n");
}

#[test]
fn options_after_the_script_belong_to_the_script() {
    let script = "print(...) print(#arg, table.unpack(arg, -3, 0))";
    let output = perilune(["-W", "--", "main.lua", "-v", "--help", ""]).file("main.lua", script).output();
    assert_eq!(output, format!("-v\t--help\t\n3\t{PROGRAM}\t-W\t--\tmain.lua\n"));
}

#[test]
fn without_a_script_the_program_is_argument_zero() {
    assert_eq!(perilune(["-e", "print(arg[0], arg[1])"]).output(), format!("{PROGRAM}\t-e\n"));
}

#[test]
fn the_script_gets_its_arguments_from_the_arg_table() {
    assert_eq!(perilune(["-e", "arg[1] = 7", "-", "x"]).input("print(...)").output(), "7\n");
    assert_eq!(perilune(["-e", "arg = 1", "-"]).failure(), "'arg' is not a table\n");
}

#[test]
fn standard_input_runs_when_nothing_else_is_asked_for() {
    assert_eq!(perilune(["-W"]).input("print(1)").output(), "1\n");
    assert_eq!(perilune(["--"]).input("print(1)").output(), "1\n");
    assert_eq!(perilune(["-e", "x = 1"]).input("print(1)").output(), "");
}

#[test]
fn a_dash_after_two_dashes_names_a_file() {
    assert_eq!(perilune(["--", "-"]).file("-", "print 'file'").input("print 'input'").output(), "file\n");
}

#[test]
fn a_byte_order_mark_and_a_first_line_comment_are_skipped() {
    let script = "\u{feff}#!/usr/bin/env perilune\r\nprint(debug.getinfo(1).currentline)\r\n";
    assert_eq!(perilune(["main.lua"]).file("main.lua", script).output(), "2\n");
    assert_eq!(perilune(["-"]).input(script).output(), "2\n");
}

#[test]
fn a_binary_chunk_runs_as_a_script() {
    let dump = "io.open('main.bin', 'wb'):write('#!x\\n', string.dump(load 'print(...)')):close()";
    assert_eq!(perilune(["-e", dump, "main.bin", "a"]).output(), "a\n");
}

#[test]
#[cfg(target_os = "linux")]
fn arguments_and_file_names_are_bytes() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let [statement, script, argument] = [&b"x = '\xfd'"[..], b"\xff.lua", b"\xfe"].map(OsStr::from_bytes);
    let source = "print(arg[0]:byte(), (...):byte(), x:byte(), debug.getinfo(1).source:byte(2))";
    let run = perilune([OsStr::new("-e"), statement, script, argument]).file(script, source);
    assert_eq!(run.output(), "255\t254\t253\t255\n");
}

#[test]
fn lua_init_is_code_or_a_file_and_its_versioned_name_wins() {
    let run = || perilune(["-e", "print(x)"]).variable("LUA_INIT", "x = #arg");
    assert_eq!(run().output(), "2\n");
    assert_eq!(run().variable("LUA_INIT_5_4", "@init.lua").file("init.lua", "x = 'file'").output(), "file\n");
    assert_contains(&run().variable("LUA_INIT", "error 'bad'").failure(), "LUA_INIT:1: bad\n");
}

#[test]
fn dash_e_ignores_the_environment() {
    let show = ["-e", "print(x, package.path)"];
    let with_environment = |arguments| perilune(arguments).variable("LUA_INIT", "x = 1").variable("LUA_PATH", "?.x");
    assert_eq!(with_environment(show.to_vec()).output(), "1\t?.x\n");
    assert_eq!(with_environment([&show[..], &["-E"]].concat()).output(), perilune(show).output());
}

#[test]
fn warnings_are_off_until_switched_on() {
    let script =
        "warn 'a' warn '@on' warn('b', 'c') warn('@off', 'd') warn '@other' warn '@off' warn('e', '@on') warn 'f'";
    assert_eq!(perilune(["-e", script]).finish().errors, "Lua warning: bc\nLua warning: @offd\n");
    assert_eq!(perilune(["-e", "warn 'a'", "-W", "-e", "warn 'b'"]).finish().errors, "Lua warning: b\n");
}

#[test]
fn the_version_names_perilune_and_runs_nothing() {
    let output = perilune(["-v"]).input("print 'input'").output();
    assert!(output.starts_with(concat!("Perilune ", env!("CARGO_PKG_VERSION"))), "{output}");
    assert_eq!(output.lines().count(), 1);
}

#[test]
fn help_goes_to_standard_output() {
    assert_contains(&perilune(["--help"]).output(), "-jit=eager");
}

#[test]
fn a_bad_option_is_named_before_anything_runs() {
    for (arguments, message) in [
        (&["-x"][..], "unrecognized option '-x'"),
        (&["-iv"], "unrecognized option '-iv'"),
        (&["---"], "unrecognized option '---'"),
        (&["-jit=fast"], "unrecognized option '-jit=fast'"),
        (&["-l"], "'-l' needs argument"),
        (&["-e", "-v"], "'-e' needs argument"),
        (&["--dump", "main.lua"], "'--dump' takes bytecode, ir or asm, not 'main.lua'"),
        (&["--dump=ir", "-no-jit"], "'-no-jit' compiles nothing for '--dump' to print"),
    ] {
        let failure = perilune([&["-e", "os.exit(0)"], arguments].concat()).failure();
        assert!(failure.starts_with(&format!("{message}\nusage: ")), "{failure}");
    }
}

#[test]
fn dumping_bytecode_lists_the_script_without_running_it() {
    let listing = perilune(["--dump", "bytecode", "main.lua"]).file("main.lua", "os.exit(3)").output();
    assert_contains(&listing, "GetGlobal");
    assert_contains(&listing, "\"exit\"");
}

#[test]
fn a_profile_is_reported_however_the_script_ends() {
    let outcome = perilune(["--profile=out.svg", "-e", "os.exit(3)"]).finish();
    assert_eq!(outcome.code, Some(3));
    assert!(outcome.errors.starts_with("profile: "), "{}", outcome.errors);
    assert!(outcome.file("out.svg").ends_with("</svg>\n"));
}

#[test]
fn a_flame_graph_that_cannot_be_written_is_refused_at_once() {
    assert_contains(&perilune(["--profile=missing/out.svg", "-e", "error 'ran'"]).failure(), "cannot write missing");
    assert_contains(&perilune(["--profile=main.lua"]).failure(), "ends in .svg");
}

#[test]
fn a_flame_graph_can_be_zoomed_and_searched_and_its_names_stay_text() {
    let script = "load('repeat until os.clock() > 0.3', '=<b>&')()";
    let image = perilune(["--profile=out.svg", "-e", script]).finish().file("out.svg");
    for part in ["function zoom(", "function search(", "<title>main chunk (&lt;b&gt;&amp;)"] {
        assert_contains(&image, part);
    }
    let folded = perilune(["--profile=out.folded", "-e", script]).finish().file("out.folded");
    assert_contains(&folded, "main chunk ((command line));main chunk (<b>&)");
}

#[test]
fn definitions_are_written_where_they_are_asked_for() {
    let outcome = perilune(["--definitions", "types"]).finish();
    assert!(outcome.file("types/module.perilune.hot.lua").starts_with("---@meta perilune.hot\n"));
    assert_contains(&perilune(["--definitions", "taken"]).file("taken", "").failure(), "cannot write to taken");
}
