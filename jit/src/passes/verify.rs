//! Checks that a graph is well formed. A checked build does so before the first pass, and after each.

use crate::ir::{BlockId, Cond, Graph, LoopTree, Op, Predecessors, Reason, Rep, Var, Width};

type Verdict = Result<(), String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

/// Gives the first rule that the graph breaks.
pub(super) fn verify(graph: &Graph) -> Verdict {
    let mut verifier =
        Verifier { graph, is_defined: vec![false; graph.nodes.len()], ranks: vec![None; graph.blocks.len()] };
    for (rank, &block) in graph.order.iter().enumerate() {
        require(verifier.ranks[block.index()].replace(rank).is_none(), || format!("{block:?} is placed twice"))?;
    }
    if let Some(block) = graph.order.iter().find(|&&block| graph[block].nodes.is_empty()) {
        return Err(format!("{block:?} is empty"));
    }
    let predecessors = Predecessors::of_graph(graph);
    for (rank, &block) in graph.order.iter().enumerate() {
        let is_reached =
            rank == 0 || predecessors.of(block).first().is_some_and(|from| verifier.ranks[from.index()] < Some(rank));
        require(is_reached, || format!("{block:?} comes before all of its predecessors"))?;
        verifier.block(block)?;
    }
    let loops = LoopTree::of_graph(graph, &predecessors);
    for &block in &graph.order {
        if loops.is_header(block)
            && let Some(only) = predecessors.only_entry(graph, block)
        {
            require(graph[block].dominator == only, || format!("the one way into {block:?} is not its dominator"))?;
        }
        let is_known = !loops.is_header(block) || graph[block].loop_calls.is_some();
        require(is_known, || format!("{block:?} heads a loop, but does not say so"))?;
        if let Op::Branch(_, yes, no) = graph[graph.terminator(block)].op {
            let is_split =
                [yes, no].iter().all(|&target| predecessors.of(target).len() == 1 && graph[target].params.is_empty());
            require(is_split, || format!("a target of the branch in {block:?} has other predecessors, or parameters"))?;
        }
    }
    Ok(())
}

struct Verifier<'a> {
    graph: &'a Graph,
    is_defined: Vec<bool>,
    /// Each block's place in the order.
    ranks: Vec<Option<usize>>,
}

impl Verifier<'_> {
    fn block(&mut self, block: BlockId) -> Verdict {
        let graph = self.graph;
        graph[block].params.iter().for_each(|&param| self.is_defined[param.index()] = true);
        let nodes = &graph[block].nodes;
        for (index, &var) in nodes.iter().enumerate() {
            let previous = index.checked_sub(1).map(|previous| graph[nodes[previous]].op);
            self.node(var, block, previous, index + 1 == nodes.len()).map_err(|fault| {
                format!("{:?}, node {index} of block {:?}: {fault}", graph[var].op, self.ranks[block.index()])
            })?;
            self.is_defined[var.index()] = true;
        }
        graph.successors(block).try_for_each(|target| self.edge(block, target))
    }

    fn edge(&self, from: BlockId, to: BlockId) -> Verdict {
        let (graph, rank) = (self.graph, |block: BlockId| self.ranks[block.index()]);
        require(rank(to).is_some(), || format!("{to:?} is a target, but is not placed"))?;
        require(graph.dominates(graph[to].dominator, from), || format!("{to:?} is reached past its dominator"))?;
        let is_back_edge = graph[to].loop_calls.is_some() && graph.dominates(to, from);
        require(rank(to) > rank(from) || is_back_edge, || {
            format!("{from:?} goes back to {to:?}, which is not its loop")
        })
    }

    fn node(&self, var: Var, block: BlockId, previous: Option<Op>, is_last: bool) -> Verdict {
        let (graph, node) = (self.graph, &self.graph[var]);
        require(node.block == block && !node.op.is_immediate(), || "it belongs elsewhere".into())?;
        require(node.op.is_terminator() == is_last, || "a block ends with its one terminator".into())?;
        let kept = node
            .safepoint
            .iter()
            .flat_map(|safepoint| &graph[safepoint.snapshot].variables)
            .map(|&var| graph.resolve(var));
        for used in node.args.iter().copied().chain(kept).filter(|&used| !graph[used].op.is_immediate()) {
            let is_available = self.is_defined[used.index()] && graph.dominates(graph[used].block, block);
            require(is_available, || format!("it uses a {:?} that does not dominate it", graph[used].op))?;
            require(graph[used].rep != Rep::Nothing, || "it uses a node that has no result".into())?;
        }
        require(node.safepoint.is_some() || !node.op.has_safepoint(), || "it has no frame state".into())?;
        if let (Op::Call { .. }, Some(safepoint)) = (node.op, node.safepoint) {
            require(safepoint.reason == Reason::Call, || "its frame state is not that of a call".into())?;
        }
        let follows_call = matches!(previous, Some(Op::Call { .. } | Op::Helper(_) | Op::Vector(_)));
        require(node.op != Op::Payload || follows_call, || "it does not follow a call".into())?;
        self.representations(var)
    }

    /// Checks that operands are in the kind of register that the node reads.
    fn representations(&self, var: Var) -> Verdict {
        let (graph, node) = (self.graph, &self.graph[var]);
        let wanted = match node.op {
            Op::Int(_) | Op::NumberToFloat => vec![Rep::Word; 2],
            Op::Real(_) => vec![Rep::Float; 2],
            Op::Sqrt | Op::Round(_) | Op::Widen | Op::Narrow | Op::FloatToInt | Op::FloatBits => vec![Rep::Float],
            Op::IntToFloat | Op::BitsFloat | Op::Load(_) => vec![Rep::Word],
            Op::Store(access) => vec![Rep::Word, if access.width == Width::Float { Rep::Float } else { Rep::Word }],
            Op::Guard(test) | Op::Branch(test, ..) | Op::Select(test) | Op::HelperIf(test, _) => {
                let is_float = matches!(test.cond, Cond::FloatEqual | Cond::FloatLess | Cond::FloatLessEqual);
                vec![if is_float { Rep::Float } else { Rep::Word }; 2]
            }
            Op::Jump(target) => {
                require(node.args.len() == graph[target].params.len(), || "its target has other parameters".into())?;
                graph[target].params.iter().map(|&param| graph[param].rep).collect()
            }
            _ => Vec::new(),
        };
        let given = node.args.iter().map(|&arg| graph[arg].rep).take(wanted.len());
        require(given.eq(wanted.iter().copied()), || format!("its operands are not {wanted:?}"))
    }
}
