//! Checks an allocation against its graph, by abstract interpretation. A checked build does so for every compilation.
//!
//! The abstract state says which variable each register and spill slot certainly holds. Steps change it as their code would,
//! and where paths meet only what they agree on is kept. Every operand, every argument of a jump and every variable of a
//! safepoint must then be where the allocation says. Nothing here uses the allocator's liveness.
//!
//! A variable's value from an earlier iteration is never mistaken for the present one: the path that first reaches its
//! definition has it nowhere, so after the meet no path has.

use std::rc::Rc;

use super::{ALL_FREE, Allocation, FREE, NodePlan, Operand, Registers, Step, held, may_call_helper, pool, register_of};
use crate::ir::{BlockId, Graph, Op, Var};
use crate::layout;
use crate::masm::{Register, RegisterFile};

type Verdict<T = ()> = Result<T, String>;

const WORD: i32 = size_of::<u64>() as i32;

/// What each place certainly holds. `FREE` stands for anything.
#[derive(Clone)]
struct State {
    registers: Registers,
    /// By word of the spill area. Most blocks spill nothing, and so share it.
    slots: Rc<[Var]>,
}

impl State {
    /// Forgets whatever `other` disagrees with, and says whether there was any.
    fn meet(&mut self, other: &Self) -> bool {
        let differs = |(&own, &other): (&Var, &Var)| own != other && own != FREE;
        let forget = |own: &mut [Var], other: &[Var]| {
            own.iter_mut().zip(other).filter(|(own, other)| own != other).for_each(|(own, _)| *own = FREE)
        };
        let registers_differ = self.registers.iter().zip(&other.registers).any(differs);
        let slots_differ = !Rc::ptr_eq(&self.slots, &other.slots) && self.slots.iter().zip(&*other.slots).any(differs);
        forget(&mut self.registers, &other.registers);
        if slots_differ {
            forget(Rc::make_mut(&mut self.slots), &other.slots);
        }
        registers_differ || slots_differ
    }
}

/// Gives the first fault that it finds.
pub(super) fn verify(graph: &Graph, allocation: &Allocation, file: &RegisterFile) -> Verdict {
    let spill_start = graph.entry_slots as i32 * layout::SLOT;
    let start = State {
        registers: ALL_FREE,
        slots: vec![FREE; ((allocation.frame_bytes - spill_start) / WORD) as usize].into(),
    };
    let mut states = vec![None; graph.blocks.len()];
    let mut is_pending = vec![false; graph.blocks.len()];
    (states[graph.order[0].index()], is_pending[graph.order[0].index()]) = (Some(start), true);
    // States only lose facts, so a check that fails before the fixed point would fail there too.
    while is_pending.contains(&true) {
        for (rank, &block) in graph.order.iter().enumerate() {
            if !std::mem::take(&mut is_pending[block.index()]) {
                continue;
            }
            let state = states[block.index()].clone().expect("a pending block has been reached");
            let mut machine = Machine { graph, allocation, file, spill_start, state };
            machine.block(block).map_err(|fault| format!("in block {rank}, {fault}"))?;
            for next in graph.successors(block) {
                is_pending[next.index()] |= match &mut states[next.index()] {
                    Some(state) => state.meet(&machine.state),
                    unreached => unreached.replace(machine.state.clone()).is_none(),
                };
            }
        }
    }
    Ok(())
}

/// Runs one block on a [`State`].
struct Machine<'a> {
    graph: &'a Graph,
    allocation: &'a Allocation,
    file: &'a RegisterFile,
    /// Below this offset lie the values that the frame came with, which nothing may overwrite.
    spill_start: i32,
    state: State,
}

