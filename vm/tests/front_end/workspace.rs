//! A compilation shows no trace of another that used the thread's workspace.

use perilune_vm::chunk;
use perilune_vm::compiler::{compile, compile_metered};
use perilune_vm::syntax::Meter;

/// Everything about the outcome, be it functions or an error.
fn outcome(text: &str) -> String {
    format!("{:?}", compile(text.as_bytes(), b"=test"))
}

fn outcome_on_a_new_thread(text: &str) -> String {
    std::thread::scope(|scope| scope.spawn(|| outcome(text)).join().unwrap())
}

#[test]
fn a_chunk_compiles_the_same_after_any_other() {
    let too_wide =
        format!("local a = 1.5 for i = 1, 2 do g = function() return 'a', 2.5, f({}1) end end", "a, ".repeat(300));
    let texts = [
        "local a, b = ... return b * 1.5 + a, 'a'",
        "local b <const> = 2.5 local t = {} t.a = b t.f = function() return t, g end",
        "for a in b do if a then goto f end g(a) ::f:: end",
        "local t = { a = 1, f(function(b) if b then return 1, 2 +",
        "local a, t = 1, {} t.g = 1 return function() return a + (function() goto f end)() end",
        &too_wide,
    ];
    for text in texts {
        let expected = outcome_on_a_new_thread(text);
        for earlier in texts {
            let function = compile(earlier.as_bytes(), b"=earlier");
            assert_eq!(outcome(text), expected, "after {earlier}");
            if let Ok(function) = function {
                chunk::load(&chunk::dump(&function, true), b"=earlier").unwrap();
                assert_eq!(outcome(text), expected, "after a dump of {earlier}");
            }
        }
    }
}

#[test]
fn a_meter_may_compile_while_it_is_asked() {
    let (outer, inner) = ("a=b+1 ".repeat(600), "local b, a = 2, 3 return a, b");
    let (expected, asked) = (outcome(inner), std::cell::Cell::new(0));
    let may_go_on = |_| {
        asked.set(asked.get() + 1);
        outcome(inner) == expected
    };
    let function = compile_metered(outer.as_bytes().into(), b"=test", Default::default(), &Meter::new(&may_go_on));
    assert_eq!(format!("{function:?}"), outcome_on_a_new_thread(&outer));
    assert!(asked.get() > 0);
}
