//! Vectorises innermost loops over lists.
//!
//! The loop itself stays as it is. Before it goes a [`Kernel`](crate::ir::Kernel), which does as many of its iterations as
//! it can, a group at a time, and stops before any group in which something unusual would happen: the end, a wrong tag, a
//! poll. So a kernel has no exits, and the loop does the rest.
//!
//! Each lane does the operations of one iteration in their order, so results are the same to the bit. Only sums of integers
//! are regrouped.

mod body;
mod prelude;

use self::body::{Body, Path};
use super::dead_code;
use crate::ir::{BlockId, Graph, GraphBuilder, LoopTree, Op, Predecessors};

/// No longer loop is looked at, since the pairs of its accesses are compared.
const MAX_NODES: usize = 128;

pub(super) fn vectorise(graph: &mut Graph) {
    let headers = || graph.order.iter().copied().filter(|&block| graph[block].loop_calls == Some(false));
    if headers().next().is_none() {
        return;
    }
    let predecessors = Predecessors::of_graph(graph);
    let loops = LoopTree::of_graph(graph, &predecessors);
    let read = |header: BlockId| {
        let &[before, _] = predecessors.of(header) else { return None };
        let path = only_path(graph, &loops, header)?;
        Body::read(graph, &path).map(|body| (before, path, body))
    };
    let found: Vec<_> = headers().filter_map(read).collect();
    if !found.is_empty() {
        let mut builder = GraphBuilder::from(std::mem::take(graph));
        for (before, path, body) in &found {
            // A kernel does the whole body at once, so it counts for the middle of that.
            builder.origin = builder[path.nodes[path.nodes.len() / 2].0].origin;
            prelude::insert(&mut builder, *before, path, body);
        }
        *graph = builder.finish();
        dead_code::remove_unused(graph);
    }
}

/// The way round a loop, if it has only one.
fn only_path(graph: &Graph, loops: &LoopTree, header: BlockId) -> Option<Path> {
    let is_inside = |block: BlockId| loops.around(block).next() == Some(header);
    let (mut block, mut nodes) = (header, Vec::new());
    while nodes.len() + graph[block].nodes.len() <= MAX_NODES {
        let last = &graph[graph.terminator(block)];
        let (next, is_negated) = match last.op {
            Op::Jump(target) if is_inside(target) => (target, false),
            Op::Branch(_, yes, no) if is_inside(yes) != is_inside(no) => {
                if is_inside(yes) {
                    (yes, false)
                } else {
                    (no, true)
                }
            }
            _ => return None,
        };
        nodes.extend(graph[block].nodes.iter().map(|&var| (var, is_negated && graph[var].op.is_terminator())));
        if next == header {
            return Some(Path { header, nodes, next: last.args.clone() });
        }
        block = Some(next).filter(|&next| graph[next].params.is_empty())?;
    }
    None
}