impl Machine<'_> {
    fn block(&mut self, block: BlockId) -> Verdict {
        let graph = self.graph;
        for &param in &graph[block].params {
            if let Operand::Register(register) = self.home(block, param) {
                self.define(param, register)?;
            }
        }
        let mut nodes = graph[block].nodes.iter().filter(|&&var| !matches!(graph[var].op, Op::Entry { .. }));
        for step in self.allocation.steps_of(block) {
            match step {
                Step::Moves(moves) => self.move_all(moves)?,
                &Step::Spill(var, register) => self.move_all(&[(Operand::Register(register), Operand::Slot(var))])?,
                Step::Node(plan) if nodes.next() != Some(&plan.var) => return Err("a node is out of place".into()),
                Step::Node(plan) => self.node(plan).map_err(|fault| format!("at {:?}: {fault}", graph[plan.var].op))?,
            }
        }
        nodes.next().map_or(Ok(()), |_| Err("a node is missing".into()))
    }

    fn move_all(&mut self, moves: &[(Operand, Operand)]) -> Verdict {
        let values: Vec<Var> = moves.iter().map(|&(from, _)| self.read(from)).collect::<Verdict<_>>()?;
        moves.iter().zip(values).try_for_each(|(&(_, to), value)| self.write(to, value))
    }

    fn node(&mut self, plan: &NodePlan) -> Verdict {
        let (graph, node) = (self.graph, &self.graph[plan.var]);
        if let Op::Jump(target) = node.op {
            return self.pass_arguments(&node.args, target);
        }
        if plan.args.len() != node.args.len() {
            return Err("an operand is missing".into());
        }
        let mut operands = plan.args.iter().zip(&node.args);
        if let Some(early) = super::operands_before_clobber(node) {
            // The other operands, and the safepoint, are read while it runs or later.
            operands.by_ref().take(early).try_for_each(|(&operand, &var)| self.expect(operand, var))?;
            self.state.registers = ALL_FREE;
        }
        operands.try_for_each(|(&operand, &var)| self.expect(operand, var))?;
        if let Some(safepoint) = node.safepoint {
            let registers = self.allocation.registers_at(plan);
            for var in graph[safepoint.snapshot].variables.iter().map(|&var| graph.resolve(var)) {
                if !graph[var].op.is_immediate() {
                    let place = register_of(registers, var).map_or(Operand::Slot(var), Operand::Register);
                    self.expect(place, var).map_err(|fault| format!("at its safepoint, {fault}"))?;
                }
            }
        }
        if may_call_helper(node.op) {
            let saved = self.allocation.registers_at(plan);
            held(saved).try_for_each(|(register, var)| self.expect(Operand::Register(register), var))?;
            self.state.registers = *saved;
        }
        plan.result.map_or(Ok(()), |register| self.define(plan.var, register))
    }

    /// Where a block expects a parameter.
    fn home(&self, block: BlockId, param: Var) -> Operand {
        let entry = self.allocation.blocks[block.index()].entry.as_ref();
        entry.and_then(|entry| register_of(entry, param)).map_or(Operand::Slot(param), Operand::Register)
    }

    /// The moves of a jump have been made, so each parameter's home has the argument, which now takes its name.
    fn pass_arguments(&mut self, args: &[Var], target: BlockId) -> Verdict {
        let params = &self.graph[target].params;
        params.iter().zip(args).try_for_each(|(&param, &arg)| self.expect(self.home(target, param), arg))?;
        params.iter().try_for_each(|&param| self.write(self.home(target, param), param))
    }

    /// Puts a variable in its register, and in its slot if it is stored early.
    fn define(&mut self, var: Var, register: Register) -> Verdict {
        self.write(Operand::Register(register), var)?;
        if self.allocation.is_stored_early(var) { self.write(Operand::Slot(var), var) } else { Ok(()) }
    }

    fn expect(&self, place: Operand, var: Var) -> Verdict {
        match self.read(place)? {
            found if found == var => Ok(()),
            FREE => Err(format!("{place:?} may not hold {var:?}")),
            found => Err(format!("{place:?} holds {found:?}, not {var:?}")),
        }
    }

    fn read(&self, place: Operand) -> Verdict<Var> {
        match place {
            Operand::Register(register) => Ok(self.state.registers[register.index()]),
            Operand::Immediate(var) if self.graph[var].op.is_immediate() => Ok(var),
            Operand::Immediate(var) => Err(format!("{var:?} is not an immediate")),
            Operand::Slot(var) => match self.graph[var].op {
                Op::Entry { offset, .. }
                    if offset < self.spill_start && self.allocation.slots[var.index()] == Some(offset) =>
                {
                    Ok(var)
                }
                _ => Ok(self.state.slots[self.slot_index(var)?]),
            },
        }
    }

    fn write(&mut self, place: Operand, value: Var) -> Verdict {
        match place {
            Operand::Register(register) => {
                if value != FREE && !pool(self.file, self.graph[value].rep).contains(&register) {
                    return Err(format!("{register:?} is the wrong kind of register for {value:?}"));
                }
                self.state.registers[register.index()] = value;
            }
            Operand::Slot(var) => {
                let index = self.slot_index(var)?;
                Rc::make_mut(&mut self.state.slots)[index] = value;
            }
            Operand::Immediate(_) => return Err("an immediate is written".into()),
        }
        Ok(())
    }

    fn slot_index(&self, var: Var) -> Verdict<usize> {
        let spill_area = self.spill_start..self.allocation.frame_bytes;
        let offset =
            self.allocation.slots[var.index()].filter(|offset| spill_area.contains(offset) && offset % WORD == 0);
        offset
            .map(|offset| ((offset - self.spill_start) / WORD) as usize)
            .ok_or_else(|| format!("{var:?} has no spill slot"))
    }
}
