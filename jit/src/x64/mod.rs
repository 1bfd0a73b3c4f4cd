//! The x86-64 back end.
//!
//! In compiled code `r15` has the context and `r14` the frame. A function is entered with its count of arguments in `ecx`,
//! and returns with its first result's tag in `eax`, or the mark of a signal, and the payload in `rdx`. It leaves `r14` at
//! its own frame, wherever the stack has moved to, and keeps no other register. The native stack holds return addresses alone.

/// Assembles with dynasm.
macro_rules! asm {
    ($code:expr $(; $($line:tt)*)?) => {{
        #[allow(unused_imports)]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        dynasm::dynasm!($code ; .arch x64 $(; $($line)*)?)
    }};
}

mod arithmetic;
mod calls;
mod conditions;
mod coroutines;
mod disassemble;
mod encode;
mod find;
mod frame;
mod lookups;
mod memory;
mod operands;
mod stops;
mod stubs;

pub use disassemble::disassemble;
use dynasmrt::{DynamicLabel, DynasmApi};
use perilune_vm::bytecode::Prototype;
use perilune_vm::compiled::Compiled;
use perilune_vm::heap::Gc;
use perilune_vm::object::Proto;
pub use stops::PendingSite;
pub use stubs::Stubs;

use self::encode::{Assembler, Rm};
use crate::helpers::Helper;
use crate::ir::{BlockId, Graph, Op, Var};
use crate::regalloc::{Allocation, FREE, Operand, Register, Registers, Step, register_of};

/// Code that has yet to be given an address.
pub struct Emitted {
    pub bytes: Vec<u8>,
    /// Where four bytes are to hold the distance to a stub, and that stub's offset.
    pub stub_calls: Vec<(usize, usize)>,
    /// Where the instructions end and the constants begin.
    pub instructions: usize,
    pub sites: Vec<PendingSite>,
    /// The bytes of stack that its frame may take.
    pub frame_bytes: usize,
}

/// Code that is emitted after all blocks.
type Deferred<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

struct Emitter<'a> {
    code: Assembler,
    graph: &'a Graph,
    allocation: &'a Allocation,
    prototype: &'a Prototype,
    proto_address: usize,
    stubs: &'a Stubs,
    compiled: &'a mut Compiled,
    labels: Vec<Option<DynamicLabel>>,
    /// The block that comes next in the code.
    following: Option<BlockId>,
    /// Returns the mark of a signal.
    leave: DynamicLabel,
    /// Hands the frame, which stands at a site, to the interpreter, and leaves.
    exit: DynamicLabel,
    deferred: Vec<Deferred<'a>>,
    stub_calls: Vec<(usize, usize)>,
    /// Where four bytes are to hold the distance to a constant.
    constants: Vec<(usize, u64)>,
    sites: Vec<PendingSite>,
    last_exit: Option<(Placed<'a>, DynamicLabel)>,
    /// By variable, its register at the site that is being recorded.
    held_in: Vec<Option<Register>>,
}

/// A node, with what the register allocator gave it.
#[derive(Clone, Copy)]
struct Placed<'a> {
    var: Var,
    args: &'a [Operand],
    result: Option<Register>,
    registers: &'a Registers,
}

/// Emits a function, or with `is_loop` a loop that is entered with its frame in place.
pub fn emit(
    graph: &Graph,
    allocation: &Allocation,
    proto: Gc<Proto>,
    is_loop: bool,
    stubs: &Stubs,
    compiled: &mut Compiled,
) -> Emitted {
    let mut code =
        Assembler::new_with_capacity(0, graph.order.len() * 64, 0, 0, graph.order.len() * 2, 0, graph.order.len() * 4);
    let (leave, exit, labels) = (code.new_dynamic_label(), code.new_dynamic_label(), vec![None; graph.blocks.len()]);
    let (deferred, sites) = (Vec::with_capacity(graph.snapshots.len()), Vec::with_capacity(graph.snapshots.len()));
    let (stub_calls, constants) = Default::default();
    let mut emitter = Emitter {
        code,
        graph,
        allocation,
        prototype: &proto.prototype,
        proto_address: proto.address(),
        stubs,
        compiled,
        labels,
        following: None,
        leave,
        exit,
        deferred,
        stub_calls,
        constants,
        sites,
        last_exit: None,
        held_in: vec![None; graph.nodes.len()],
    };
    let frame_bytes = emitter.frame_bytes();
    emitter.prologue(is_loop, frame_bytes);
    let (hot, cold): (Vec<BlockId>, Vec<BlockId>) =
        graph.order.iter().partition(|&&block| !graph[block].is_cold || block == graph.order[0]);
    let blocks: Vec<BlockId> =
        hot.into_iter().chain(cold).filter(|&block| emitter.destination(block) == block).collect();
    for (index, &block) in blocks.iter().enumerate() {
        emitter.following = blocks.get(index + 1).copied();
        emitter.block(block);
    }
    emitter.finish(frame_bytes as usize)
}

impl<'a> Emitter<'a> {
    /// The block that a jump to `block` may as well go to.
    fn destination(&self, block: BlockId) -> BlockId {
        let passes_on = |&block: &BlockId| {
            let is_plain = self.graph[block].params.is_empty() && self.graph[block].loop_calls.is_none();
            let [Step::Node { var, .. }] = *self.allocation.steps_of(block) else { return None };
            let Op::Jump(target) = self.graph[var].op else { return None };
            (is_plain && block != self.graph.order[0]).then_some(target)
        };
        std::iter::successors(Some(block), passes_on).last().unwrap_or(block)
    }

