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
        let weight = |target: BlockId| {
            // A block that only carries an edge is out of line however often it runs.
            let target = match graph[graph.terminator(target)].op {
                Op::Jump(next) if graph[target].nodes.len() == 1 && !graph[next].is_cold => next,
                _ => target,
            };
            match loop_ends.last() {
                _ if graph[target].is_cold => COLD,
                Some(&end) if start(target) > end => 1.0 / ITERATIONS,
                _ => 1.0,
            }
        };
        let total: f32 = graph.successors(block).map(weight).sum();
        for target in graph.successors(block).filter(|&target| start(target) > first) {
            frequencies[target.index()] += frequency * weight(target) / total;
        }
    }
    frequencies
}
