//! Stubs that resume and yield without leaving machine code.
//!
//! They do what the vm's `resume` and `yield_values` do, for a coroutine whose frames are compiled, and leave the same state
//! behind at each step. So anything unusual, before the switch or after it, is handed to the vm from where it stands.

use perilune_vm::compiled::RawResult;
use perilune_vm::exec::{MAX_DEPTH, NESTED_WINDOW};
use perilune_vm::object::{Status, Tag};
use perilune_vm::runtime::{MAX_STACK_BYTES, Signal};
use perilune_vm::stdlib::coroutine::{RESUME, RESUME_WRAPPED, Resumer};

use super::encode::Assembler;
use crate::{gates, layout};

/// The entry of `coroutine.yield`, whose code is in `rax`.
pub(super) fn yield_values(code: &mut Assembler) {
    asm!(code
        ; mov rdx, [r15 + layout::THREAD]
        // The main coroutine never passes this: the host's entry refuses a yield.
        ; cmp DWORD [rdx + layout::UNYIELDABLE_FROM], -1
        ; jne ->call_native
        ; mov [r14 + layout::FRAME_OWNER], rax
        ; mov [r15 + layout::TOP_FRAME], r14
        ; mov [r15 + layout::RESULTS], r14
        ; mov [r15 + layout::RESULT_COUNT], ecx
        ; lea eax, [rcx * 4 + 2]
        ; mov [r14 + layout::FRAME_POINT], rax
        ; shl ecx, 4
        ; jz BYTE >nothing
        ; movzx eax, BYTE [r14]
        ; mov rdx, [r14 + layout::SLOT_BITS]
        ; mov [r15 + layout::PAYLOAD], al
        ; mov [r15 + layout::PAYLOAD + layout::SLOT_BITS], rdx
        ; nothing:
        ; add rcx, r14
        ; mov [r15 + layout::TOP], rcx
        ; mov WORD [r15 + layout::SIGNAL], Signal::Yield as i16
        ; mov eax, RawResult::SIGNAL.into()
        ; ret
    );
}

/// The entry of `coroutine.resume`, whose code is in `rax`.
pub(super) fn resume(code: &mut Assembler) {
    asm!(code
        ; test ecx, ecx
        ; jz ->call_native
        ; cmp BYTE [r14], Tag::Thread as i8
        ; jne ->call_native
        ; mov rbx, [r14 + layout::SLOT_BITS]
    );
    switch_and_run(code, &RESUME);
    // `true` goes before the values. The caller has left room for one.
    asm!(code
        ; mov ecx, [r15 + layout::RESULT_COUNT]
        ; inc ecx
        ; mov [r15 + layout::RESULT_COUNT], ecx
        ; mov [r15 + layout::RESULTS], r14
        ; mov BYTE [r14], Tag::True as i8
        ; mov [r14 + layout::SLOT], al
        ; mov [r14 + layout::SLOT + layout::SLOT_BITS], rdx
        ; mov eax, Tag::True as i32
        ; ret
    );
}

/// The entry of any native closure, which may be one that `coroutine.wrap` made.
pub(super) fn call_native_closure(code: &mut Assembler) {
    asm!(code
        ; mov rbx, [r14 + layout::FRAME_FUNCTION]
        ; mov rax, [rbx + layout::NATIVE_FUNCTION]
        ; mov rdx, QWORD RESUME_WRAPPED.start as usize as i64
        ; cmp rax, rdx
        ; jne ->call_native
        ; cmp BYTE [rbx + layout::NATIVE_VALUES], Tag::Thread as i8
        ; jne ->call_native
        ; mov rbx, [rbx + layout::NATIVE_VALUES + layout::SLOT_BITS]
    );
    switch_and_run(code, &RESUME_WRAPPED);
    asm!(code; ret);
}

/// Makes the coroutine in `rbx` the running one, and puts its stack's start in `rsi`.
fn load_thread(code: &mut Assembler) {
    asm!(code
        ; mov [r15 + layout::THREAD], rbx
        ; mov rsi, [rbx + layout::THREAD_STACK]
        ; mov edi, [rbx + layout::THREAD_CAPACITY]
        ; mov r8d, MAX_STACK_BYTES as i32
        ; cmp edi, r8d
        ; cmova edi, r8d
        ; add rdi, rsi
        ; mov [r15 + layout::STACK_BASE], rsi
        ; mov [r15 + layout::STACK_LIMIT], rdi
    );
}

