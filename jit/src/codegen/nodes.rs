//! The code for each kind of node.

use perilune_vm::compiled::Catch;
use perilune_vm::object::Tag;
use smallvec::SmallVec;

use super::Emitter;
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Access, BlockId, Callee, IntOp, Op, Test, Width};
use crate::layout;
use crate::masm::{Comparison, EQUAL, Label, MacroAssembler, Memory, Register, Selector, Source};
use crate::regalloc::{NodePlan, held};
use crate::routines::calls::{self, Call, Catcher};
use crate::routines::native::call_helper;
use crate::routines::{Output, heap, lookups, safepoints, vectors};
use crate::target::{PAYLOAD, S0, S1, S2, TAG, TARGET};

impl<'a> Emitter<'a> {
    pub(super) fn node(&mut self, node: &'a NodePlan) {
        let (frame, function, allocation, asm) = (self.frame, self.function, self.allocation, &mut self.asm);
        let arg = |index: usize| frame.source(node.args[index]);
        let all_args = || node.args.iter().map(|&arg| frame.source(arg)).collect::<SmallVec<[Source; 8]>>();
        let result = || node.result.expect("an unused pure node is removed");
        let output = || {
            let live = held(allocation.registers_at(node)).map(|(register, _)| register).collect();
            Output { result: node.result, live }
        };
        match self.graph[node.var].op {
            Op::Word(_) | Op::Float(_) | Op::Address(_) | Op::Entry { .. } | Op::Param => {
                unreachable!("these need no code")
            }
            Op::Int(op) => asm.integer(op, result(), arg(0), arg(1)),
            Op::Real(op) => asm.real(op, result(), arg(0), arg(1)),
            Op::Sqrt => asm.square_root(result(), arg(0)),
            Op::Round(rounding) => {
                debug_assert!((TARGET.can_round)(), "rounding is a helper on this processor");
                asm.round(rounding, result(), arg(0));
            }
            Op::Widen => asm.widen(result(), arg(0)),
            Op::Narrow => asm.narrow(result(), arg(0)),
            Op::IntToFloat => asm.int_to_float(result(), arg(0)),
            Op::NumberToFloat => self.number_to_float(result(), arg(0), arg(1)),
            Op::FloatToInt => {
                let exit = self.sites.exit(asm, function, node);
                match self.graph[self.graph[node.var].args[0]].op {
                    Op::Round(_) => asm.whole_to_int(arg(0), exit),
                    _ => asm.float_to_int(arg(0), exit),
                }
                self.take_result(node, S0);
            }
            Op::Copy | Op::FloatBits | Op::BitsFloat => asm.load(result(), arg(0)),
            Op::Select(test) => {
                let comparison = self.comparison(test, node);
                self.asm.select(comparison, result(), arg(2), arg(3));
            }

            Op::Load(access) => {
                let memory = self.memory(access, node);
                self.asm.load(result(), memory);
            }
            Op::Store(access) => {
                let memory = self.memory(access, node);
                self.asm.store_any(memory, arg(1), S2);
            }
            Op::Count => {
                let memory =
                    self.memory(Access { width: Width::U32, offset: 0, scale: 0, region: Regions::RUNTIME }, node);
                self.asm.update_memory(IntOp::Add, memory, 1);
            }
            Op::FindEntry => lookups::find_entry(asm, [0, 1, 2].map(arg), result()),
            Op::Find => lookups::find(asm, [0, 1, 2].map(arg), output()),
            Op::FindString => lookups::find_string(asm, [0, 1, 2].map(arg), output()),
            Op::FindField => lookups::find_field(asm, [0, 1, 2].map(arg), output()),
            Op::FindHashed => lookups::find_hashed(asm, [0, 1, 2].map(arg), result()),
            Op::FindInherited if node.args.len() > 2 => {
                lookups::find_own_or_inherited(asm, [0, 1, 2].map(arg), output())
            }
            Op::FindInherited => lookups::find_inherited(asm, [0, 1].map(arg), output()),
            Op::Border => heap::border(asm, arg(0), output()),
            Op::Allocate(class) => heap::allocate(asm, class, output()),
            Op::Vector(kernel) => {
                vectors::run_kernel(asm, &self.graph[kernel], &all_args());
                self.take_result(node, S0);
            }

            Op::Guard(test) => self.guard(test, node),
            Op::Poll => safepoints::poll(asm, function, self.sites.record(node, Catch::Never).number),
            Op::Helper(helper) => call_helper(asm, helper, &all_args(), output()),
            Op::HelperIf(test, helper) => self.helper_if(test, helper, all_args(), output(), node),
            Op::Call { callee, flags, catch } => self.call(callee, flags, catch, node),
            Op::Payload => self.take_result(node, PAYLOAD),

            Op::Jump(target) => self.blocks.jump(asm, target),
            Op::Branch(test, yes, no) => self.branch(test, yes, no, node),
            Op::Exit => safepoints::exit(asm, function, self.sites.record(node, Catch::Never).number),
            Op::Return => function.return_first(asm, [0, 1].map(arg)),
            Op::TailCall => function.tail_call(asm, &all_args()),
            Op::TailCallOutgoing => function.tail_call_outgoing(asm, frame.outgoing(0), arg(0)),
            Op::Signal => asm.jump(function.leave),
        }
    }