    fn label(&mut self, block: BlockId) -> DynamicLabel {
        let block = self.destination(block);
        *self.labels[block.index()].get_or_insert_with(|| self.code.new_dynamic_label())
    }

    /// Has `emit` run after all blocks, at the label that this gives.
    fn out_of_line(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> DynamicLabel {
        let label = self.code.new_dynamic_label();
        self.deferred.push(Box::new(move |emitter| {
            asm!(emitter.code; =>label);
            emit(emitter);
        }));
        label
    }

    /// A call or a jump, by its opcode, to a stub.
    fn far(&mut self, opcode: u8, stub: usize) {
        self.code.extend([opcode, 0, 0, 0, 0]);
        self.stub_calls.push((self.code.offset().0 - 4, stub));
    }

    fn block(&mut self, block: BlockId) {
        let (plan, label) = (&self.allocation.blocks[block.index()], self.label(block));
        if self.graph[block].loop_calls.is_some() {
            encode::align(&mut self.code);
        }
        asm!(self.code; =>label);
        for &param in &self.graph[block].params {
            plan.entry
                .iter()
                .filter_map(|entry| register_of(entry, param))
                .for_each(|register| self.spill(param, register));
        }
        for step in self.allocation.steps_of(block) {
            match step {
                Step::Moves(moves) => self.move_operands(moves),
                Step::Node { var, args, result, registers } => {
                    self.node(Placed {
                        var: *var,
                        args,
                        result: *result,
                        registers: registers.map_or(&[FREE; 32], |index| &self.allocation.registers[index as usize]),
                    });
                    result.iter().for_each(|&register| self.spill(*var, register));
                }
            }
        }
    }

    fn node(&mut self, node: Placed<'a>) {
        match self.graph[node.var].op {
            Op::Word(_) | Op::Float(_) | Op::Address(_) | Op::Entry { .. } | Op::Param => {
                unreachable!("these need no code")
            }
            Op::Int(op) => self.integer(op, node),
            Op::Real(op) => self.real(op, node),
            Op::Sqrt => self.float_function(encode::SQRTSD, None, node),
            Op::Round(rounding) => self.float_function(encode::ROUNDSD, Some(rounding), node),
            Op::IntToFloat => self.int_to_float(node.result(), node.args[0]),
            Op::NumberToFloat => self.number_to_float(node),
            Op::FloatToInt => self.float_to_int(node),
            Op::FloatBits | Op::BitsFloat => self.load_into(node.result(), node.args[0]),
            Op::Select(test) => self.select(test, node),
            Op::Load(access) => self.load(access, node),
            Op::Store(access) => self.store(access, node),
            Op::FindEntry => self.find_entry(node),
            Op::Find => self.find(Helper::Find, node),
            Op::FindString => self.find_string(node),
            Op::FindInherited if node.args.len() > 2 => self.find_inherited(node),
            Op::FindInherited => self.find(Helper::FindInherited, node),
            Op::Border => self.border(node),
            Op::Allocate(class) => self.allocate(class, node),
            Op::Guard(test) => {
                let exit = self.exit_label(node);
                self.fail_at_random(node, exit);
                self.jump_if(!test, node.args, exit);
            }
            Op::Poll => self.poll(node),
            Op::Helper(helper) => self.helper(helper, node.args, node),
            Op::HelperIf(test, helper) => self.helper_if(test, helper, node),
            Op::Call { callee, flags, catch } => self.call(callee, flags, catch, node),
            Op::Payload => node.result.into_iter().for_each(|result| self.copy(result, encode::RDX)),
            Op::Jump(target) => self.jump(target),
            Op::Branch(test, yes, no) => self.branch(test, yes, no, node),
            Op::Exit => self.exit(node),
            Op::Return => self.return_first(node),
            Op::TailCall => self.tail_call(node),
            Op::TailCallOutgoing => self.tail_call_outgoing(node),
            Op::Signal => asm!(self.code; jmp =>self.leave),
        }
    }

    fn finish(mut self, frame_bytes: usize) -> Emitted {
        asm!(self.code; =>self.exit);
        self.far(0xE8, self.stubs.exit);
        asm!(self.code; =>self.leave; mov eax, perilune_vm::compiled::RawResult::SIGNAL.into());
        self.epilogue();
        while !self.deferred.is_empty() {
            std::mem::take(&mut self.deferred).into_iter().for_each(|emit| emit(&mut self));
        }
        let mut bytes = self.code.finalize().expect("every label is defined");
        let instructions = bytes.len();
        bytes.resize(instructions.next_multiple_of(size_of::<f64>()), 0xCC);
        self.constants.sort_unstable_by_key(|float| float.1);
        for uses in self.constants.chunk_by(|left, right| left.1 == right.1) {
            for &(place, _) in uses {
                let distance = (bytes.len() - (place + 4)) as i32;
                bytes[place..place + 4].copy_from_slice(&distance.to_le_bytes());
            }
            bytes.extend(uses[0].1.to_le_bytes());
        }
        Emitted { bytes, stub_calls: self.stub_calls, instructions, sites: self.sites, frame_bytes }
    }

    fn put(&mut self, form: encode::Form, register: Register, rm: Rm) {
        encode::encode(&mut self.code, form, register, rm);
    }
}

impl Placed<'_> {
    /// The register of a node that is only there for its result.
    fn result(self) -> Register {
        self.result.expect("an unused pure node is removed")
    }
}