/// Resumes the coroutine in `rbx` with the `ecx` values of the frame, but the first few that are the resumer's own. Falls
/// through if it yields, with the first value in `eax` and `rdx`. In any other case it returns by itself.
fn switch_and_run(code: &mut Assembler, resumer: &'static Resumer) {
    let first = resumer.first as i32;
    asm!(code
        ; cmp BYTE [rbx + layout::STATUS], Status::Yielded as i8
        ; jne ->call_native
        ; cmp BYTE [rbx + layout::HAS_HOOK], 0
        ; jne ->call_native
        ; cmp DWORD [r15 + layout::DEPTH], MAX_DEPTH as i32
        ; jae ->call_native
        ; lea rdx, [rsp - NESTED_WINDOW as i32]
        ; cmp rdx, [r15 + layout::POLL_LIMIT]
        ; jb ->call_native

        ; lea eax, [rcx * 4 + 2]
        ; mov [r14 + layout::FRAME_POINT], rax
        ; mov rax, QWORD resumer.again as usize as i64
        ; mov [r14 + layout::FRAME_OWNER], rax
        ; lea r9, [r14 + first * layout::SLOT]
        ; sub r14, [r15 + layout::STACK_BASE]
        ; push r14
        ; mov rax, [r15 + layout::THREAD]
        ; mov [rax + layout::THREAD_FRAME], r14d
        ; mov [rbx + layout::RESUMER], rax
        ; mov BYTE [rbx + layout::STATUS], Status::Active as i8
        ; inc DWORD [r15 + layout::DEPTH]
    );
    load_thread(code);
    asm!(code
        ; mov r14d, [rbx + layout::THREAD_FRAME]
        ; add r14, rsi
        ; mov [r15 + layout::RESULTS], r9
        ; xor eax, eax
        ; sub ecx, first
        ; mov [r15 + layout::RESULT_COUNT], ecx
        ; jz BYTE >deliver
        ; movzx eax, BYTE [r9]
        ; mov rdx, [r9 + layout::SLOT_BITS]

        // The frame in `r14` has returned.
        ; deliver:
        ; mov ecx, [r14 + layout::FRAME_BACK]
        ; sub r14, rcx
        ; mov rcx, [r14 + layout::FRAME_POINT]
        ; test cl, 1
        ; jz >not_compiled
        ; mov rsi, [r15 + layout::RESUME_POINTS]
        ; mov rcx, [rsi + rcx * 2 - 2]
        ; test rcx, rcx
        ; jz >not_compiled
        ; call rcx
        ; cmp al, RawResult::SIGNAL as i8
        ; jne <deliver

        ; cmp WORD [r15 + layout::SIGNAL], Signal::Yield as i16
        ; jne >hand_over
        ; mov rcx, [r15 + layout::THREAD]
        ; cmp BYTE [rcx + layout::GUARD], 0
        ; jne >hand_over
    );
    if first > 0 {
        asm!(code; cmp DWORD [r15 + layout::RESULT_COUNT], 1; ja >hand_over);
    }
    asm!(code
        ; mov rax, [r15 + layout::TOP_FRAME]
        ; sub rax, [r15 + layout::STACK_BASE]
        ; mov [rcx + layout::THREAD_FRAME], eax
        ; mov BYTE [rcx + layout::STATUS], Status::Yielded as i8
        ; mov rbx, [rcx + layout::RESUMER]
        ; mov QWORD [rcx + layout::RESUMER], 0
        ; dec DWORD [r15 + layout::DEPTH]
    );
    load_thread(code);
    asm!(code
        ; pop r14
        ; add r14, rsi
        ; movzx eax, BYTE [r15 + layout::PAYLOAD]
        ; mov rdx, [r15 + layout::PAYLOAD + layout::SLOT_BITS]
        ; mov BYTE [r15 + layout::PAYLOAD], Tag::Nil as i8
        ; mov WORD [r15 + layout::SIGNAL], Signal::Empty as i16
        ; jmp >yielded

        ; not_compiled:
        ; mov [r15 + layout::TOP_FRAME], r14
        ; hand_over:
        ; dec DWORD [r15 + layout::DEPTH]
        ; mov rdi, r15
        ; mov esi, eax
        ; mov rcx, QWORD std::ptr::from_ref(resumer) as i64
        ; mov rax, QWORD gates::finish_resume as *const () as i64
        ; call rax
        ; pop r14
        ; add r14, [r15 + layout::STACK_BASE]
        ; ret
        ; yielded:
    );
}
