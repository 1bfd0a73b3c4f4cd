//! Calls: of helpers, which keep the registers, and of functions, which keep none.

use dynasmrt::DynasmApi;
use perilune_vm::compiled::{Catch, RawResult};
use perilune_vm::object::Tag;
use perilune_vm::runtime::{Frame, Signal};

use super::encode::{self, Alu, FRAME, RAX, RBX, RCX, RDI, RDX, RSI, Rm, XMM0, XMM15, memory};
use super::operands::Source;
use super::{Emitter, Placed};
use crate::helpers::Helper;
use crate::ir::{Callee, Rep, Test};
use crate::layout;
use crate::regalloc::{FREE, Operand, Register};

pub(super) const CALL: u8 = 0xE8;
const JUMP: u8 = 0xE9;
const RSP: Register = 4;
const WORD_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, 8, 9];
const PRESERVED: [Register; 4] = [3, 5, 12, 13];

impl<'a> Emitter<'a> {
    pub(super) fn helper(&mut self, helper: Helper, args: &[Operand], node: Placed) {
        self.helper_with(helper, args.iter().map(|&arg| self.source(arg)).collect(), node);
    }

    /// Calls a helper, saving around it the live registers that it may change. A second result is left in `rdx`.
    pub(super) fn helper_with(&mut self, helper: Helper, args: Vec<Source>, node: Placed) {
        let saved =
            (0..32).filter(|register| node.registers[usize::from(*register)] != FREE && !PRESERVED.contains(register));
        let saved: Vec<(Register, Rm)> =
            saved.zip((0..).step_by(8)).map(|(register, offset)| (register, memory(RSP, offset))).collect();
        let room = (saved.len() * 8).next_multiple_of(16) as i32;
        if room > 0 {
            encode::alu_constant(&mut self.code, Alu::Sub, true, Rm::Register(RSP), room);
        }
        saved.iter().for_each(|&(register, place)| self.store_source(place, Source::Register(register), RAX));
        // A helper takes floats only if that is all that it takes.
        let registers = if helper.rep() == Rep::Float { &[XMM0, XMM0 + 1][..] } else { &WORD_ARGUMENTS };
        self.move_all(args.into_iter().zip(registers.iter().map(|&register| Source::Register(register))).collect());
        encode::load_constant(&mut self.code, RAX, helper.address() as i64);
        if helper == Helper::Gather {
            asm!(self.code; sub r14, [r15 + layout::STACK_BASE]; call rax; add r14, [r15 + layout::STACK_BASE]);
        } else {
            asm!(self.code; call rax);
        }
        let returned = if helper.rep() == Rep::Float { XMM15 } else { RAX };
        if helper.rep() == Rep::Float {
            self.copy(XMM15, XMM0);
        }
        for (register, place) in saved {
            self.put(if register >= XMM0 { encode::LOAD_FLOAT } else { encode::LOAD }, register, place);
        }
        if room > 0 {
            encode::alu_constant(&mut self.code, Alu::Add, true, Rm::Register(RSP), room);
        }
        node.result.into_iter().for_each(|result| self.copy(result, returned));
    }

    pub(super) fn helper_if(&mut self, test: Test, helper: Helper, node: Placed<'a>) {
        let done = self.code.new_dynamic_label();
        let call = self.out_of_line(move |emitter| {
            emitter.helper(helper, &node.args[2..], node);
            asm!(emitter.code; jmp =>done);
        });
        self.jump_if(test, &node.args[..2], call);
        asm!(self.code; =>done);
    }

    pub(super) fn call(&mut self, callee: Callee, flags: u8, catch: Option<u32>, node: Placed<'a>) {
        let has_handler = node.args.len() > 2;
        let site = self
            .site(node, catch.map_or(Catch::Never, |_| if has_handler { Catch::Interpreted } else { Catch::InCode }));
        let offset = self.outgoing(self.snapshot(node).extent);
        self.store_point(site);
        self.write_header(callee, flags, offset);
        self.load_into(RCX, node.args[0]);
        if !matches!(callee, Callee::Value | Callee::Wrapped) {
            self.load_into(RAX, node.args[1]);
        }
        let (count, returned, checked) =
            (self.small_constant(node.args[0]), self.code.new_dynamic_label(), self.code.new_dynamic_label());
        let resume_point = move |emitter: &mut Self| {
            emitter.sites[site].resume = Some(emitter.code.offset().0);
            asm!(emitter.code; sub rsp, 8);
        };
        if callee == Callee::Yield {
            let refused = self.out_of_line(move |emitter| {
                emitter.enter(Callee::Native, offset, count);
                asm!(emitter.code; jmp =>returned);
            });
            self.yield_values(offset, count, refused);
            resume_point(self);
        } else {
            self.enter(callee, offset, count);
            self.out_of_line(move |emitter| {
                resume_point(emitter);
                asm!(emitter.code; jmp =>returned);
            });
        }
        let signalled = match catch {
            Some(catcher) => self.out_of_line(move |emitter| {
                emitter.catch(catcher, &node.args[2..]);
                asm!(emitter.code; jmp =>checked);
            }),
            None => self.leave,
        };
        asm!(self.code; =>returned; cmp al, RawResult::SIGNAL as i8; je =>signalled; =>checked);
        node.result.into_iter().for_each(|result| self.copy(result, RAX));
    }

