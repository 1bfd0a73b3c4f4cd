//! Has a test read memory itself where nothing else needs what it compares, as for most tags and shapes.

use crate::ir::{Access, Cond, Graph, Op, Uses, Var, Width};

pub(super) fn loads_into_tests(graph: &mut Graph) {
    let uses = Uses::of_graph(graph);
    // The loads since memory last changed.
    let mut loads: Vec<Var> = Vec::new();
    for position in 0..graph.order.len() {
        let block = graph.order[position];
        loads.clear();
        for index in 0..graph[block].nodes.len() {
            let var = graph[block].nodes[index];
            if let Some(&load) =
                graph[var].args.first().filter(|&load| uses.only(*load) == Some(var) && loads.contains(load))
                && fuse(graph, var, load)
            {
                graph[load].op = Op::Param;
            }
            match graph[var].op {
                Op::Load(_) => loads.push(var),
                Op::Guard(_) => {}
                op if op.is_needed() || matches!(op, Op::Helper(_)) => loads.clear(),
                _ => {}
            }
        }
        let Graph { blocks, nodes, .. } = graph;
        blocks[block.index()].nodes.retain(|&mut var| !matches!(nodes[var.index()].op, Op::Param));
    }
}

fn fuse(graph: &mut Graph, var: Var, load: Var) -> bool {
    let (mut op, Op::Load(access)) = (graph[var].op, graph[load].op) else { return false };
    let takes_index = matches!(op, Op::Guard(_) | Op::Branch(..));
    let Some(test) = op.test_mut().filter(|_| access.scale == 0 || takes_index) else { return false };
    if !graph.constant(graph[var].args[1]).is_some_and(|constant| is_comparable(access, test.cond, constant)) {
        return false;
    }
    test.memory = Some(access);
    let address = graph[load].args.clone();
    let node = &mut graph[var];
    (node.op, node.args[0]) = (op, address[0]);
    node.args.extend(address.get(1).copied());
    true
}

/// Whether comparing at the memory's own width gives the same answer as comparing whole words.
fn is_comparable(access: Access, cond: Cond, constant: i64) -> bool {
    let is_unsigned = matches!(cond, Cond::Equal | Cond::Below | Cond::BelowEqual | Cond::Disjoint);
    let is_signed = matches!(cond, Cond::Equal | Cond::Less | Cond::LessEqual);
    match access.width {
        Width::U8 => is_unsigned && u8::try_from(constant).is_ok(),
        Width::U32 => is_unsigned && (0..=i32::MAX.into()).contains(&constant),
        Width::I32 => is_signed && i32::try_from(constant).is_ok(),
        Width::Word => (is_signed || is_unsigned) && i32::try_from(constant).is_ok(),
        Width::Float => false,
    }
}
