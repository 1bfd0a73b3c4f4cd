//! The instructions and lines that statements compile to.

use perilune_vm::bytecode::{Constant, Opcode};

use crate::{compiled, last_pc_of};

/// Checks the code of a function with the parameters `a`, `b` and `t`, without its final return.
#[track_caller]
fn check(body: &str, expected: &str) {
    let function = &compiled(&format!("local up; return function(a, b, t) {body} end")).children[0];
    let rows: Vec<_> = (0..function.code.len() - 1).map(|pc| function.display_instruction(pc).to_string()).collect();
    assert_eq!(rows.join("; ").replace('"', "'"), expected);
}

#[test]
fn operations_use_locals_and_constants_in_place() {
    check("a = a + b", "Add r0 r0 r1");
    check("a = 2 * b - 1.5", "MulK r3 r1 1 2; SubK r0 r3 1.5");
    check("a = 1 - b", "LoadConst r3 1; Sub r0 r3 r1");
    check("a = b & 1.0", "LoadConst r3 1.0; BitAnd r0 r1 r3");
    check("t[1] = t[0]", "LoadConst r3 0; GetIndex r3 r2 r3; SetItem r3 r2 1");
    check("up.x = t.y", "GetField r3 r2 'y'; SetGlobal r3 u0 'x'");
    check("a = a .. (b .. t)", "Move r3 r0; Move r4 r1; Move r5 r2; Concat r0 r3 3");
}

#[test]
fn constants_are_folded_where_lua_folds_them() {
    check("local k <const> = 2^3 // 1; a = -k + ~0", "LoadConst r0 -9.0");
    check("local k <const> = not nil and 'x'; a = t[k]", "GetField r0 r2 'x'");
    check("a = 1 // 0", "LoadConst r3 1; FloorDivK r0 r3 0");
    check("a = -0.0", "LoadConst r3 0.0; Neg r0 r3");
    check("a, b = 1, 1.0", "LoadConst r3 1; LoadConst r1 1.0; Move r0 r3");
}

#[test]
fn conditions_are_jumps() {
    check(
        "if 1 < a and not (b or t == 'x') then a = b end",
        "GtK r0 1 0 ->4; Test r1 1 ->4; EqK r2 'x' 1 ->4; Move r0 r1",
    );
    check("a = a or 1", "Test r0 1 ->2; LoadConst r0 1");
    check("a = b > t and 1 or a", "Lt r2 r1 0 ->3; LoadConst r0 1; Jump ->3");
    check("a = b or a + 1", "Test r1 0 ->3; Move r0 r1; Jump ->4; AddK r0 r0 0 1");
}

#[test]
fn forward_jumps_are_threaded_but_never_backwards() {
    check(
        "while a do if b then if t then a = b end else break end end",
        "Test r0 0 ->7; Test r1 0 ->7; Test r2 0 ->6; Move r0 r1; Jump ->6; Jump ->7; JumpBack ->0",
    );
    check("repeat if a then break end until b", "Test r0 1 ->3; Test r1 1 ->3; JumpBack ->0");
}

#[test]
fn a_target_keeps_the_old_value_of_a_variable_assigned_beside_it() {
    check("t[a], a = b, 1", "Move r3 r0; Move r4 r1; LoadConst r0 1; SetIndex r4 r2 r3");
}

#[test]
fn a_captured_local_is_read_after_the_other_operand() {
    check(
        "a = function() b = 1 end; a = b + a()",
        "NewCell r1 1; Closure r0 f0; Move r3 r0; Call r3 0 1; GetCell r4 r1; Add r0 r4 r3",
    );
}

#[test]
fn a_recursive_local_function_gets_its_cell_first() {
    check("local function f() f() end", "LoadNil r3 1; NewCell r3 0; Closure r4 f0; SetCell r3 r4");
}

#[test]
fn values_are_closed_on_each_way_out_and_forbid_tail_calls() {
    check("return t:m()", "Method r3 r2 'm'; TailCall r3 1; Return r3 open 0");
    check("local c <close> = a; return b()", "Move r3 r0; MarkClose r3; Move r4 r1; Call r4 0 open; Return r4 open 1");
    check("::top:: do local c <close> = a; goto top end", "Move r3 r0; MarkClose r3; Close r3; JumpBack ->0; Close r3");
    check(
        "for k in t do if k then break end end",
        "Move r3 r2; LoadNil r4 3; ForInPrep r3; ForIn r3 1 ->6; Test r7 1 ->6; JumpBack ->3; Close r6",
    );
}

#[test]
fn list_items_are_stored_in_batches() {
    let function = compiled(&format!("return {{{} ...}}", "0, ".repeat(120)));
    let stores = function.code.iter().filter(|instruction| instruction.opcode == Opcode::InitList);
    assert_eq!(stores.map(|store| (store.x, store.c)).collect::<Vec<_>>(), [(0, 50), (50, 50), (100, u16::MAX)]);
}

#[test]
fn a_constructor_makes_room_for_the_fields_that_its_block_sets() {
    let function = compiled(
        "local self = setmetatable({x = 1}, Class)
         self.x, self.y = 2, 3; self.y = 4; function self:z() end
         if self.x then self.rare = 5 end",
    );
    assert_eq!(function.code[last_pc_of(&function, Opcode::NewTable)].b, 3);
}

#[test]
fn operations_have_the_lines_that_lua_gives_them() {
    let lines = |text| {
        let function = compiled(text);
        (0..).map_while(|pc| function.lines.get(pc)).collect::<Vec<_>>()
    };
    assert_eq!(lines("a = b.x\n+\nc"), [1, 2, 3, 2, 3, 3]);
    assert_eq!(lines("f\n(\na.x\n)"), [1, 3, 4, 2, 4]);
    assert_eq!(lines("if a\nand b\nthen\nend"), [2, 2, 2, 3, 4]);
    assert_eq!(lines("function f()\nend"), [2, 1, 2]);
    assert_eq!(lines("for k in\nf\ndo\nend\nreturn"), [2, 2, 3, 2, 0, 4, 5, 5]);
    assert_eq!(lines("\r\n\n\r\r--[[\n]]return"), [5, 5]);
}

#[test]
fn strings_decode_every_escape() {
    let string = |text: &str| match &compiled(&format!("return {text}")).constants[0] {
        Constant::String(string) => string.to_vec(),
        other => panic!("{other:?}"),
    };
    assert_eq!(string(r#""\a\b\f\n\r\t\v\\\"\'\x7F\0\0659""#), b"\x07\x08\x0c\n\r\t\x0b\\\"'\x7f\0A9");
    assert_eq!(string("'a\\z \r\n b\\\r\nc'"), b"ab\nc");
    assert_eq!(string(r"'\u{7F}\u{80}\u{7FF}\u{800}\u{10000}'"), "\u{7f}\u{80}\u{7ff}\u{800}\u{10000}".as_bytes());
    assert_eq!(string(r"'\u{7FFFFFFF}'"), b"\xfd\xbf\xbf\xbf\xbf\xbf");
    assert_eq!(string("[==[\r\na]]\n\r]=]]==]"), b"a]]\n]=]");
}
