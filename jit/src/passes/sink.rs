//! Delays each addition of a constant until its block needs the result. A loop's next index can then take the register of
//! the present one, and its back edge needs no move.

use smallvec::SmallVec;

use crate::ir::{Graph, Var};

pub(super) fn increments(graph: &mut Graph) {
    let mut delayed: SmallVec<[Var; 4]> = SmallVec::new();
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        let is_increment = |graph: &Graph, var: Var| graph.split_sum(var).0 != var;
        if !graph[block].nodes.iter().any(|&var| is_increment(graph, var)) {
            continue;
        }
        let mut nodes = SmallVec::with_capacity(graph[block].nodes.len());
        for &var in &graph[block].nodes {
            let node = &graph[var];
            let is_due = |increment: &mut Var| {
                node.op.is_terminator()
                    || node.args.contains(increment)
                    || graph.safepoint_variables(node).contains(increment)
            };
            delayed.retain(|increment| {
                let is_due = is_due(increment);
                nodes.extend(is_due.then_some(*increment));
                !is_due
            });
            if is_increment(graph, var) && delayed.len() < delayed.inline_size() {
                delayed.push(var);
            } else {
                nodes.push(var);
            }
        }
        graph[block].nodes = nodes;
    }
}
