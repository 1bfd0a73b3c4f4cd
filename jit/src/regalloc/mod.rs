//! Register allocation: one linear scan over the blocks, evicting the variable whose next use is farthest.
//!
//! A variable that is ever evicted, or live across a call, gets a slot. It is stored either once, where it is defined, or at each
//! eviction, whichever [`frequency`] expects to run less often. So a cold path pays for its own spills. Where paths meet, the
//! first to arrive decides what the registers hold, and the others move to match.
//!
//! It knows a target only by its [`RegisterFile`]. [`verify`] checks its work.

mod edges;
mod frequency;
mod liveness;
mod slots;
#[cfg(test)]
mod tests;
mod verify;

use std::ops::Range;

use smallvec::SmallVec;

use self::liveness::{Deaths, Liveness};
use crate::ir::{BlockId, Graph, Node, Op, Rep, Var};
use crate::masm::{Register, RegisterFile};

/// What each register holds.
pub type Registers = [Var; Register::COUNT];
const FREE: Var = Var(u32::MAX);
/// The positions by which a use in a loop's next iteration counts as nearer than any after the loop.
const NEAR: u32 = 64;
const ALL_FREE: Registers = [FREE; Register::COUNT];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// The slot of a variable.
    Slot(Var),
    Immediate(Var),
}

pub enum Step {
    /// Moves from the first operand to the second, all at once.
    Moves(Vec<(Operand, Operand)>),
    /// Stores a variable that is about to lose its register.
    Spill(Var, Register),
    Node(NodePlan),
}

/// A node, with the places of its operands and its result.
pub struct NodePlan {
    pub var: Var,
    pub args: SmallVec<[Operand; 4]>,
    pub result: Option<Register>,
    /// See [`Allocation::registers_at`].
    registers: Option<u32>,
}

#[derive(Default)]
pub struct BlockPlan {
    /// What the registers hold at its start.
    pub entry: Option<Registers>,
    steps: Range<usize>,
}

pub struct Allocation {
    pub blocks: Vec<BlockPlan>,
    steps: Vec<Step>,
    registers: Vec<Registers>,
    /// For each variable that has a slot, its byte offset from the frame.
    pub slots: Vec<Option<i32>>,
    /// Where the slots end.
    pub frame_bytes: i32,
    /// A guess at how often each block runs.
    pub frequencies: Vec<f32>,
    /// For each variable, how much more often it is evicted than defined.
    excess: Vec<f32>,
}

impl Allocation {
    pub fn steps_of(&self, block: BlockId) -> impl Iterator<Item = &Step> {
        let steps = self.steps[self.blocks[block.index()].steps.clone()].iter();
        steps.filter(|step| !matches!(step, &&Step::Spill(var, _) if self.is_stored_early(var)))
    }

    /// Whether a variable that has a slot is stored where it is defined.
    pub fn is_stored_early(&self, var: Var) -> bool {
        self.excess[var.index()] > 0.0
    }

    /// For a node that has a safepoint or may call a helper: what the registers hold that is needed then or later.
    pub fn registers_at(&self, node: &NodePlan) -> &Registers {
        &self.registers[node.registers.expect("the node's registers were recorded") as usize]
    }
}

struct Allocator<'a> {
    graph: &'a Graph,
    file: &'a RegisterFile,
    liveness: Liveness,
    blocks: Vec<BlockPlan>,
    is_spilled: Vec<bool>,
    /// How often each block runs, and the current one.
    frequencies: Vec<f32>,
    frequency: f32,
    excess: Vec<f32>,
    registers: Registers,
    /// The register that each parameter was given.
    param_registers: Vec<Option<Register>>,
    position: u32,
    /// The first and last positions of the loops around the current one.
    loops: Vec<(u32, u32)>,
    steps: Vec<Step>,
    recorded: Vec<Registers>,
}

