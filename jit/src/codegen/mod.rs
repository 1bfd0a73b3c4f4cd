//! From a graph and its register allocation to machine code, for any target.
//!
//! This layer lays out the frame and the blocks, turns the allocator's operands into the assembler's, and records the sites.
//! A node that computes goes to the target's selector, and one that needs the runtime to a routine.

mod blocks;
mod frame;
mod nodes;
mod sites;

use perilune_vm::Context;
use perilune_vm::compiled::Origins;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;
pub use sites::PendingSite;

use self::blocks::Blocks;
use self::frame::FrameLayout;
use self::sites::Sites;
use crate::ir::{BlockId, Graph, OriginId, Var};
use crate::masm::{Assembled, MacroAssembler, Register};
use crate::regalloc::{Allocation, Operand, Step, register_of};
use crate::routines::frames::Function;
use crate::routines::{Assembly, Stretches, moves};

/// Code that has yet to be given an address, and what the vm will need to know of it.
pub struct Emitted {
    pub code: Assembled,
    /// The offset of each block, and then that of the code which is out of line.
    #[cfg_attr(not(feature = "disassembler"), allow(dead_code, reason = "only the listing asks"))]
    pub starts: Vec<(usize, Option<BlockId>)>,
    pub sites: Vec<PendingSite>,
    pub origins: Option<Origins>,
    /// The bytes of stack that its frame may take.
    pub frame_bytes: usize,
}

struct Emitter<'a> {
    asm: Assembly,
    graph: &'a Graph,
    allocation: &'a Allocation,
    function: Function,
    frame: FrameLayout<'a>,
    blocks: Blocks<'a>,
    sites: Sites<'a>,
}

/// What a node's code takes, as a guess that is seldom too low.
const BYTES_PER_NODE: usize = 16;

/// Emits a function, or with `is_loop` a loop that is entered with its frame in place.
pub fn emit(graph: &Graph, allocation: &Allocation, proto: Gc<Proto>, is_loop: bool, context: &mut Context) -> Emitted {
    let frame = FrameLayout { graph, allocation, context: std::ptr::from_mut(context).addr() };
    let mut bytes = BYTES_PER_NODE * graph.order.iter().map(|&block| graph[block].nodes.len()).sum::<usize>();
    loop {
        match emit_within(bytes, frame, proto, is_loop, context) {
            Some(emitted) => return emitted,
            None => bytes *= 4,
        }
    }
}

/// Gives `None` if the code needs jumps that reach further than so many bytes.
fn emit_within(
    bytes: usize,
    frame: FrameLayout,
    proto: Gc<Proto>,
    is_loop: bool,
    context: &mut Context,
) -> Option<Emitted> {
    let (FrameLayout { graph, allocation, .. }, mut asm) = (frame, Assembly::new(bytes));
    if let Some(first_mark) = context.objects.code.next_mark().filter(|_| !graph.origins.is_empty()) {
        asm.profile(first_mark);
        asm.set_origin(Some(OriginId(0)), true);
    }
    let function = Function::enter(&mut asm, proto.prototype.parameters.into(), proto.prototype.is_vararg);
    let frame_bytes = frame.bytes();
    if !is_loop {
        function.place_arguments(&mut asm, proto.address(), frame_bytes);
    }
    let (blocks, sites) = (Blocks::new(graph, allocation), Sites::new(frame, &mut context.objects.code));
    let mut emitter = Emitter { asm, graph, allocation, function, frame, blocks, sites };
    let mut starts = Vec::with_capacity(graph.order.len());
    while let Some(block) = emitter.blocks.start_next(&mut emitter.asm) {
        starts.push((emitter.asm.offset(), Some(block)));
        emitter.block(block);
    }
    starts.push((emitter.asm.offset(), None));
    function.finish(&mut emitter.asm);
    emitter.asm.flush();
    let origins = emitter.asm.stretches.take().map(|Stretches { first_mark, starts }| Origins {
        first_mark,
        length: emitter.asm.offset(),
        stretches: starts
            .into_iter()
            .map(|(start, origin)| (start, graph.origins[origin.0 as usize].clone()))
            .collect(),
    });
    let Some((code, resume_points)) = emitter.asm.finish() else {
        emitter.sites.abandon();
        return None;
    };
    Some(Emitted {
        code,
        starts,
        origins,
        sites: emitter.sites.finish(resume_points),
        frame_bytes: frame_bytes as usize,
    })
}

impl Emitter<'_> {
    fn block(&mut self, block: BlockId) {
        let allocation = self.allocation;
        self.asm.set_origin(self.graph[self.graph[block].nodes[0]].origin, true);
        if let Some(entry) = &allocation.blocks[block.index()].entry {
            self.graph[block].params.iter().for_each(|&param| self.spill(param, register_of(entry, param)));
        }
        for step in allocation.steps_of(block) {
            match step {
                Step::Moves(moves) => self.move_operands(moves),
                &Step::Spill(var, register) => self.move_operands(&[(Operand::Register(register), Operand::Slot(var))]),
                Step::Node(node) => {
                    self.asm.set_origin(self.graph[node.var].origin, false);
                    self.node(node);
                    self.spill(node.var, node.result);
                }
            }
        }
    }

    /// Stores a variable that has just been defined in a register, if that is where it is stored.
    fn spill(&mut self, var: Var, register: Option<Register>) {
        if let Some((slot, register)) =
            self.frame.slot(var).zip(register).filter(|_| self.allocation.is_stored_early(var))
        {
            self.asm.store(slot, register);
        }
    }

    fn move_operands(&mut self, operands: &[(Operand, Operand)]) {
        let frame = self.frame;
        match *operands {
            // Most are the reload of one operand.
            [(from, to)] => moves::move_one(&mut self.asm, frame.source(from), frame.source(to)),
            _ => moves::move_all(
                &mut self.asm,
                operands.iter().map(|&(from, to)| (frame.source(from), frame.source(to))),
            ),
        }
    }
}
