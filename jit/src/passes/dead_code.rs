//! Removes what nothing needs.

use crate::ir::{Graph, Op, Predecessors, Var};

/// A function that calls nothing cannot be part of an endless recursion, and its loops poll by themselves. One that may
/// take long keeps its poll, since a script that calls it has none between one call and the next. Native code always has.
pub(super) fn remove_needless_poll(graph: &mut Graph) {
    let needs_poll = |op: Op| op.may_take_long() || matches!(op, Op::Call { .. } | Op::TailCall | Op::TailCallOutgoing);
    if !graph.placed_nodes().any(|var| needs_poll(graph[var].op)) {
        let Graph { blocks, nodes, .. } = graph;
        blocks[0].nodes.retain(|&mut var| nodes[var.index()].op != Op::Poll);
    }
}

pub(super) fn remove_unused(graph: &mut Graph) {
    let mut is_used = vec![false; graph.nodes.len()];
    let predecessors = Predecessors::of_graph(graph);
    let mut waiting: Vec<Var> = Vec::with_capacity(graph.nodes.len() / 2);
    for var in graph.placed_nodes() {
        match graph[var].op {
            // Its operands are needed only as far as the target's parameters are.
            Op::Jump(_) => is_used[var.index()] = true,
            op if op.is_needed() => waiting.push(var),
            _ => {}
        }
    }
    let mut is_kept = vec![false; graph.snapshots.len()];
    while let Some(var) = waiting.pop() {
        if std::mem::replace(&mut is_used[var.index()], true) {
            continue;
        }
        let node = &graph[var];
        waiting.extend(&node.args);
        if node.safepoint.is_some_and(|safepoint| !std::mem::replace(&mut is_kept[safepoint.snapshot.0 as usize], true))
        {
            waiting.extend(graph.safepoint_variables(node).iter().filter(|&&var| !is_used[var.index()]));
        }
        if matches!(node.op, Op::Param)
            && let Some(index) = graph[node.block].params.iter().position(|&param| param == var)
        {
            waiting.extend(predecessors.inputs(graph, node.block, index));
        }
    }
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        let params = std::mem::take(&mut graph[block].params);
        for &from in predecessors.of(block).iter().filter(|_| !params.is_empty()) {
            let (jump, mut params) = (graph.terminator(from), params.iter());
            graph[jump].args.retain(|_| params.next().is_some_and(|&param| is_used[param.index()]));
        }
        graph[block].params = params.into_iter().filter(|&param| is_used[param.index()]).collect();
        graph[block].nodes.retain(|&mut var| is_used[var.index()]);
    }
}
