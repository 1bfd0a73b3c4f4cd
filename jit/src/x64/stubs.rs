//! The code that all compiled functions of a runtime share: the ways between them and Rust.

use dynasmrt::DynasmApi;
use perilune_vm::compiled::RawResult;
use perilune_vm::object::Tag;

use super::encode::{self, Assembler, CONTEXT, XMM0, memory};
use super::lookups;
use crate::regalloc::{FLOAT_REGISTERS, WORD_REGISTERS};
use crate::{gates, layout};

/// The offset of each stub in their code, which runs at any address.
pub struct Stubs {
    /// The vm's `Trampoline`.
    pub trampoline: usize,
    /// A function's entry, for one that has no compiled code.
    pub interpret: usize,
    /// A function's entry, for any value.
    pub call_value: usize,
    /// A function's entry, for the native function whose code is in `rax`.
    pub call_native: usize,
    /// See `lookups`.
    pub find: usize,
    pub find_inherited: usize,
    /// Performs the instruction in `rax` on the `ecx` operands at `rdx`.
    pub perform: usize,
    /// Runs the message handler in `rsi` and `rdx`.
    pub run_handler: usize,
    /// Jumped to: gives the frame, which has `esi` parameters, to the call at `rdx` with `rbx` arguments.
    pub tail_call: usize,
    /// Gives a new frame of the prototype in `rdx` `r8d` slots and its arguments. Sets the zero flag on a signal.
    pub place_arguments: usize,
    /// Hands the frame to the interpreter, from the site in its header.
    pub exit: usize,
    /// Keeps all registers. Sets the zero flag if the code must return the mark of a signal.
    pub poll: usize,
}

impl Stubs {
    pub fn emit() -> (Vec<u8>, Self) {
        let mut code = Assembler::new(0);
        let mut stub = |emit: &dyn Fn(&mut Assembler)| {
            encode::align(&mut code);
            let offset = code.offset().0;
            emit(&mut code);
            offset
        };
        let stubs = Self {
            trampoline: stub(&trampoline),
            call_value: stub(&|code| {
                asm!(code; ->call_value:; cmp BYTE [r14 + layout::FRAME_TAG], Tag::Closure as i8; jne BYTE >other);
                asm!(code; mov rax, [r14 + layout::FRAME_FUNCTION]; mov rax, [rax + layout::CLOSURE_PROTO]);
                asm!(code; jmp QWORD [rax + layout::PROTO_ENTRY]);
                asm!(code; other:; cmp BYTE [r14 + layout::FRAME_TAG], Tag::Native as i8; jne ->interpret);
                asm!(code; mov rax, [r14 + layout::FRAME_FUNCTION]; mov rax, [rax + layout::NATIVE_FUNCTION]);
                asm!(code; jmp ->call_native);
            }),
            interpret: stub(&|code| {
                asm!(code; ->interpret:; mov rsi, r14; mov edx, ecx);
                through_gate(code, gates::enter as *const ());
            }),
            call_native: stub(&|code| {
                asm!(code; ->call_native:; mov rsi, r14; mov edx, ecx; mov rcx, rax);
                through_gate(code, gates::enter_native as *const ());
            }),
            find: stub(&lookups::find),
            find_inherited: stub(&lookups::find_inherited),
            perform: stub(&|code| {
                asm!(code; mov [r15 + layout::TOP_FRAME], r14; mov rsi, rax);
                through_gate(code, gates::perform as *const ());
            }),
            run_handler: stub(&|code| through_gate(code, gates::run_handler as *const ())),
            tail_call: stub(&|code| {
                asm!(code; mov rdi, r14; mov ecx, ebx; mov rax, QWORD gates::replace_frame as *const () as i64; call rax);
                asm!(code; mov r14, rax; mov ecx, ebx; add rsp, 8; jmp ->call_value);
            }),
            place_arguments: stub(&|code| {
                asm!(code; sub rsp, 8; mov rdi, r15; mov rsi, r14; mov rax, QWORD gates::place_arguments as *const () as i64);
                asm!(code; call rax; add rsp, 8; test rax, rax; cmovnz r14, rax; ret);
            }),
            exit: stub(&|code| {
                copy_registers(code, true);
                asm!(code; mov [r15 + layout::TOP_FRAME], r14);
                through_gate(code, gates::exit as *const ());
            }),
            poll: stub(&|code| {
                copy_registers(code, true);
                asm!(code; mov [r15 + layout::TOP_FRAME], r14);
                call_gate(code, gates::poll as *const ());
                copy_registers(code, false);
                asm!(code; test al, al; ret);
            }),
        };
        (code.finalize().expect("every label is defined"), stubs)
    }
}

fn trampoline(code: &mut Assembler) {
    asm!(code
        ; push rbx; push rbp; push r12; push r13; push r14; push r15
        ; sub rsp, 8
        ; mov r15, rdi
        ; mov r14, rsi
        ; mov r11, rdx
        ; mov eax, ecx
        ; mov rdx, r8
        ; call r11
        ; cmp al, RawResult::SIGNAL as i8
        ; je BYTE >done
        ; mov ecx, [r14 + layout::FRAME_BACK]
        ; sub r14, rcx
        ; mov [r15 + layout::TOP_FRAME], r14
        ; done:
        ; add rsp, 8
        ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
        ; ret
    );
}

/// Calls a gate with the context first, from a stub that was called. The frame follows the stack if that moves.
fn call_gate(code: &mut Assembler, gate: *const ()) {
    asm!(code
        ; sub rsp, 8
        ; mov rdi, r15
        ; sub r14, [r15 + layout::STACK_BASE]
        ; mov rax, QWORD gate as i64
        ; call rax
        ; add r14, [r15 + layout::STACK_BASE]
        ; add rsp, 8
    );
}

fn through_gate(code: &mut Assembler, gate: *const ()) {
    call_gate(code, gate);
    asm!(code; ret);
}

/// Saves the allocator's registers in the context, or restores them.
fn copy_registers(code: &mut Assembler, is_saving: bool) {
    for register in WORD_REGISTERS.into_iter().chain(FLOAT_REGISTERS) {
        let form = match (register >= XMM0, is_saving) {
            (false, true) => encode::STORE,
            (false, false) => encode::LOAD,
            (true, true) => encode::STORE_FLOAT,
            (true, false) => encode::LOAD_FLOAT,
        };
        encode::encode(code, form, register, memory(CONTEXT, layout::SAVED_REGISTERS + i32::from(register) * 8));
    }
}
