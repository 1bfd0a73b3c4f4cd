//! What passes ask of a finished graph: predecessors, uses and loops. Each is computed in one walk, and is stale once the
//! graph changes in that respect.

use smallvec::SmallVec;

use super::{BlockId, Graph, Var};

/// The blocks that lead to each block, in the graph's order.
pub struct Predecessors(Vec<SmallVec<[BlockId; 2]>>);

impl Predecessors {
    pub fn of_graph(graph: &Graph) -> Self {
        let mut lists = vec![SmallVec::new(); graph.blocks.len()];
        for &block in &graph.order {
            graph.successors(block).for_each(|target| lists[target.index()].push(block));
        }
        Self(lists)
    }

    pub fn of(&self, block: BlockId) -> &[BlockId] {
        &self.0[block.index()]
    }

    /// The block from which a loop is entered, if there is only one.
    pub fn only_entry(&self, graph: &Graph, header: BlockId) -> Option<BlockId> {
        let mut entries = self.of(header).iter().copied().filter(|&from| !graph.dominates(header, from));
        entries.next().filter(|_| entries.next().is_none())
    }

    /// What each predecessor gives the parameter of `block` at `index`.
    pub fn inputs<'a>(&'a self, graph: &'a Graph, block: BlockId, index: usize) -> impl Iterator<Item = Var> + 'a {
        self.of(block).iter().map(move |&from| graph[graph.terminator(from)].args[index])
    }
}

/// The nodes that have each variable as an operand, and whether a frame state has it.
pub struct Uses {
    /// The users of variable `n` are `users[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    users: Vec<Var>,
    is_in_snapshot: Vec<bool>,
}

impl Uses {
    pub fn of_graph(graph: &Graph) -> Self {
        let mut starts = vec![0u32; graph.nodes.len() + 1];
        graph.placed_nodes().flat_map(|user| &graph[user].args).for_each(|used| starts[used.index()] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users = vec![Var(0); total as usize];
        for user in graph.placed_nodes().rev() {
            for used in &graph[user].args {
                starts[used.index()] -= 1;
                users[starts[used.index()] as usize] = user;
            }
        }
        let mut is_in_snapshot = vec![false; graph.nodes.len()];
        graph.needed.iter().for_each(|var| is_in_snapshot[var.index()] = true);
        Self { starts, users, is_in_snapshot }
    }

    /// The users of a variable in the graph's order, once for each operand.
    pub fn of(&self, var: Var) -> &[Var] {
        &self.users[self.starts[var.index()] as usize..self.starts[var.index() + 1] as usize]
    }

    /// The one node that needs a variable, if it has it once and no frame state does.
    pub fn only(&self, var: Var) -> Option<Var> {
        if let &[user] = self.of(var) { Some(user).filter(|_| !self.is_in_snapshot[var.index()]) } else { None }
    }
}

/// The natural loops of a graph, each known by its header, and how they nest.
pub struct LoopTree {
    /// For each block, the header of the innermost loop that it is in.
    innermost: Vec<Option<BlockId>>,
    /// For each header, that of the loop around its own.
    parents: Vec<Option<BlockId>>,
}

impl LoopTree {
    pub fn of_graph(graph: &Graph, predecessors: &Predecessors) -> Self {
        let mut tree = Self { innermost: vec![None; graph.blocks.len()], parents: vec![None; graph.blocks.len()] };
        // An inner loop's header comes after the outer one's, so it is met first.
        for &header in graph.order.iter().rev() {
            let mut waiting: Vec<BlockId> =
                predecessors.of(header).iter().copied().filter(|&from| graph.dominates(header, from)).collect();
            if !waiting.is_empty() {
                tree.innermost[header.index()] = Some(header);
            }
            while let Some(block) = waiting.pop() {
                let entry = match tree.around(block).last() {
                    Some(outermost) if outermost == header => continue,
                    Some(inner) => {
                        tree.parents[inner.index()] = Some(header);
                        inner
                    }
                    None => {
                        tree.innermost[block.index()] = Some(header);
                        block
                    }
                };
                waiting.extend(predecessors.of(entry));
            }
        }
        tree
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.innermost[block.index()] == Some(block)
    }

    /// The headers of the loops that a block is in, from the innermost out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost[block.index()], |header| self.parents[header.index()])
    }
}
