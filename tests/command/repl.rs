//! The interactive loop, fed from a pipe.

use crate::run::{assert_contains, perilune};

/// What a session prints after its banner, and its errors.
fn session(options: &[&str], input: &str) -> (String, String) {
    let outcome = perilune([options, &["-i"]].concat()).input(input).finish();
    assert_eq!(outcome.code, Some(0));
    (outcome.output.split_once('\n').unwrap().1.to_owned(), outcome.errors)
}

#[test]
fn expressions_print_their_values() {
    assert_eq!(
        session(&[], "1 + 1, nil\nx = 3\n=x\nprint(x) -- note").0,
        "> 1 + 1, nil\n2\tnil\n> x = 3\n> =x\n3\n> print(x) -- note\n3\n> \n"
    );
}

#[test]
fn an_unfinished_statement_or_expression_continues_on_the_next_line() {
    assert_eq!(
        session(&[], "function f()\nreturn [[a\nb]]\nend\nf(\n)\n1 +\n2\n").0,
        "> function f()\n>> return [[a\n>> b]]\n>> end\n> f(\n>> )\na\nb\n> 1 +\n>> 2\n3\n> \n"
    );
}

#[test]
fn an_error_is_reported_and_the_session_goes_on() {
    let (output, errors) = session(&[], "error 'bad'\nx = = 1\n7\nf(");
    assert_eq!(output, "> error 'bad'\n> x = = 1\n> 7\n7\n> f(\n>> > \n");
    assert!(errors.starts_with("stdin:1: bad\nstack traceback:\n"), "{errors}");
    assert!(
        errors.ends_with("stdin:1: unexpected symbol near '='\nstdin:1: unexpected symbol near <eof>\n"),
        "{errors}"
    );
}

#[test]
fn the_prompts_come_from_globals() {
    assert_eq!(session(&["-e", "_PROMPT, _PROMPT2 = 1, '+'"], "x =\n2\n").0, "1x =\n+2\n1\n");
}

#[test]
fn a_broken_print_is_reported() {
    assert_contains(&session(&["-e", "print = nil"], "1\n").1, "error calling 'print' (attempt to call a nil value)");
}

#[test]
fn a_statement_can_read_the_lines_that_follow_it() {
    assert_eq!(session(&[], "io.read()\nnot code\n").0, "> io.read()\nnot code\n> \n");
}

#[test]
fn os_exit_ends_the_session() {
    assert_eq!(perilune(["-i"]).input("os.exit(5)\nos.exit(6)\n").finish().code, Some(5));
}
