//! Resumes and yields that do not leave machine code.
//!
//! They do what the vm's `resume` and `yield_values` do, for a coroutine whose frames are compiled, and leave the same state
//! behind at each step. So anything unusual, before the switch or after it, is handed to the vm from where it stands.
//!
//! Each is emitted at its call, where the processor can learn which code that one resume leads to. It starts with the callee's
//! frame written, and the count of its values in `ecx`. Where that count is `known`, it need not be tested.

use dynasmrt::DynamicLabel;
use perilune_vm::compiled::RawResult;
use perilune_vm::exec::{MAX_DEPTH, NESTED_WINDOW};
use perilune_vm::object::{Status, Tag};
use perilune_vm::runtime::{MAX_STACK_BYTES, Signal, UNCHECKED_STACK_BYTES};
use perilune_vm::stdlib::coroutine::{RESUME, RESUME_WRAPPED, Resumer};

use super::Emitter;
use super::encode::Assembler;
use crate::ir::Callee;
use crate::{gates, layout};

impl Emitter<'_> {
    /// Leaves the function by `coroutine.yield`, whose code is in `rax` and whose frame is at `offset`; or goes to `refused`.
    pub(super) fn yield_values(&mut self, offset: i32, known: Option<i32>, refused: DynamicLabel) {
        asm!(self.code
            // Deep in a stack, the vm counts the nested builtins.
            ; lea rdx, [r14 - UNCHECKED_STACK_BYTES as i32]
            ; cmp rdx, [r15 + layout::STACK_BASE]
            ; ja =>refused
            ; mov rdx, [r15 + layout::THREAD]
            // The main coroutine never passes this: the host's entry refuses a yield.
            ; cmp DWORD [BYTE rdx + layout::UNYIELDABLE_FROM as i8], -1
            ; jne =>refused
            ; lea rsi, [r14 + offset]
            ; mov [BYTE rsi + layout::FRAME_OWNER as i8], rax
            ; mov [r15 + layout::TOP_FRAME], rsi
            ; mov [r15 + layout::RESULTS], rsi
            ; mov [r15 + layout::RESULT_COUNT], ecx
            ; lea eax, [rcx * 4 + 2]
            ; mov [BYTE rsi + layout::FRAME_POINT as i8], rax
            ; shl ecx, 4
        );
        if known.is_none_or(|count| count == 0) {
            asm!(self.code; jz BYTE >nothing);
        }
        asm!(self.code
            ; movzx eax, BYTE [rsi]
            ; mov rdx, [BYTE rsi + layout::SLOT_BITS as i8]
            ; mov [r15 + layout::PAYLOAD], al
            ; mov [r15 + layout::PAYLOAD + layout::SLOT_BITS], rdx
            ; nothing:
            ; add rcx, rsi
            ; mov [r15 + layout::TOP], rcx
            ; mov WORD [r15 + layout::SIGNAL], Signal::Yield as i16
            ; mov eax, RawResult::SIGNAL.into()
        );
        self.epilogue();
    }

    /// Calls `coroutine.resume`, whose code is in `rax` and whose frame is in `r14`.
    pub(super) fn resume(&mut self, known: Option<i32>) {
        let (refused, done) = self.fall_back_on(self.stubs.call_native);
        asm!(self.code
            ; test ecx, ecx
            ; jz =>refused
            ; cmp BYTE [r14], Tag::Thread as i8
            ; jne =>refused
            ; mov rbx, [BYTE r14 + layout::SLOT_BITS as i8]
        );
        self.switch_and_run(&RESUME, known, refused, done);
        // `true` goes before the values.
        asm!(self.code
            ; mov ecx, [r15 + layout::RESULT_COUNT]
            ; mov rsi, [r15 + layout::RESULTS]
            ; lea edi, [rcx + 1]
            ; mov [r15 + layout::RESULT_COUNT], edi
            ; mov [r15 + layout::RESULTS], r14
            ; mov BYTE [r14], Tag::True as i8
            ; mov [BYTE r14 + layout::SLOT as i8], al
            ; mov [BYTE r14 + (layout::SLOT + layout::SLOT_BITS) as i8], rdx
            ; add ecx, ecx
            ; copy:
            ; cmp ecx, 2
            ; jbe BYTE >copied
            ; movzx eax, BYTE [rsi + rcx * 8 - 16]
            ; mov rdx, [rsi + rcx * 8 - 8]
            ; mov [r14 + rcx * 8], al
            ; mov [r14 + rcx * 8 + 8], rdx
            ; sub ecx, 2
            ; jmp BYTE <copy
            ; copied:
            ; mov eax, Tag::True as i32
            ; =>done
        );
    }

    /// Calls any value, whose frame is in `r14`, and which is likely to be a function that `coroutine.wrap` made.
    pub(super) fn call_wrapped(&mut self, known: Option<i32>) {
        let (refused, done) = self.fall_back_on(self.stubs.call_value);
        asm!(self.code
            ; cmp BYTE [BYTE r14 + layout::FRAME_TAG as i8], Tag::Native as i8
            ; jne =>refused
            ; mov rbx, [BYTE r14 + layout::FRAME_FUNCTION as i8]
            ; mov rax, QWORD RESUME_WRAPPED.start as usize as i64
            ; cmp rax, [BYTE rbx + layout::NATIVE_FUNCTION as i8]
            ; jne =>refused
            ; cmp BYTE [rbx + layout::NATIVE_VALUES], Tag::Thread as i8
            ; jne =>refused
            ; mov rbx, [rbx + layout::NATIVE_VALUES + layout::SLOT_BITS]
        );
        self.switch_and_run(&RESUME_WRAPPED, known, refused, done);
        asm!(self.code; =>done);
    }

    /// Gives a label that calls a stub, and the label that it then goes to.
    fn fall_back_on(&mut self, stub: usize) -> (DynamicLabel, DynamicLabel) {
        let done = self.code.new_dynamic_label();
        let start = self.out_of_line(move |emitter| {
            emitter.far(super::calls::CALL, stub);
            asm!(emitter.code; jmp =>done);
        });
        (start, done)
    }

    /// Resumes the coroutine in `rbx` with the values of the frame, but the first few that are the resumer's own. Falls through
    /// if it yields, with the first value in `eax` and `rdx`. If the vm has had to finish the call, it goes to `done`.
    fn switch_and_run(
        &mut self,
        resumer: &'static Resumer,
        known: Option<i32>,
        refused: DynamicLabel,
        done: DynamicLabel,
    ) {
        let first = resumer.first as i32;
        let [not_compiled, hand_over, signalled] = [(); 3].map(|()| self.code.new_dynamic_label());
        let returned = self.out_of_line(move |emitter| {
            asm!(emitter.code; again:);
            deliver(&mut emitter.code, not_compiled);
            asm!(emitter.code
                ; jne <again
                ; jmp =>signalled
                ; =>not_compiled
                ; mov [r15 + layout::TOP_FRAME], r14
                ; =>hand_over
                ; dec DWORD [r15 + layout::DEPTH]
                ; pop rcx
                ; pop r14
                ; mov rdi, r15
                ; mov esi, eax
                ; mov rcx, QWORD std::ptr::from_ref(resumer) as i64
                ; mov rax, QWORD gates::finish_resume as *const () as i64
                ; call rax
                ; add r14, [r15 + layout::STACK_BASE]
                ; jmp =>done
            );
        });
        asm!(self.code
            ; cmp BYTE [BYTE rbx + layout::STATUS as i8], Status::Yielded as i8
            ; jne =>refused
            ; cmp BYTE [BYTE rbx + layout::HAS_HOOK as i8], 0
            ; jne =>refused
            ; cmp DWORD [r15 + layout::DEPTH], MAX_DEPTH as i32
            ; jae =>refused
            ; lea rdx, [rsp - NESTED_WINDOW as i32]
            ; cmp rdx, [BYTE r15 + layout::POLL_LIMIT as i8]
            ; jb =>refused
            // Unless a stack is past the largest size, as after an overflow, all of it may be used.
            ; mov rsi, [r15 + layout::THREAD]
            ; mov edi, [BYTE rsi + layout::THREAD_CAPACITY as i8]
            ; add edi, [BYTE rbx + layout::THREAD_CAPACITY as i8]
            ; cmp edi, MAX_STACK_BYTES as i32
            ; ja =>refused

            ; lea eax, [rcx * 4 + 2]
            ; mov [BYTE r14 + layout::FRAME_POINT as i8], rax
            ; mov rax, QWORD resumer.again as usize as i64
            ; mov [BYTE r14 + layout::FRAME_OWNER as i8], rax
            ; lea r9, [BYTE r14 + (first * layout::SLOT) as i8]
            ; sub r14, [r15 + layout::STACK_BASE]
            ; mov [BYTE rsi + layout::THREAD_FRAME as i8], r14d
            // Reading these back through the coroutine would make each resume wait for all of the last one's loads.
            ; push r14
            ; push rsi
            ; mov [BYTE rbx + layout::RESUMER as i8], rsi
            ; mov BYTE [BYTE rbx + layout::STATUS as i8], Status::Active as i8
            ; inc DWORD [r15 + layout::DEPTH]
            ; mov r14d, [BYTE rbx + layout::THREAD_FRAME as i8]
        );
        load_thread(&mut self.code);
        if first > 0 {
            asm!(self.code; sub ecx, first);
        }
        asm!(self.code; mov [r15 + layout::RESULTS], r9; mov [r15 + layout::RESULT_COUNT], ecx);
        if known.is_none_or(|count| count <= first) {
            asm!(self.code; xor eax, eax; test ecx, ecx; jz BYTE >nothing);
        }
        asm!(self.code; movzx eax, BYTE [r9]; mov rdx, [BYTE r9 + layout::SLOT_BITS as i8]; nothing:);
        deliver(&mut self.code, not_compiled);
        asm!(self.code
            ; jne =>returned
            ; =>signalled
            ; cmp WORD [r15 + layout::SIGNAL], Signal::Yield as i16
            ; jne =>hand_over
            ; mov rcx, [r15 + layout::THREAD]
            ; cmp BYTE [BYTE rcx + layout::GUARD as i8], 0
            ; jne =>hand_over
        );
        if first > 0 {
            asm!(self.code; cmp DWORD [r15 + layout::RESULT_COUNT], Callee::RESUME_RESULTS as i32; jae =>hand_over);
        }
        asm!(self.code
            ; mov rax, [r15 + layout::TOP_FRAME]
            ; sub rax, [r15 + layout::STACK_BASE]
            ; mov [BYTE rcx + layout::THREAD_FRAME as i8], eax
            ; mov BYTE [BYTE rcx + layout::STATUS as i8], Status::Yielded as i8
            ; pop rbx
            ; pop r14
            ; mov QWORD [BYTE rcx + layout::RESUMER as i8], 0
            ; dec DWORD [r15 + layout::DEPTH]
        );
        load_thread(&mut self.code);
        asm!(self.code
            ; movzx eax, BYTE [r15 + layout::PAYLOAD]
            ; mov rdx, [r15 + layout::PAYLOAD + layout::SLOT_BITS]
            ; mov BYTE [r15 + layout::PAYLOAD], Tag::Nil as i8
            ; mov WORD [r15 + layout::SIGNAL], Signal::Empty as i16
        );
    }
}

