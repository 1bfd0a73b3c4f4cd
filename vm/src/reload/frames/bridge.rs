//! The functions that a reload makes out of bytecode: bridges and stubs.
//!
//! A bridge has the registers, upvalues, constants and children of the function that it leads to. It runs copies of some of that
//! function's initialisers, and ends with a back edge, at which its frame moves on. They are ordinary code, so they may call,
//! yield and fail. A call destroys the registers above it, so each copy does its work above all the locals.

use std::ops::Range;
use std::sync::Arc;

use super::map::{Map, Origin};
use super::route::{Route, Transfer};
use crate::bytecode::{Instruction, Lines, LocalVariable, MAX_FRAME_SIZE, Opcode, Operand, Prototype, Register};

/// The bridge of a route to this function, unless it would need too many registers.
pub(super) fn to((target, map): (&Prototype, &Map), route: &Route) -> Option<Arc<Prototype>> {
    let top = route.locals.iter().map(|local| local.to + 1).max()?;
    let mut bridge = Bridge { target, top, code: Vec::new(), lines: Vec::new() };
    let statement = |local: &Transfer| match &map.origins[local.local] {
        Origin::Statement { code, .. } => Some(code),
        _ => None,
    };
    for declared in route.locals.chunk_by(|first, second| statement(first) == statement(second)) {
        if let Some(code) = statement(&declared[0]).filter(|_| declared.iter().any(|local| local.is_fresh)) {
            bridge.initialise(code, declared);
        }
    }
    let end = bridge.code.len() as u32;
    bridge.emit(Instruction { opcode: Opcode::JumpBack, a: 0, b: 0, c: 0, x: end }, 0);
    let whole = |local: &Transfer| LocalVariable { start: 0, end: end + 1, ..target.locals[local.local].clone() };
    let mut prototype = with_code(target, bridge.code, &bridge.lines);
    (prototype.constants, prototype.children) = (target.constants.clone(), target.children.clone());
    prototype.locals = route.locals.iter().map(whole).collect();
    prototype.frame_size += top;
    (usize::from(prototype.frame_size) <= MAX_FRAME_SIZE).then(|| Arc::new(prototype))
}

/// A function in the place of `old` that closes the variables of its frame, and returns nothing.
pub(in crate::reload) fn stub(old: &Prototype) -> Arc<Prototype> {
    let code = vec![Instruction { opcode: Opcode::Return, a: 0, b: 0, c: 1, x: 0 }];
    let mut stub = with_code(old, code, &[old.first_line]);
    (stub.parameters, stub.is_vararg) = (0, false);
    Arc::new(stub)
}

/// A function like `model`, but with this code, and without constants, children or locals.
fn with_code(model: &Prototype, code: Vec<Instruction>, lines: &[u32]) -> Prototype {
    Prototype {
        source: model.source.clone(),
        code: code.into(),
        lines: Lines::new(lines),
        constants: [].into(),
        upvalues: model.upvalues.clone(),
        children: [].into(),
        locals: [].into(),
        liveness: Default::default(),
        ..*model
    }
}

/// The instruction that makes a closure, if a statement with this `code` does nothing but give one to a local.
pub(super) fn sole_closure(prototype: &Prototype, code: &Range<usize>) -> Option<usize> {
    let opcodes: Vec<_> = prototype.code[code.clone()].iter().map(|instruction| instruction.opcode).collect();
    match opcodes[..] {
        [Opcode::Closure] | [Opcode::Closure, Opcode::NewCell] => Some(code.start),
        [Opcode::LoadNil, Opcode::NewCell, Opcode::Closure, Opcode::SetCell] => Some(code.start + 2),
        _ => None,
    }
}

struct Bridge<'a> {
    target: &'a Prototype,
    /// The first register above the locals.
    top: Register,
    code: Vec<Instruction>,
    lines: Vec<u32>,
}

impl Bridge<'_> {
    fn emit(&mut self, instruction: Instruction, line: u32) {
        self.code.push(instruction);
        self.lines.push(line);
    }

    /// Runs the statement with this `code`, and gives their values to the fresh ones among the locals that it has `declared`.
    fn initialise(&mut self, code: &Range<usize>, declared: &[Transfer]) {
        let (first, top) = (declared[0].to, self.top);
        let line = |pc| self.target.lines.get(pc).unwrap_or(0);
        // A local function is in scope before it has its value.
        if let Some(pc) = sole_closure(self.target, code) {
            self.emit(Instruction { a: top, ..self.target.code[pc] }, line(pc));
        } else {
            self.copy(code.start..self.target.locals[declared[0].local].start as usize, first);
        }
        for local in declared.iter().filter(|local| local.is_fresh) {
            let opcode = if local.is_cell { Opcode::SetCell } else { Opcode::Move };
            self.emit(Instruction { opcode, a: local.to, b: top + (local.to - first), c: 0, x: 0 }, 0);
        }
    }

    /// Copies instructions, with their registers from `first` up moved above the locals.
    fn copy(&mut self, code: Range<usize>, first: Register) {
        let start = self.code.len();
        for pc in code.clone() {
            let mut instruction = self.target.code[pc];
            let fields = [&mut instruction.a, &mut instruction.b, &mut instruction.c];
            for (field, operand) in fields.into_iter().zip(self.target.code[pc].opcode.operands()) {
                if matches!(operand, Operand::In | Operand::Out | Operand::InOut | Operand::Base) && *field >= first {
                    *field += self.top - first;
                }
            }
            // A jump to the end may have been sent on to where the next statement jumps.
            if let Some(target) = instruction.target() {
                instruction.x = (start + target.min(code.end) - code.start) as u32;
            }
            self.emit(instruction, self.target.lines.get(pc).unwrap_or(0));
        }
    }
}
