//! Checks the rules that the interpreter, the collector and the JIT trust the compiler to keep.

use super::liveness::Liveness;
use super::{
    Capture, Constant, Instruction, MAX_FRAME_SIZE, MAX_SHORT_STRING, OPEN, Opcode, Operand, Prototype, RegisterSet,
};

type Verdict = Result<(), &'static str>;

fn require(holds: bool, complaint: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(complaint) }
}

/// Checks a function and all those inside it, and describes the first broken rule.
pub fn verify(prototype: &Prototype) -> Result<(), String> {
    prototype.with_descendants().try_for_each(verify_one)
}

fn verify_one(prototype: &Prototype) -> Result<(), String> {
    let whole = |complaint| format!("function at line {}: {complaint}", prototype.first_line);
    let at = |pc, complaint| whole(format!("{complaint} at {pc}: {}", prototype.display_instruction(pc)));
    let each = |check: &dyn Fn(usize) -> Verdict| {
        (0..prototype.code.len()).try_for_each(|pc| check(pc).map_err(|complaint| at(pc, complaint)))
    };
    // Each step relies on those before it to index safely.
    outline(prototype).map_err(|complaint| whole(complaint.into()))?;
    each(&|pc| operands(prototype, pc))?;
    each(&|pc| sequence(prototype, pc))?;
    let liveness = Liveness::of(prototype);
    if let Some(register) = liveness.row(0).iter().find(|&register| register >= prototype.parameters) {
        return Err(whole(format!("r{register} may be read before it is written")));
    }
    each(&|pc| flow(prototype, &liveness, pc))?;
    cells(prototype).map_err(|(pc, complaint)| at(pc, complaint))
}

fn outline(prototype: &Prototype) -> Verdict {
    let Prototype { code, lines, locals, frame_size, .. } = prototype;
    require(usize::from(*frame_size) <= MAX_FRAME_SIZE && prototype.parameters <= *frame_size, "bad frame size")?;
    require(code.last().is_some_and(|last| !last.falls_through()), "control runs off the end")?;
    require(lines.is_empty() || lines.len() == code.len(), "lines do not match the code")?;
    require(locals.is_sorted_by_key(|local| local.start), "locals are out of order")?;
    for local in locals {
        let has_scope = local.start <= local.end && local.end as usize <= code.len();
        require(has_scope && local.register < *frame_size, "bad local")?;
    }
    for upvalue in prototype.children.iter().flat_map(|child| &child.upvalues) {
        let exists = match upvalue.capture {
            Capture::Local(register) => register < *frame_size,
            Capture::Upvalue(index) => usize::from(index) < prototype.upvalues.len(),
        };
        require(exists, "bad capture")?;
    }
    Ok(())
}

fn operands(prototype: &Prototype, pc: usize) -> Verdict {
    use Opcode::*;
    let instruction = prototype.code[pc];
    let opcode = instruction.opcode;
    for (operand, value) in instruction.operands() {
        let value = value as usize;
        let is_valid = match operand {
            Operand::Unused => value == 0,
            Operand::In | Operand::Out | Operand::InOut | Operand::Base => value < prototype.frame_size.into(),
            Operand::Count | Operand::Integer => true,
            Operand::Flag => value <= 1,
            Operand::Constant => prototype.constants.get(value).is_some_and(|constant| accepts(opcode, constant)),
            Operand::Upvalue => value < prototype.upvalues.len(),
            Operand::Child => value < prototype.children.len(),
            Operand::Target => value < prototype.code.len() && (value <= pc) == matches!(opcode, JumpBack | ForLoop),
        };
        require(is_valid, "bad operand")?;
    }
    let [a, b, c] = [instruction.a, instruction.b, instruction.c].map(u32::from);
    let fixed = |count| if count == u32::from(OPEN) { 0 } else { count };
    let (end, is_valid) = match opcode {
        LoadNil => (a + b, b > 0),
        GetItem | SetItem => (0, (1..1 << 31).contains(&instruction.x)),
        Method => (a + 3, true),
        InitList => (b + fixed(c), true),
        Concat => (b + c, c >= 2),
        ForPrep | ForLoop | ForInPrep => (a + 4, true),
        ForIn => (a + 4 + c.max(4), c > 0),
        Call | TailCall => (a + fixed(c).max(2 + fixed(b)), true),
        Return => (a + fixed(b), true),
        Vararg => (a + fixed(c), prototype.is_vararg),
        GetVararg => (0, prototype.is_vararg),
        _ => (0, true),
    };
    require(is_valid, "bad operand")?;
    require(end <= prototype.frame_size.into(), "registers beyond the frame")
}