    fn arg(&self, node: &NodePlan, index: usize) -> Source {
        self.frame.source(node.args[index])
    }

    /// Copies a node's result from a scratch register, if anything uses it.
    fn take_result(&mut self, node: &NodePlan, scratch: Register) {
        node.result.into_iter().for_each(|result| self.asm.load(result, scratch));
    }

    /// The memory that a node accesses. Its address may be in `S0` and `S1`.
    fn memory(&mut self, access: Access, node: &NodePlan) -> Memory {
        let base = self.arg(node, 0);
        let (base, offset) =
            self.frame.address(base, access.offset).unwrap_or_else(|| (self.asm.in_register(base, S0), access.offset));
        let index = (access.scale != 0).then(|| {
            let index = self.arg(node, node.args.len() - 1);
            (self.asm.in_register(index, S1), access.scale)
        });
        Memory { size: access.width.into(), base, index, offset }
    }

    fn comparison(&mut self, test: Test, node: &NodePlan) -> Comparison {
        let left = match test.memory {
            Some(access) => self.memory(access, node).into(),
            None => self.arg(node, 0),
        };
        Comparison(test.into(), left, self.arg(node, 1))
    }

    fn jump_if(&mut self, test: Test, node: &NodePlan, to: Label) {
        let comparison = self.comparison(test, node);
        self.asm.jump_if(comparison, to);
    }

    fn number_to_float(&mut self, result: Register, tag: Source, payload: Source) {
        let done = self.asm.label();
        let convert = self.asm.slow_path(done, move |asm| asm.int_to_float(result, payload));
        self.asm.jump_if(Comparison(EQUAL, tag, Tag::Integer.into()), convert);
        self.asm.load(result, payload);
        self.asm.bind(done);
    }

    fn guard(&mut self, test: Test, node: &'a NodePlan) {
        let (graph, exit) = (self.graph, self.sites.exit(&mut self.asm, self.function, node));
        // A guard that follows a helper's store may not fail needlessly, for the interpreter would store again.
        let follows_store = |tested: Op| matches!(tested, Op::Helper(_)) && tested.is_needed();
        if graph.fails_guards && !follows_store(graph[graph[node.var].args[0]].op) {
            safepoints::fail_at_random(&mut self.asm, exit);
        }
        self.jump_if(!test, node, exit);
    }

    fn branch(&mut self, test: Test, yes: BlockId, no: BlockId, node: &NodePlan) {
        let (test, taken, other) =
            if self.blocks.falls_through_to_yes(yes, no) { (!test, no, yes) } else { (test, yes, no) };
        let label = self.blocks.label(&mut self.asm, taken);
        self.jump_if(test, node, label);
        self.blocks.jump(&mut self.asm, other);
    }

    fn helper_if(&mut self, test: Test, helper: Helper, args: SmallVec<[Source; 8]>, output: Output, node: &NodePlan) {
        let done = self.asm.label();
        let call = self.asm.slow_path(done, move |asm| call_helper(asm, helper, &args[2..], output));
        self.jump_if(test, node, call);
        self.asm.bind(done);
    }

    fn call(&mut self, callee: Callee, flags: u8, catch: Option<u32>, node: &NodePlan) {
        let handler = (node.args.len() > 2).then(|| [self.arg(node, 2), self.arg(node, 3)]);
        let (count, target, id) = (self.arg(node, 0), self.arg(node, 1), self.sites.count());
        let kind = catch.map_or(Catch::Never, |_| if handler.is_some() { Catch::Interpreted } else { Catch::InCode });
        let site = self.sites.record(node, kind);
        let (offset, catcher) = (site.extent as i32 + layout::HEADER_SIZE, catch.map(|slot| Catcher { slot, handler }));
        let call = Call { id, site: site.number, callee, target, count, offset, flags, catcher };
        calls::call(&mut self.asm, self.function, call);
        self.take_result(node, TAG);
    }
}
