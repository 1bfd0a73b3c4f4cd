//! Where each variable is live, and where it is next wanted in a register.

use smallvec::SmallVec;

use crate::ir::{BlockId, Graph, Op, Rep, Var};

/// A set of variables, by their numbers in [`Liveness`].
#[derive(Clone, Default, PartialEq)]
pub(super) struct Set(SmallVec<[u64; 8]>);

impl Set {
    fn new(size: usize) -> Self {
        Self(smallvec::smallvec![0; size.div_ceil(64)])
    }

    pub fn contains(&self, number: u32) -> bool {
        self.0[number as usize / 64] >> (number % 64) & 1 != 0
    }

    /// Says whether it was absent.
    pub fn insert(&mut self, number: u32) -> bool {
        let (word, bit) = (&mut self.0[number as usize / 64], 1 << (number % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    pub fn remove(&mut self, number: u32) {
        self.0[number as usize / 64] &= !(1 << (number % 64));
    }

    fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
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

pub(super) const NO_NUMBER: u32 = u32::MAX;

impl Liveness {
    pub fn new(graph: &Graph) -> Self {
        let blocks = graph.blocks.len();
        let mut this = Self {
            numbers: vec![NO_NUMBER; graph.nodes.len()],
            lives: Vec::new(),
            live_in: vec![Set::default(); blocks],
            ranges: vec![(0, 0); blocks],
        };
        this.number(graph);
        this.solve(graph);
        for &block in &graph.order {
            let (first, last) = (this.ranges[block.0 as usize].0, this.last_position(graph, block));
            for (set, position) in
                [(this.live_in[block.0 as usize].clone(), first), (this.live_out(graph, block), last)]
            {
                set.iter()
                    .for_each(|number| this.lives[number as usize].end = this.lives[number as usize].end.max(position));
            }
        }
        this
    }

    fn last_position(&self, graph: &Graph, block: BlockId) -> u32 {
        self.ranges[block.0 as usize].0 + graph[block].nodes.len() as u32
    }

    fn life_mut(&mut self, var: Var) -> Option<&mut Life> {
        self.lives.get_mut(self.numbers[var as usize] as usize)
    }

    pub fn life(&self, var: Var) -> &Life {
        &self.lives[self.numbers[var as usize] as usize]
    }

    fn number(&mut self, graph: &Graph) {
        let mut position = 0;
        for &block in &graph.order {
            self.ranges[block.0 as usize].0 = position;
            let params = graph[block].params.iter().map(|&param| (param, position));
            for (var, start) in params.chain(graph[block].nodes.iter().copied().zip(position + 1..)) {
                if graph[var].rep != Rep::Nothing {
                    self.numbers[var as usize] = self.lives.len() as u32;
                    self.lives.push(Life { var, start, end: start, uses: SmallVec::new(), feeds: None });
                }
            }
            position += graph[block].nodes.len() as u32 + 1;
        }
        for &block in &graph.order {
            for (&var, position) in graph[block].nodes.iter().zip(self.ranges[block.0 as usize].0 + 1..) {
                let node = &graph[var];
                for &arg in &node.args {
                    if let Some(life) = self.life_mut(arg) {
                        life.uses.push(position);
                        life.end = life.end.max(position);
                    }
                }
                for kept in graph.stop_variables(node) {
                    self.life_mut(kept).into_iter().for_each(|life| life.end = life.end.max(position));
                }
                let Op::Jump(target) = node.op else { continue };
                self.ranges[target.0 as usize].1 = position;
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

    pub fn live_out(&self, graph: &Graph, block: BlockId) -> Set {
        let mut live = Set::new(self.lives.len());
        graph.successors(block).for_each(|next| live.add_all(&self.live_in[next.0 as usize]));
        live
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
            let mut live = Set::new(self.lives.len());
            for node in graph[block].nodes.iter().map(|&var| &graph[var]) {
                let used =
                    node.args.iter().copied().chain(graph.stop_variables(node)).map(|var| self.numbers[var as usize]);
                for number in used.filter(|&number| number < next_number) {
                    live.insert(number);
                }
            }
            self.live_in[block.0 as usize] = live;
            own.push(next_number..next_number + defined);
            next_number += defined;
        }
        let has_loops = graph.order.iter().any(|&block| graph[block].loop_calls.is_some());
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (&block, own) in graph.order.iter().zip(&own).rev() {
                let mut live = self.live_out(graph, block);
                own.clone().for_each(|number| live.remove(number));
                live.add_all(&self.live_in[block.0 as usize]);
                has_changed |= has_loops && live != self.live_in[block.0 as usize];
                self.live_in[block.0 as usize] = live;
            }
        }
    }
}
