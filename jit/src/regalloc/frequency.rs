//! A guess at how often each block runs, for each run of the code.

use super::liveness::Liveness;
use crate::ir::{BlockId, Graph, Op};

/// The iterations of a loop.
const ITERATIONS: f32 = 8.0;
/// The share of a branch that a cold path has.
const COLD: f32 = 0.01;

/// The frequencies, by block.
pub(super) fn estimate(graph: &Graph, liveness: &Liveness) -> Vec<f32> {
    let mut frequencies = vec![0.0; graph.blocks.len()];
    frequencies[graph.order[0].index()] = 1.0;
    // The last positions of the loops around a block.
    let mut loop_ends: Vec<u32> = Vec::new();
    for &block in &graph.order {
        let (first, last) = liveness.ranges[block.index()];
        loop_ends.retain(|&end| end >= first);
        if graph[block].loop_calls.is_some() {
            frequencies[block.index()] *= ITERATIONS;
            loop_ends.push(last);
        }
        let frequency = frequencies[block.index()];
        let start = |block: BlockId| liveness.ranges[block.index()].0;
        let weight = |target: BlockId| match loop_ends.last() {
            _ if graph[target].is_cold => COLD,
            Some(&end) if start(destination(graph, target)) > end => 1.0 / ITERATIONS,
            _ => graph[target].share.map_or(1.0, |share| 2.0 * share.max(COLD)),
        };
        let total: f32 = graph.successors(block).map(weight).sum();
        for target in graph.successors(block).filter(|&target| start(target) > first) {
            frequencies[target.index()] += frequency * weight(target) / total;
        }
    }
    frequencies
}

/// Where a block leads if it only carries an edge, and otherwise itself.
fn destination(graph: &Graph, block: BlockId) -> BlockId {
    match graph[graph.terminator(block)].op {
        Op::Jump(next) if graph[block].nodes.len() == 1 => next,
        _ => block,
    }
}
