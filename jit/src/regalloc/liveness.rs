//! Where each variable is live, and where it is next wanted in a register.

use smallvec::SmallVec;

use crate::ir::{BlockId, Graph, Op, Rep, Var};

/// A set of variables, by their numbers in [`Liveness`].
#[derive(Clone, Default)]
pub(super) struct Set(Vec<u64>);

impl Set {
    /// Empties it, for numbers below `size`.
    fn reset(&mut self, size: usize) {
        self.0.clear();
        self.0.resize(size.div_ceil(64), 0);
    }

    pub fn contains(&self, number: u32) -> bool {
        self.0[number as usize / 64] >> (number % 64) & 1 != 0
    }

    /// Says whether it is new.
    fn insert(&mut self, number: u32) -> bool {
        let (word, bit) = (&mut self.0[number as usize / 64], 1 << (number % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    fn remove(&mut self, number: u32) {
        self.0[number as usize / 64] &= !(1 << (number % 64));
    }

    /// Says whether any is new.
    fn add_all(&mut self, other: &Self) -> bool {
        self.0.iter_mut().zip(&other.0).fold(0, |new, (word, more)| new | more & !std::mem::replace(word, *word | more))
            != 0
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0..).step_by(64).zip(&self.0).flat_map(|(start, &word)| {
            let bits = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)))
                .take_while(|&word| word != 0);
            bits.map(move |word| start + word.trailing_zeros())
        })
    }
}

/// What is known of one variable. A **position** counts nodes in the order of the blocks.
pub(super) struct Life {
    pub var: Var,
    /// The first and the last position at which it is live.
    pub start: u32,
    pub end: u32,
    /// The positions at which it is an operand, in order.
    pub uses: SmallVec<[u32; 4]>,
    /// A parameter that it is passed to.
    pub feeds: Option<Var>,
}

pub(super) struct Liveness {
    /// For each variable that is not an immediate, its index in `lives`.
    pub numbers: Vec<u32>,
    pub lives: Vec<Life>,
    /// By block: what is live at its start, its parameters apart.
    pub live_in: Vec<Set>,
    /// By block: its first position, and for a loop's header the last position of the loop.
    pub ranges: Vec<(u32, u32)>,
}

const NO_NUMBER: u32 = u32::MAX;

impl Liveness {
    pub fn new(graph: &Graph) -> Self {
        let blocks = graph.blocks.len();
        let mut this = Self {
            numbers: vec![NO_NUMBER; graph.nodes.len()],
            lives: Vec::with_capacity(graph.nodes.len() / 2),
            live_in: vec![Set::default(); blocks],
            ranges: vec![(0, 0); blocks],
        };
        this.number(graph);
        this.solve(graph);
        this.extend_lives(graph);
        this
    }

    /// Makes each life reach the end of the last block that it is live after.
    fn extend_lives(&mut self, graph: &Graph) {
        let (mut live, mut later) = (Set::default(), Set::default());
        later.reset(self.lives.len());
        for &block in graph.order.iter().rev() {
            let last = self.last_position(graph, block);
            self.find_live_out(graph, block, &mut live);
            live.0.iter_mut().zip(&later.0).for_each(|(word, done)| *word &= !done);
            live.iter().for_each(|number| self.lives[number as usize].end = self.lives[number as usize].end.max(last));
            later.add_all(&live);
        }
    }

    fn last_position(&self, graph: &Graph, block: BlockId) -> u32 {
        self.ranges[block.index()].0 + graph[block].nodes.len() as u32
    }

    fn life_mut(&mut self, var: Var) -> Option<&mut Life> {
        self.lives.get_mut(self.numbers[var.index()] as usize)
    }

    pub fn life(&self, var: Var) -> &Life {
        &self.lives[self.numbers[var.index()] as usize]
    }

