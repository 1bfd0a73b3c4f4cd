//! Entering and leaving a function.

use perilune_vm::compiled::RawResult;
use perilune_vm::object::Tag;

use super::encode::{self, FRAME, RAX, RDX, memory};
use super::{Emitter, Placed};
use crate::layout;

impl Emitter<'_> {
    /// How far the frame reaches: its spills, the frames that it may be rewritten as, and what it stores for callees.
    pub(super) fn frame_bytes(&self) -> i32 {
        let extent =
            self.graph.snapshots.iter().map(|snapshot| snapshot.extent).fold(self.graph.inlined_slots, u32::max);
        self.outgoing(extent) + self.graph.outgoing_slots as i32 * layout::SLOT
    }

    pub(super) fn prologue(&mut self, is_loop: bool, frame_bytes: i32) {
        asm!(self.code; sub rsp, 8);
        if is_loop {
            return;
        }
        let (placed, parameters) = (self.code.new_dynamic_label(), i32::from(self.prototype.parameters));
        let proto = self.proto_address;
        let place_slowly = self.out_of_line(move |emitter| {
            asm!(emitter.code; mov rdx, QWORD proto as i64; mov r8d, frame_bytes / layout::SLOT);
            emitter.far(0xE8, emitter.stubs.place_arguments);
            asm!(emitter.code; jnz =>placed; mov eax, RawResult::SIGNAL.into(); add rsp, 8; ret);
        });
        if self.prototype.is_vararg {
            return asm!(self.code; jmp =>place_slowly; =>placed);
        }
        self.put(encode::LEA, RAX, memory(FRAME, frame_bytes));
        asm!(self.code; cmp rax, [BYTE r15 + layout::STACK_LIMIT as i8]; ja =>place_slowly);
        if parameters > 0 {
            let fill = self.out_of_line(move |emitter| {
                asm!(emitter.code
                    ; again:
                    ; lea eax, [rcx + rcx]
                    ; mov BYTE [r14 + rax * 8], Tag::Nil as i8
                    ; inc ecx
                    ; cmp ecx, parameters
                    ; jb BYTE <again
                    ; jmp =>placed
                );
            });
            encode::alu_constant(
                &mut self.code,
                encode::Alu::Cmp,
                false,
                encode::Rm::Register(encode::RCX),
                parameters,
            );
            asm!(self.code; jb =>fill);
        }
        asm!(self.code; =>placed);
    }

    /// Returns, keeping `rax` and `rdx`.
    pub(super) fn epilogue(&mut self) {
        if self.prototype.is_vararg {
            // The frame goes back to where the caller put it, below its varargs.
            asm!(self.code
                ; mov rcx, [r14 + layout::VARARG_COUNT]
                ; add rcx, i32::from(self.prototype.parameters) + 3
                ; shl rcx, 4
                ; mov esi, [r14 + layout::FRAME_BACK]
                ; sub r14, rcx
                ; sub esi, ecx
                ; mov [r14 + layout::FRAME_BACK], esi
            );
        }
        asm!(self.code; add rsp, 8; ret);
    }

    pub(super) fn return_first(&mut self, node: Placed) {
        self.load_into(RAX, node.args[0]);
        self.load_into(RDX, node.args[1]);
        self.epilogue();
    }
}