    /// Runs the callee whose frame is at `offset`.
    fn enter(&mut self, callee: Callee, offset: i32, count: Option<i32>) {
        if callee == Callee::Perform {
            self.put(encode::LEA, RDX, memory(FRAME, offset));
            return self.far(CALL, self.stubs.perform);
        }
        encode::alu_constant(&mut self.code, Alu::Add, true, Rm::Register(FRAME), offset);
        match callee {
            Callee::Closure => asm!(self.code; call QWORD [BYTE rax + layout::PROTO_ENTRY as i8]),
            Callee::Native => self.far(CALL, self.stubs.call_native),
            Callee::Resume => self.resume(count),
            Callee::Wrapped => self.call_wrapped(count),
            _ => self.far(CALL, self.stubs.call_value),
        }
        encode::alu_constant(&mut self.code, Alu::Sub, true, Rm::Register(FRAME), offset);
    }

    fn write_header(&mut self, callee: Callee, flags: u8, offset: i32) {
        let tag = match callee {
            Callee::Perform => return,
            Callee::Closure => Tag::Closure,
            Callee::Native | Callee::Resume | Callee::Yield => Tag::Builtin,
            Callee::Value | Callee::Wrapped => {
                let (flags_at, back_at) = (offset + layout::FRAME_FLAGS, offset + layout::FRAME_BACK);
                return asm!(self.code; mov BYTE [r14 + flags_at], flags as i8; mov DWORD [r14 + back_at], offset);
            }
        };
        let word = tag as i64 | i64::from(flags) << 8 | i64::from(offset) << 32;
        self.store_source(memory(FRAME, offset + layout::FRAME_TAG), Source::Word(word), RAX);
    }

    /// Leaves unless the slot holds an error that the protected call at the slot offset `catcher` can simply take.
    fn catch(&mut self, catcher: u32, handler: &[Operand]) {
        let (leave, last_error) = (self.leave, Signal::OutOfMemory as i16);
        asm!(self.code; cmp WORD [r15 + layout::SIGNAL], last_error; ja =>leave);
        if let &[tag, bits] = handler {
            self.load_into(RSI, tag);
            self.load_into(RDX, bits);
            self.far(CALL, self.stubs.run_handler);
            asm!(self.code; cmp WORD [r15 + layout::SIGNAL], last_error; ja =>leave);
        }
        asm!(self.code
            ; mov rcx, [r15 + layout::THREAD]
            ; mov ecx, [rcx + layout::CLOSE_TOP]
            ; add rcx, [r15 + layout::STACK_BASE]
            ; lea rdx, [r14 + catcher as i32 * layout::SLOT]
            ; cmp rcx, rdx
            // Variables to close are the dispatcher's business.
            ; setae BYTE [r15 + layout::IS_STALE]
            ; jae =>leave
            ; mov eax, RawResult::SIGNAL.into()
        );
    }

    pub(super) fn tail_call(&mut self, node: Placed) {
        let places = [Source::Register(RDX), Source::Frame(layout::FRAME_FUNCTION)];
        let places = places.into_iter().chain((0..).step_by(layout::SLOT_BITS as usize).map(Source::Frame));
        self.move_all(node.args.iter().map(|&arg| self.source(arg)).zip(places).collect());
        asm!(self.code
            ; or BYTE [BYTE r14 + layout::FRAME_FLAGS as i8], Frame::TAIL as i8
            ; mov ecx, node.args.len() as i32 / 2 - 1
            ; add rsp, 8
            ; jmp QWORD [BYTE rdx + layout::PROTO_ENTRY as i8]
        );
    }

    pub(super) fn tail_call_outgoing(&mut self, node: Placed) {
        self.load_into(RBX, node.args[0]);
        self.put(encode::LEA, RDX, memory(FRAME, self.outgoing(0)));
        asm!(self.code; mov esi, self.prototype.parameters.into());
        self.far(JUMP, self.stubs.tail_call);
    }
}