    fn number(&mut self, graph: &Graph) {
        let mut position = 0;
        for &block in &graph.order {
            self.ranges[block.index()].0 = position;
            let params = graph[block].params.iter().map(|&param| (param, position));
            for (var, start) in params.chain(graph[block].nodes.iter().copied().zip(position + 1..)) {
                if graph[var].rep != Rep::Nothing {
                    self.numbers[var.index()] = self.lives.len() as u32;
                    self.lives.push(Life { var, start, end: start, uses: SmallVec::new(), feeds: None });
                }
            }
            position += graph[block].nodes.len() as u32 + 1;
        }
        for &block in &graph.order {
            for (&var, position) in graph[block].nodes.iter().zip(self.ranges[block.index()].0 + 1..) {
                let node = &graph[var];
                for &arg in &node.args {
                    self.life_mut(arg).into_iter().for_each(|life| life.uses.push(position));
                }
                let Op::Jump(target) = node.op else { continue };
                self.ranges[target.index()].1 = position;
                for (&arg, &param) in node.args.iter().zip(&graph[target].params) {
                    self.life_mut(arg).into_iter().for_each(|life| life.feeds = Some(param));
                    // The jump writes the parameter.
                    self.life_mut(param)
                        .into_iter()
                        .for_each(|life| (life.start, life.end) = (life.start.min(position), life.end.max(position)));
                }
            }
        }
    }

    fn find_live_out(&self, graph: &Graph, block: BlockId, live: &mut Set) {
        live.reset(self.lives.len());
        for next in graph.successors(block) {
            live.add_all(&self.live_in[next.index()]);
        }
    }

    fn solve(&mut self, graph: &Graph) {
        // Every variable is defined before its uses, so a block's own numbers are one range.
        let mut own = Vec::with_capacity(graph.order.len());
        let mut next_number = 0;
        for &block in &graph.order {
            let defined = graph[block]
                .params
                .iter()
                .chain(&graph[block].nodes)
                .filter(|&&var| graph[var].rep != Rep::Nothing)
                .count() as u32;
            let mut live = Set::default();
            live.reset(self.lives.len());
            for ((var, kept), position) in graph.backwards(block).zip((0..=self.last_position(graph, block)).rev()) {
                for used in [&graph[var].args, kept] {
                    for number in used.iter().map(|&var| self.numbers[var.index()]) {
                        let Some(life) = self.lives.get_mut(number as usize) else { continue };
                        life.end = life.end.max(position);
                        if number < next_number {
                            live.insert(number);
                        }
                    }
                }
            }
            self.live_in[block.index()] = live;
            own.push(next_number..next_number + defined);
            next_number += defined;
        }
        let has_loops = graph.order.iter().any(|&block| graph[block].loop_calls.is_some());
        let (mut has_changed, mut live) = (true, Set::default());
        while std::mem::take(&mut has_changed) {
            for (&block, own) in graph.order.iter().zip(&own).rev() {
                self.find_live_out(graph, block, &mut live);
                own.clone().for_each(|number| live.remove(number));
                has_changed |= self.live_in[block.index()].add_all(&live) && has_loops;
            }
        }
    }
}

/// For each node of one block, the variables that are dead after it: its own among them, if nothing uses that.
#[derive(Default)]
pub(super) struct Deaths {
    live: Set,
    /// From the last node to the first, and where each node's begin and end.
    variables: Vec<Var>,
    bounds: Vec<usize>,
}

impl Deaths {
    pub fn find(&mut self, graph: &Graph, liveness: &Liveness, block: BlockId) {
        liveness.find_live_out(graph, block, &mut self.live);
        self.variables.clear();
        self.bounds.clear();
        self.bounds.push(0);
        for (var, kept) in graph.backwards(block) {
            for group in [&[var][..], &graph[var].args, kept] {
                for &other in group {
                    let number = liveness.numbers[other.index()];
                    if number != NO_NUMBER && self.live.insert(number) {
                        self.variables.push(other);
                    }
                }
            }
            self.bounds.push(self.variables.len());
        }
    }

    pub fn by_node(&self) -> impl Iterator<Item = &[Var]> {
        self.bounds.windows(2).rev().map(|bounds| &self.variables[bounds[0]..bounds[1]])
    }
}
