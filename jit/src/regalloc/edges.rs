//! Jumps: what the registers hold where paths meet, and the moves that get there.

use super::{Allocator, FREE, NEAR, NodePlan, Operand, Registers, Step, pool, register_of};
use crate::ir::{BlockId, Op, Rep, Var};
use crate::masm::Register;

/// The registers of each kind that a loop starts with free, for its own values.
const LOOP_RESERVE: usize = 2;

impl Allocator<'_> {
    pub(super) fn jump(&mut self, jump: Var, target: BlockId) {
        let (args, params) = (&self.graph[jump].args, &self.graph[target].params);
        let entry = self.blocks[target.index()].entry.unwrap_or_else(|| {
            let entry = match self.graph[target].loop_calls {
                Some(has_calls) => self.loop_entry(args, target, has_calls),
                None => self.merge_entry(args, target),
            };
            params.iter().for_each(|&param| self.param_registers[param.index()] = register_of(&entry, param));
            self.blocks[target.index()].entry = Some(entry);
            entry
        });
        let mut moves = Vec::new();
        for (&param, &arg) in params.iter().zip(args) {
            self.is_spilled[param.index()] |= register_of(&entry, param).is_none();
            moves.push((self.operand(arg), register_of(&entry, param).map_or(Operand::Slot(param), Operand::Register)));
        }
        let registers = self.registers;
        for (register, (&wanted, &held)) in
            Register::all().zip(entry.iter().zip(&registers)).filter(|(_, pair)| pair.0 != pair.1)
        {
            let (live, numbers) = (&self.liveness.live_in[target.index()], &self.liveness.numbers);
            if wanted != FREE && !params.contains(&wanted) {
                moves.push((self.operand(wanted), Operand::Register(register)));
            }
            if held != FREE && live.contains(numbers[held.index()]) && !entry.contains(&held) {
                self.evict(held, register);
            }
        }
        moves.retain(|(from, to)| from != to);
        if !moves.is_empty() {
            self.steps.push(Step::Moves(moves));
        }
        self.steps.push(Step::Node(NodePlan { var: jump, args: Default::default(), result: None, registers: None }));
    }

    /// What the registers hold where paths meet, going by the first. What only that path has reloaded is left out, or all the
    /// others would have to reload it too.
    fn merge_entry(&self, args: &[Var], target: BlockId) -> Registers {
        let (graph, mut entry) = (self.graph, self.live_registers(target));
        if let Op::Branch(_, yes, no) = graph[graph.terminator(graph[target].dominator)].op {
            let was_held = |var: Var| {
                [yes, no].iter().any(|side| self.blocks[side.index()].entry.is_some_and(|before| before.contains(&var)))
            };
            entry = entry.map(|var| if var == FREE || was_held(var) { var } else { FREE });
        }
        let params = &graph[target].params;
        entry = self.place_params(entry, args, params.iter().copied().zip(0..));
        for &param in params {
            let Some(&first_use) = self.liveness.life(param).uses.first().filter(|_| !entry.contains(&param)) else {
                continue;
            };
            let others =
                pool(self.file, graph[param].rep).iter().filter(|register| !params.contains(&entry[register.index()]));
            let farthest = others.map(|register| (self.next_use(entry[register.index()]), register.index())).max();
            if let Some((_, index)) = farthest.filter(|farthest| farthest.0 > first_use + NEAR) {
                entry[index] = param;
            }
        }
        entry
    }

    /// Gives free registers to parameters, each with its index. One keeps its argument's where it can.
    fn place_params(
        &self,
        mut entry: Registers,
        args: &[Var],
        params: impl Iterator<Item = (Var, usize)> + Clone,
    ) -> Registers {
        let wanted = params.filter(|&(param, _)| !self.liveness.life(param).uses.is_empty());
        for (param, index) in wanted.clone() {
            let fed = self.liveness.life(param).feeds.and_then(|next| self.param_registers[next.index()]);
            let current = register_of(&self.registers, args[index]);
            if let Some(register) = current.into_iter().chain(fed).find(|&register| entry[register.index()] == FREE) {
                entry[register.index()] = param;
            }
        }
        for (param, _) in wanted {
            if !entry.contains(&param) {
                self.place_anywhere(&mut entry, param);
            }
        }
        entry
    }

    /// What the registers hold at a loop's header: its parameters and then its invariants, by their first use. A loop that
    /// calls gets no invariants, since each call would evict them.
    fn loop_entry(&self, args: &[Var], header: BlockId, has_calls: bool) -> Registers {
        let ((first, last), params) = (self.liveness.ranges[header.index()], &self.graph[header].params);
        let first_use =
            |var: Var| self.liveness.life(var).uses.iter().copied().find(|position| (first..=last).contains(position));
        let invariants =
            self.liveness.live_in[header.index()].iter().map(|number| self.liveness.lives[number as usize].var);
        let candidates = params.iter().copied().chain(invariants.filter(|_| !has_calls));
        let mut chosen: Vec<(bool, u32, Var)> =
            candidates.filter_map(|var| Some((!params.contains(&var), first_use(var)?, var))).collect();
        chosen.sort_unstable();
        for rep in [Rep::Word, Rep::Float] {
            let mut room = pool(self.file, rep).len() - LOOP_RESERVE;
            chosen.retain(|&(.., var)| {
                self.graph[var].rep != rep || room.checked_sub(1).inspect(|&less| room = less).is_some()
            });
        }
        let is_chosen = |var: Var| chosen.iter().any(|entry| entry.2 == var);
        let kept = self.registers.map(|var| if is_chosen(var) { var } else { FREE });
        let mut entry =
            self.place_params(kept, args, params.iter().copied().zip(0..).filter(|&(param, _)| is_chosen(param)));
        for &(.., var) in &chosen {
            if !entry.contains(&var) {
                self.place_anywhere(&mut entry, var);
            }
        }
        entry
    }

    fn place_anywhere(&self, registers: &mut Registers, var: Var) {
        let free = |register: &&Register| registers[register.index()] == FREE;
        if let Some(&register) = pool(self.file, self.graph[var].rep).iter().find(free) {
            registers[register.index()] = var;
        }
    }
}
