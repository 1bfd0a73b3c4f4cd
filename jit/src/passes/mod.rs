//! Passes over a finished graph. The builder has done the optimising that needs to know Lua; these need only the graph.

mod constants;
mod dead_code;
mod fuse;
mod params;
mod sink;
mod vectorise;
mod verify;

use crate::ir::Graph;

/// A pass, with its name.
type Pass = (&'static str, fn(&mut Graph));

const PASSES: [Pass; 7] = [
    ("needless polls", dead_code::remove_needless_poll),
    // Those after it read the lists of variables that it makes.
    ("needless parameters", params::remove_needless),
    ("dead code", dead_code::remove_unused),
    ("vectors", vectorise::vectorise),
    ("increments", sink::increments),
    ("loads in tests", fuse::loads_into_tests),
    ("constants", constants::hoist),
];

pub fn run(graph: &mut Graph) {
    check(graph, "building");
    for (name, pass) in PASSES {
        pass(graph);
        check(graph, name);
    }
}

fn check(graph: &Graph, stage: &str) {
    if perilune_vm::IS_CHECKED
        && let Err(fault) = verify::verify(graph)
    {
        panic!("the graph is malformed after {stage}: {fault}");
    }
}
