//! Removes block parameters that only ever get one value, and then lists the variables that each snapshot needs.

use crate::ir::{Graph, Predecessors, SnapshotId, Var};

pub(super) fn remove_needless(graph: &mut Graph) {
    graph.replacements = (0..graph.nodes.len() as u32).map(Var).collect();
    let predecessors = Predecessors::of_graph(graph);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for position in 0..graph.order.len() {
            let block = graph.order[position];
            for index in 0..graph[block].params.len() {
                let param = graph[block].params[index];
                if graph.resolve(param) == param
                    && let Some(only) = only_input(graph, param, predecessors.inputs(graph, block, index))
                {
                    graph.replacements[param.index()] = only;
                    has_changed = true;
                }
            }
        }
    }
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        for index in 0..graph[block].nodes.len() {
            let node = graph[block].nodes[index];
            for arg in 0..graph[node].args.len() {
                graph[node].args[arg] = graph.resolve(graph[node].args[arg]);
            }
            if let Some(safepoint) =
                graph[node].safepoint.filter(|safepoint| graph[safepoint.snapshot].needed.is_empty())
            {
                list_needed(graph, safepoint.snapshot);
            }
        }
    }
}

/// The one value, other than itself, that a parameter gets.
fn only_input(graph: &Graph, param: Var, inputs: impl Iterator<Item = Var>) -> Option<Var> {
    let mut inputs = inputs.map(|input| graph.resolve(input)).filter(|&input| input != param);
    inputs.next().filter(|&first| inputs.all(|other| other == first))
}

fn list_needed(graph: &mut Graph, snapshot: SnapshotId) {
    let mut needed = std::mem::take(&mut graph.needed);
    let (start, variables) = (needed.len(), graph[snapshot].variables.iter());
    needed.extend(variables.map(|&var| graph.resolve(var)).filter(|&var| !graph[var].op.is_immediate()));
    graph[snapshot].needed = start..needed.len();
    graph.needed = needed;
}