fn accepts(opcode: Opcode, constant: &Constant) -> bool {
    use Opcode::*;
    match (opcode, constant) {
        (LoadConst, _) => true,
        (EqK | GetGlobal | SetGlobal | GetField | SetField | InitField | Method, Constant::String(string)) => {
            string.len() <= MAX_SHORT_STRING
        }
        (EqK, _) => !matches!(constant, Constant::Routine(_)),
        (GetGlobal | SetGlobal | GetField | SetField | InitField | Method, _) => false,
        (BitAndK | BitOrK | BitXorK | ShlK | ShrK, _) => matches!(constant, Constant::Integer(_)),
        _ => matches!(constant, Constant::Integer(_) | Constant::Float(_)),
    }
}

/// The rules about instructions that come in pairs.
fn sequence(prototype: &Prototype, pc: usize) -> Verdict {
    let code = &prototype.code;
    let instruction = code[pc];
    let Instruction { opcode, a, b, .. } = instruction;
    let x = instruction.x as usize;
    let is = |pc: usize, opcode| code.get(pc).filter(|other| other.opcode == opcode && other.a == a);
    let producer = code[..pc].last().filter(|previous| previous.produces_open());
    require(producer.is_some() == instruction.consumes_open(), "unmatched open count")?;
    require(instruction.target().is_none_or(|target| !code[target].consumes_open()), "jump to an open count")?;
    if let Some(producer) = producer {
        let first = match opcode {
            Opcode::InitList => b,
            Opcode::Return => a,
            _ => a + super::CALL_HEADER,
        };
        require(first <= producer.a, "open values lie below the operands")?;
    }
    let is_paired = match opcode {
        Opcode::TailCall => is(pc + 1, Opcode::Return).is_some_and(|next| next.c == 0),
        Opcode::ForPrep => is(x - 1, Opcode::ForLoop).is_some_and(|step| step.target() == Some(pc + 1)),
        Opcode::ForLoop => is(x.wrapping_sub(1), Opcode::ForPrep).is_some_and(|start| start.target() == Some(pc + 1)),
        Opcode::ForInPrep => is(pc + 1, Opcode::ForIn).is_some(),
        Opcode::ForIn => code[x - 1].opcode == Opcode::JumpBack && code[x - 1].target() == Some(pc),
        _ => true,
    };
    require(is_paired, "missing partner")
}

/// Nothing that is live may have been destroyed by a call, or have been overlooked at a backward jump.
fn flow(prototype: &Prototype, liveness: &Liveness, pc: usize) -> Verdict {
    let instruction = prototype.code[pc];
    let results: RegisterSet = instruction.results().collect();
    if let Some(first) = instruction.destroys_from() {
        let mut survivors = liveness.row(pc + 1).difference(results);
        survivors |= instruction.target().map(|target| liveness.row(target)).unwrap_or_default();
        require(survivors.iter().all(|register| register < first), "a live register is destroyed")?;
    }
    if matches!(instruction.opcode, Opcode::Call | Opcode::TailCall) {
        require(!liveness.row(pc).contains(instruction.a + 1), "a call's header is live")?;
    }
    match instruction.target() {
        Some(target) if target <= pc => {
            let missed = liveness.row(target).difference(results).difference(liveness.row(pc));
            require(missed.is_empty(), "a temporary is live across a backward jump")
        }
        _ => Ok(()),
    }
}

/// Scopes are contiguous and entered only at the top, so a pass in order knows which registers hold cells.
fn cells(prototype: &Prototype) -> Result<(), (usize, &'static str)> {
    let mut captured: Vec<_> = prototype.locals.iter().filter(|local| local.is_captured).collect();
    captured.sort_by_key(|local| std::cmp::Reverse(local.end));
    let mut cells = RegisterSet::default();
    for (pc, instruction) in prototype.code.iter().enumerate() {
        while let Some(ended) = captured.pop_if(|local| local.end as usize <= pc) {
            cells.remove(ended.register);
        }
        let reads = prototype.reads(pc);
        let expected = match instruction.opcode {
            Opcode::GetCell | Opcode::Closure => reads,
            Opcode::SetCell if instruction.a != instruction.b => RegisterSet::from_iter([instruction.a]),
            _ => RegisterSet::default(),
        };
        if reads.difference(cells) != reads.difference(expected) {
            return Err((pc, "a cell is confused with a value"));
        }
        if instruction.results().any(|register| cells.contains(register)) {
            return Err((pc, "a cell is overwritten"));
        }
        if instruction.opcode == Opcode::NewCell {
            cells.insert(instruction.a);
        }
    }
    Ok(())
}
