//! Large and deep texts: the first compile, dump and load, and the second are refused past a limit.

use perilune_vm::chunk;

use crate::{compiled, error_of};

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

fn survives_a_dump(text: &str) {
    let function = compiled(text);
    assert!(chunk::load(&chunk::dump(&function, false), b"=copy").unwrap().code == function.code);
}

fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn long_chains_need_no_stack() {
    on_a_small_stack(|| {
        for link in ["+a", ".x", "[a]", "()", ":m()", "==a", " and a", " or a", " and a or a"] {
            let chain = link.repeat(20_000);
            survives_a_dump(&format!("local a; a = a{chain}; if a{chain} then end"));
        }
        survives_a_dump(&format!("if a then {} end", "elseif a then ".repeat(20_000)));
    });
}

#[test]
fn whatever_nests_shallowly_enough_to_compile_also_loads() {
    on_a_small_stack(|| {
        let forms = [
            ("return ", "(", "a", ")"),
            ("return ", "{", "a", "}"),
            ("return ", "- ", "a", ""),
            ("return ", "a^", "a", ""),
            ("return ", "a[", "a", "]"),
            ("return ", "(a and ", "a", ")"),
            ("return ", "function() return ", "a", " end"),
            ("", "f(", "a", ")"),
            ("", "f{", "f''", "}"),
            ("", "f(function() ", "", " end)"),
            ("", "do ", "", " end"),
            ("", "if a then ", "", " end"),
            ("", "while a do ", "", " end"),
            ("", "function f() ", "", " end"),
            ("", "local function f() ", "", " end"),
        ];
        for (start, open, middle, close) in forms {
            let text = |depth| format!("{start}{}{middle}{}", open.repeat(depth), close.repeat(depth));
            let compiles = |depth: &usize| perilune_vm::compiler::compile(text(*depth).as_bytes(), b"=").is_ok();
            let deepest = (0..=200).rev().find(compiles).unwrap();
            assert!((95..200).contains(&deepest), "{open} nests {deepest} deep");
            survives_a_dump(&text(deepest));
            assert!(error_of(&text(10_000)).contains("C stack overflow"));
        }
    });
}

#[test]
fn constants_and_labels_have_no_small_limit() {
    survives_a_dump(&format!("local a; {}", numbered(70_000, |n| format!("if a == {n} then a = a + {n}.5 end "))));
    survives_a_dump(&(numbered(40_000, |n| format!("goto l{n} ")) + &numbered(40_000, |n| format!("::l{n}:: f() "))));
}

#[test]
fn a_function_has_at_most_200_locals() {
    let locals = |count| numbered(count, |n| format!("local a{n} "));
    assert_eq!(compiled(&locals(200)).locals.len(), 200);
    assert_eq!(error_of(&locals(201)), "test:1: too many local variables (limit is 200) in main function near <eof>");
    assert!(error_of(&(locals(197) + "for i = 1, 2 do end")).contains("too many local variables"));
}

#[test]
fn a_function_has_at_most_255_upvalues() {
    let text = |count| {
        let (outer, inner) =
            (numbered(128, |n| format!("local a{n} ")), numbered(128, |n| format!("local a{} ", n + 128)));
        format!(
            "{outer} function f() {inner}\nreturn function() return 0{} end end",
            numbered(count, |n| format!("+a{n}"))
        )
    };
    assert_eq!(compiled(&text(255)).children[0].children[0].upvalues.len(), 255);
    assert_eq!(error_of(&text(256)), "test:2: too many upvalues (limit is 255) in function at line 2 near 'end'");
}

#[test]
fn call_headers_do_not_count_towards_the_register_limit() {
    let call = |count: usize| format!("f(x{})", ",x".repeat(count - 1));
    assert_eq!(compiled(&call(253)).frame_size, 255);
    assert_eq!(error_of(&call(254)), "test:1: function or expression needs too many registers near <eof>");
    assert!(compiled(&format!("{}{}", "f(".repeat(190), ")".repeat(190))).frame_size >= 380);
}