/// Allocates the registers that `file` offers. A checked build then verifies the result.
pub fn allocate(graph: &Graph, file: &RegisterFile) -> Allocation {
    let liveness = Liveness::new(graph);
    let frequencies = frequency::estimate(graph, &liveness);
    let mut allocator = Allocator {
        graph,
        file,
        liveness,
        // One store is the less code where both would run as often.
        excess: graph.nodes.iter().map(|node| -0.99 * frequencies[node.block.index()]).collect(),
        frequencies,
        frequency: 1.0,
        blocks: graph.blocks.iter().map(|_| BlockPlan::default()).collect(),
        is_spilled: vec![false; graph.nodes.len()],
        registers: ALL_FREE,
        param_registers: vec![None; graph.nodes.len()],
        position: 0,
        loops: Vec::new(),
        steps: Vec::with_capacity(graph.order.iter().map(|&block| graph[block].nodes.len() + 2).sum()),
        recorded: Vec::with_capacity(graph.snapshots.len()),
    };
    let mut deaths = Deaths::default();
    graph.order.iter().for_each(|&block| allocator.block(block, &mut deaths));
    let (slots, frame_bytes) = slots::assign(graph, &allocator.liveness, &allocator.is_spilled);
    let Allocator { blocks, steps, recorded: registers, frequencies, excess, .. } = allocator;
    let allocation = Allocation { blocks, steps, registers, slots, frame_bytes, frequencies, excess };
    if perilune_vm::IS_CHECKED
        && let Err(fault) = verify::verify(graph, &allocation, file)
    {
        panic!("the register allocation is wrong: {fault}");
    }
    allocation
}

fn pool(file: &RegisterFile, rep: Rep) -> &'static [Register] {
    if rep == Rep::Float { file.floats } else { file.words }
}

/// Whether a node's code may call Rust, around which it saves the registers that were recorded for it.
fn may_call_helper(op: Op) -> bool {
    use Op::*;
    matches!(op, Helper(_) | HelperIf(..) | Allocate(_) | Find | FindString | FindField | FindInherited | Border)
}

/// For a node that takes every register: how many of its operands it reads before that. A call's message handler is read after.
fn operands_before_clobber(node: &Node) -> Option<usize> {
    match node.op {
        Op::Call { .. } => Some(2),
        Op::Vector(_) => Some(node.args.len()),
        _ => None,
    }
}

/// The registers that hold something, each with its variable.
pub fn held(registers: &Registers) -> impl Iterator<Item = (Register, Var)> {
    Register::all().zip(registers.iter().copied()).filter(|&(_, var)| var != FREE)
}

/// The register that holds `var`. No two do, so this is a sum, which takes a few vector instructions and no branch.
pub fn register_of(registers: &Registers, var: Var) -> Option<Register> {
    let number: u32 = (1..Register::COUNT as u32 + 1)
        .zip(registers)
        .map(|(number, &held)| if held == var { number } else { 0 })
        .sum();
    (number as u8).checked_sub(1).map(Register)
}

