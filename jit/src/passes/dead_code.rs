//! Removes what nothing needs.

use crate::ir::{Args, Graph, Op, Var};

/// A function that calls nothing cannot be part of an endless recursion, and its loops poll by themselves. One that may
/// take long keeps its poll, since a script that calls it has none between one call and the next. Native code always has.
pub(super) fn remove_needless_poll(graph: &mut Graph) {
    let mut ops = graph.order.iter().flat_map(|&block| &graph[block].nodes).map(|&var| graph[var].op);
    if !ops.any(|op| op.may_take_long() || matches!(op, Op::Call { .. } | Op::TailCall | Op::TailCallOutgoing)) {
        let Graph { blocks, nodes, .. } = graph;
        blocks[0].nodes.retain(|&mut var| nodes[var.index()].op != Op::Poll);
    }
}

pub(super) fn remove_unused(graph: &mut Graph) {
    let mut is_used = vec![false; graph.nodes.len()];
    let mut jumps: Vec<Args> = vec![Args::new(); graph.blocks.len()];
    let mut waiting: Vec<Var> = Vec::with_capacity(graph.nodes.len() / 2);
    for &var in graph.order.iter().flat_map(|&block| &graph[block].nodes) {
        match graph[var].op {
            Op::Jump(target) => {
                jumps[target.index()].push(var);
                is_used[var.index()] = true;
            }
            op if op.has_effect() => waiting.push(var),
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
            waiting.extend(jumps[node.block.index()].iter().map(|&jump| graph[jump].args[index]));
        }
    }
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        let params = std::mem::take(&mut graph[block].params);
        for &jump in &jumps[block.index()] {
            let mut params = params.iter();
            graph[jump].args.retain(|_| params.next().is_some_and(|&param| is_used[param.index()]));
        }
        graph[block].params = params.into_iter().filter(|&param| is_used[param.index()]).collect();
        graph[block].nodes.retain(|&mut var| is_used[var.index()]);
    }
}
