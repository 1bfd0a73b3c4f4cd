//! The registers that the collector scans, and the verifier that guards them.

use std::sync::Arc;

use perilune_vm::bytecode::{Instruction, Opcode, Prototype, verify};

use crate::{compiled, last_pc_of};

fn live_before(text: &str, opcode: Opcode) -> Vec<u16> {
    let function = compiled(text);
    function.live_in(last_pc_of(&function, opcode)).iter().collect()
}

#[test]
fn headers_and_dead_temporaries_are_not_live() {
    assert_eq!(live_before("f(a + b * c, g(), 1)", Opcode::LoadConst), [0, 2, 3]);
    assert_eq!(live_before("do local gone = {} end; o:m(1)", Opcode::Call), [0, 2, 3]);
}

#[test]
fn a_local_is_live_from_its_write_although_nothing_reads_it() {
    assert_eq!(live_before("local a, b = {}, f()", Opcode::Call), [0, 1]);
}

#[test]
fn open_values_are_not_live() {
    assert_eq!(live_before("f(1, ...)", Opcode::Call), [0, 2]);
    assert_eq!(live_before("x = {1, f()}", Opcode::InitList), [0, 1]);
}

#[test]
fn loop_variables_are_live_only_in_the_body() {
    let numeric = "for i = 1, 2 do x = {} end";
    assert_eq!(live_before(numeric, Opcode::ForPrep), [0, 1, 2]);
    assert_eq!(live_before(numeric, Opcode::NewTable), [0, 1, 2, 3]);
    assert_eq!(live_before(numeric, Opcode::ForLoop), [0, 1, 2]);
    let generic = "for k, v in f do x = {} end";
    assert_eq!(live_before(generic, Opcode::ForIn), [0, 1, 2, 3]);
    assert_eq!(live_before(generic, Opcode::NewTable), [0, 1, 2, 3, 4, 5]);
    assert_eq!(live_before(generic, Opcode::Close), []);
}

#[test]
fn wide_frames_are_tracked_in_full() {
    let live = live_before(&format!("{}{{}}{}", "f(".repeat(150), ")".repeat(150)), Opcode::NewTable);
    assert!(live.into_iter().eq((0..300).step_by(2)));
}

#[test]
fn a_call_may_write_every_register_from_its_base() {
    let function = compiled("local a; f(1)");
    assert!(function.writes(last_pc_of(&function, Opcode::Call)).iter().eq(1..function.frame_size));
}

#[test]
fn the_verifier_names_each_broken_rule() {
    let check = |text, opcode, change: fn(&mut Instruction), complaint| {
        let mut function: Prototype = Arc::into_inner(compiled(text)).unwrap();
        let pc = last_pc_of(&function, opcode);
        change(&mut function.code[pc]);
        let message = verify(&function).unwrap_err();
        assert!(message.contains(complaint), "{message}");
    };
    check("x = a + b", Opcode::Add, |add| add.c = 9, "bad operand");
    check("f(1)", Opcode::LoadConst, |load| load.a = 1, "r2 may be read before it is written");
    check("f(...)", Opcode::Vararg, |vararg| vararg.c = 1, "unmatched open count");
    check("local a = f; f()", Opcode::Call, |call| call.a = 0, "a live register is destroyed");
    check("while a do end", Opcode::JumpBack, |jump| jump.x = 1, "live across a backward jump");
    check("local a; f = function() return a end; f = a", Opcode::GetCell, |get| get.opcode = Opcode::Move, "a cell");
}