impl Allocator<'_> {
    fn block(&mut self, block: BlockId, deaths: &mut Deaths) {
        let (graph, (first, last)) = (self.graph, self.liveness.ranges[block.index()]);
        self.registers = self.blocks[block.index()].entry.unwrap_or(ALL_FREE);
        self.frequency = self.frequencies[block.index()];
        self.loops.retain(|range| range.1 >= first);
        if graph[block].loop_calls.is_some() {
            self.loops.push((first, last));
        }
        let first_step = self.steps.len();
        deaths.find(graph, &self.liveness, block);
        for ((&var, dying), position) in graph[block].nodes.iter().zip(deaths.by_node()).zip(first + 1..) {
            self.position = position;
            match graph[var].op {
                Op::Entry { .. } => self.is_spilled[var.index()] = true,
                Op::Jump(target) => self.jump(var, target),
                _ => self.node(var, dying),
            }
        }
        if let Op::Branch(_, yes, no) = graph[graph.terminator(block)].op {
            for target in [yes, no] {
                self.blocks[target.index()].entry = Some(self.live_registers(target));
            }
        }
        self.blocks[block.index()].steps = first_step..self.steps.len();
    }

    /// The registers, less what is dead in `block`.
    fn live_registers(&self, block: BlockId) -> Registers {
        let live = &self.liveness.live_in[block.index()];
        self.registers
            .map(|var| if var != FREE && live.contains(self.liveness.numbers[var.index()]) { var } else { FREE })
    }

    /// How far off a variable's next use is. A use in a loop's next iteration counts as nearer than any after the loop.
    fn next_use(&self, var: Var) -> u32 {
        let life = self.liveness.life(var);
        let index = life.uses.partition_point(|&position| position <= self.position);
        let ahead = life.uses.get(index).copied();
        for &(first, last) in self.loops.iter().rev() {
            if ahead.is_some_and(|position| position <= last) {
                break;
            }
            if let Some(&again) =
                life.uses[..index].iter().find(|&&position| position > first).filter(|_| life.start < first)
            {
                return last + (again - first).min(NEAR);
            }
        }
        ahead.map_or(u32::MAX, |position| position + NEAR)
    }

    fn operand(&self, var: Var) -> Operand {
        if self.graph[var].op.is_immediate() {
            return Operand::Immediate(var);
        }
        register_of(&self.registers, var).map_or(Operand::Slot(var), Operand::Register)
    }

    /// Gives `var` a register, evicting if need be anything but the `pinned`.
    fn take_register(&mut self, var: Var, preferred: impl IntoIterator<Item = Register>, pinned: &[Var]) -> Register {
        let pool = pool(self.file, self.graph[var].rep);
        let mut candidates =
            preferred.into_iter().filter(|register| pool.contains(register)).chain(pool.iter().copied());
        let register = candidates.find(|&register| self.registers[register.index()] == FREE).unwrap_or_else(|| {
            let unpinned = pool.iter().filter(|&&register| !pinned.contains(&self.registers[register.index()]));
            let victim = *unpinned
                .max_by_key(|&&register| self.next_use(self.registers[register.index()]))
                .expect("a node has few operands");
            self.evict(self.registers[victim.index()], victim);
            victim
        });
        self.registers[register.index()] = var;
        register
    }

    /// Notes that a variable which is still needed is about to lose its register.
    fn evict(&mut self, var: Var, register: Register) {
        self.is_spilled[var.index()] = true;
        if !matches!(self.graph[var].op, Op::Entry { .. }) {
            self.excess[var.index()] += self.frequency;
            self.steps.push(Step::Spill(var, register));
        }
    }

    fn release(&mut self, var: Var) {
        self.registers.iter_mut().for_each(|held| *held = if *held == var { FREE } else { *held });
    }

    fn node(&mut self, var: Var, dying: &[Var]) {
        let (graph, node) = (self.graph, &self.graph[var]);
        let loaded = match node.op {
            Op::Helper(_) | Op::Call { .. } | Op::Vector(_) | Op::Return | Op::TailCall | Op::TailCallOutgoing => 0,
            Op::HelperIf(..) => 2,
            _ => node.args.len(),
        };
        for &arg in &node.args[..loaded] {
            // A spilled operand is worth a register only if it has a later use. Otherwise it is read from its slot.
            if !dying.contains(&arg) && self.operand(arg) == Operand::Slot(arg) && self.next_use(arg) != u32::MAX {
                let register = self.take_register(arg, None, &node.args);
                self.steps.push(Step::Moves(vec![(Operand::Slot(arg), Operand::Register(register))]));
            }
        }
        let mut args: SmallVec<[Operand; 4]> = SmallVec::new();
        node.args.iter().for_each(|&arg| args.push(self.operand(arg)));
        if let Some(early) = operands_before_clobber(node) {
            let is_kept =
                |(_, var): &(Register, Var)| !dying.contains(var) || graph.safepoint_variables(node).contains(var);
            let registers = std::mem::replace(&mut self.registers, ALL_FREE);
            held(&registers).filter(is_kept).for_each(|(register, var)| self.evict(var, register));
            args.iter_mut().zip(&node.args).skip(early).for_each(|(arg, &var)| *arg = self.operand(var));
        }
        let at_safepoint = self.registers;
        // The result must not overwrite what its safepoint needs.
        let (early, late): (&[Var], &[Var]) =
            if matches!(node.op, Op::FloatToInt) { (&[], dying) } else { (dying, &[]) };
        early.iter().for_each(|&dead| self.release(dead));
        let result = (node.rep != Rep::Nothing && !dying.contains(&var)).then(|| {
            let fed = self.liveness.life(var).feeds.and_then(|param| self.param_registers[param.index()]);
            let first = args
                .iter()
                .skip(if matches!(node.op, Op::Select(_)) { 2 } else { 0 })
                .take(1)
                .filter_map(|&arg| if let Operand::Register(register) = arg { Some(register) } else { None });
            // In the register of its second operand, a float has to be computed elsewhere and moved.
            let others = self.file.floats.iter().copied().filter(|&it| args.get(1) != Some(&Operand::Register(it)));
            let others = others.take(if matches!(node.op, Op::Real(_)) { usize::MAX } else { 0 });
            self.take_register(var, fed.into_iter().chain(first).chain(others), &[])
        });
        let is_recorded_after = may_call_helper(node.op) || node.op == Op::FloatToInt;
        let mut registers = if is_recorded_after { Some(self.registers) } else { node.safepoint.map(|_| at_safepoint) };
        if let Some((registers, result)) = registers.as_mut().zip(result) {
            registers[result.index()] = FREE;
        }
        late.iter().for_each(|&dead| self.release(dead));
        let index = registers.map(|_| self.recorded.len() as u32);
        self.recorded.extend(registers);
        self.steps.push(Step::Node(NodePlan { var, args, result, registers: index }));
    }
}