/// Makes the coroutine in `rbx` the running one, and the position in `r14` an address in its stack.
fn load_thread(code: &mut Assembler) {
    asm!(code
        ; mov [r15 + layout::THREAD], rbx
        ; mov rsi, [BYTE rbx + layout::THREAD_STACK as i8]
        ; mov edi, [BYTE rbx + layout::THREAD_CAPACITY as i8]
        ; add rdi, rsi
        ; add r14, rsi
        ; mov [r15 + layout::STACK_BASE], rsi
        ; mov [BYTE r15 + layout::STACK_LIMIT as i8], rdi
    );
}

/// Gives the result of the frame in `r14` to its caller, and runs that. Sets the zero flag if it leaves with a signal.
fn deliver(code: &mut Assembler, not_compiled: DynamicLabel) {
    asm!(code
        ; mov ecx, [BYTE r14 + layout::FRAME_BACK as i8]
        ; sub r14, rcx
        ; mov rcx, [BYTE r14 + layout::FRAME_POINT as i8]
        ; test cl, 1
        ; jz =>not_compiled
        ; mov rsi, [r15 + layout::RESUME_POINTS]
        ; mov rcx, [rsi + rcx * 2 - 2]
        ; test rcx, rcx
        ; jz =>not_compiled
        ; call rcx
        ; cmp al, RawResult::SIGNAL as i8
    );
}
