//! Removes what nothing needs.

use crate::ir::{Args, Graph, Op, Var};

/// A function that calls nothing cannot be part of an endless recursion, and its loops poll by themselves. One that may
/// take long keeps its poll, since a script that calls it has none between one call and the next. Native code always has.
pub(super) fn remove_needless_poll(graph: &mut Graph) {
    let mut ops = graph.order.iter().flat_map(|&block| &graph[block].nodes).map(|&var| graph[var].op);
    if !ops.any(|op| op.may_take_long() || matches!(op, Op::Call { .. } | Op::TailCall | Op::TailCallOutgoing)) {
        let Graph { blocks, nodes, .. } = graph;
        blocks[0].nodes.retain(|&mut var| nodes[var as usize].op != Op::Poll);
    }
}

pub(super) fn remove_unused(graph: &mut Graph) {
    let mut is_used = vec![false; graph.nodes.len()];
    let mut jumps: Vec<Args> = vec![Args::new(); graph.blocks.len()];
    let mut waiting: Vec<Var> = Vec::with_capacity(graph.nodes.len() / 2);
    for &var in graph.order.iter().flat_map(|&block| &graph[block].nodes) {
        match graph[var].op {
            Op::Jump(target) => {
                jumps[target.0 as usize].push(var);
                is_used[var as usize] = true;
            }
            op if op.has_effect() => waiting.push(var),
            _ => {}
        }
    }
    let mut is_kept = vec![false; graph.snapshots.len()];
    while let Some(var) = waiting.pop() {
        if std::mem::replace(&mut is_used[var as usize], true) {
            continue;
        }
        let node = &graph[var];
        waiting.extend(&node.args);
        if node.stop.is_some_and(|stop| !std::mem::replace(&mut is_kept[stop.snapshot.0 as usize], true)) {
            waiting.extend(graph.stop_variables(node).iter().filter(|&&var| !is_used[var as usize]));
        }
        if matches!(node.op, Op::Param)
            && let Some(index) = graph[node.block].params.iter().position(|&param| param == var)
        {
            waiting.extend(jumps[node.block.0 as usize].iter().map(|&jump| graph[jump].args[index]));
        }
    }
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        let params = std::mem::take(&mut graph[block].params);
        for &jump in &jumps[block.0 as usize] {
            let mut params = params.iter();
            graph[jump].args.retain(|_| params.next().is_some_and(|&param| is_used[param as usize]));
        }
        graph[block].params = params.into_iter().filter(|&param| is_used[param as usize]).collect();
        graph[block].nodes.retain(|&mut var| is_used[var as usize]);
    }
}
