//! Machine code as text: a line for each instruction, under the heading of its block.

use foldhash::HashMap;

use crate::codegen::Emitted;
use crate::ir::{BlockId, Graph, LoopTree, Predecessors};
use crate::target::TARGET;

pub fn listing(graph: &Graph, emitted: &Emitted) -> String {
    let loops = LoopTree::of_graph(graph, &Predecessors::of_graph(graph));
    let numbers: HashMap<BlockId, usize> = graph.order.iter().copied().zip(0..).collect();
    let heading = |block: BlockId| {
        let within = loops.around(block).next().map(|header| format!(", in the loop of b{}", numbers[&header]));
        let warmth = if graph[block].is_cold { ", cold" } else { "" };
        format!("b{}{}{warmth}:\n", numbers[&block], within.unwrap_or_default())
    };
    let (code, mut starts) = (&emitted.code.bytes[..emitted.code.instructions], emitted.starts.iter().peekable());
    let (mut text, mut offset) = (String::new(), 0);
    while let Some((instruction, length)) = (TARGET.disassemble)(&code[offset..]) {
        while let Some(&(_, block)) = starts.next_if(|start| start.0 <= offset) {
            text += &block.map_or_else(|| "out of line:\n".into(), heading);
        }
        text += &format!("{offset:6x}  {instruction}\n");
        offset += length;
    }
    text
}
