//! Loads before a loop the constants that would each cost it an instruction. That is for a target whose instructions hold few
//! constants, and which has registers to spare. One that is evicted all the same is reloaded, which costs no more than before.

use indexmap::IndexMap;

use crate::ir::{BlockId, Graph, GraphBuilder, LoopTree, Op, Predecessors, Rep, Var};
use crate::masm::ConstantTest;
use crate::target::TARGET;

/// The part of the registers of each kind that a loop's constants may take.
const SHARE: usize = 3;

/// For each constant, the nodes that use it, and as which operand.
type Users = IndexMap<Var, Vec<(Var, usize)>, foldhash::fast::RandomState>;

pub(super) fn hoist(graph: &mut Graph) {
    let Some(needs_register) = TARGET.needs_register else { return };
    if graph.order.iter().all(|&block| graph[block].loop_calls.is_none()) {
        return;
    }
    let predecessors = Predecessors::of_graph(graph);
    let loops = LoopTree::of_graph(graph, &predecessors);
    let mut bodies = IndexMap::<BlockId, Vec<BlockId>, foldhash::fast::RandomState>::default();
    for &block in graph.order.iter().filter(|&&block| !graph[block].is_cold) {
        loops.around(block).take(1).for_each(|header| bodies.entry(header).or_default().push(block));
    }
    let mut builder = GraphBuilder::from(std::mem::take(graph));
    for (&header, body) in &bodies {
        let is_innermost = !bodies.keys().any(|&other| loops.around(other).nth(1) == Some(header));
        if is_innermost
            && let Some(before) = predecessors.only_entry(&builder, header)
            && let Some(users) = users_in(&builder, body, needs_register)
        {
            load_at_end(&mut builder, before, users);
        }
    }
    *graph = builder.finish();
}

/// Gives `None` if the loop calls, since it would then have to save the constants too.
fn users_in(graph: &Graph, body: &[BlockId], needs_register: ConstantTest) -> Option<Users> {
    let mut users = Users::default();
    for &var in body.iter().flat_map(|&block| &graph[block].nodes) {
        let node = &graph[var];
        if matches!(node.op, Op::Call { .. } | Op::Helper(_) | Op::Vector(_)) {
            return None;
        }
        for (index, &arg) in node.args.iter().enumerate() {
            if let Op::Word(bits) | Op::Float(bits) = graph[arg].op
                && needs_register(node.op, index, bits)
            {
                users.entry(arg).or_default().push((var, index));
            }
        }
    }
    Some(users)
}

fn load_at_end(builder: &mut GraphBuilder, block: BlockId, mut users: Users) {
    users.sort_by(|_, first, _, second| second.len().cmp(&first.len()));
    let jump = builder[block].nodes.pop().expect("a block has a terminator");
    builder.origin = builder[jump].origin;
    for (rep, registers) in [(Rep::Word, TARGET.registers.words), (Rep::Float, TARGET.registers.floats)] {
        let chosen: Vec<_> =
            users.iter().filter(|&(&constant, _)| builder[constant].rep == rep).take(registers.len() / SHARE).collect();
        for (&constant, uses) in chosen {
            let loaded = builder.at_end(block, false).append(Op::Copy, &[constant], rep);
            uses.iter().for_each(|&(user, index)| builder[user].args[index] = loaded);
        }
    }
    builder[block].nodes.push(jump);
}
