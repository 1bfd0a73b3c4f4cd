//! All that is particular to x86-64, by the System V ABI. No function of the API has an argument on the stack.

use std::arch::naked_asm;

use crate::gate::Outcome;

/// Calls `function` with four words, after it has stored in `landing` where [`escape`] finds the saved registers.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    function: usize,
    landing: *mut usize,
) -> Outcome {
    naked_asm!(
        ".cfi_startproc",
        ".irp saved, rbp, rbx, r12, r13, r14, r15, rax",
        "push \\saved",
        ".endr",
        ".cfi_adjust_cfa_offset 56",
        "mov [r9], rsp",
        "call r8",
        "xor edx, edx",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns from the [`enter`] whose landing is in the registers of an [`Outcome`]. It is jumped to, and never called.
#[unsafe(naked)]
pub unsafe extern "C" fn escape() {
    naked_asm!("mov rsp, rdx", ".irp saved, rcx, r15, r14, r13, r12, rbx, rbp", "pop \\saved", ".endr", "ret")
}

/// The body of a naked function that passes its arguments to `body`, and returns or escapes as that one's [`Outcome`] says.
macro_rules! stub {
    ($body:path) => {
        $crate::arch::stub!($body, 8, [])
    };
    ($body:path, $frame:literal, [$($prepare:expr),*]) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, {frame}",
            ".cfi_adjust_cfa_offset {frame}",
            $($prepare,)*
            "call {body}",
            "add rsp, {frame}",
            ".cfi_adjust_cfa_offset -{frame}",
            "test rdx, rdx",
            "jnz {escape}",
            "movq xmm0, rax",
            "ret",
            ".cfi_endproc",
            frame = const $frame,
            body = sym $body,
            escape = sym $crate::arch::escape,
        )
    };
}

/// [`stub`] for a variadic function with two named arguments. The third argument of `body` is a pointer to a [`VaList`].
macro_rules! variadic_stub {
    ($body:path) => {
        // The frame holds the six word registers, the eight float registers, and the list.
        $crate::arch::stub!(
            $body,
            200,
            [
                "mov [rsp + 16], rdx; mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movq [rsp + 48 + 16 * \\n], xmm\\n; .endr",
                "mov dword ptr [rsp + 176], 16; mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]; mov [rsp + 184], rax; mov [rsp + 192], rsp",
                "lea rdx, [rsp + 176]"
            ]
        )
    };
}

/// The bytes between two entries of [`numbered_entries`].
pub const ENTRY_SIZE: usize = 16;

/// The body of a naked function that is `count` functions of one argument. Each passes its number to `target` as a second.
macro_rules! numbered_entries {
    ($target:path, $count:expr) => {
        std::arch::naked_asm!(
            ".set .Lnumber, 0",
            ".rept {count}",
            "2: mov esi, .Lnumber",
            "jmp {target}",
            ".org 2b + {size}, 0xCC",
            ".set .Lnumber, .Lnumber + 1",
            ".endr",
            count = const $count,
            size = const $crate::arch::ENTRY_SIZE,
            target = sym $target,
        )
    };
}

pub(crate) use {numbered_entries, stub, variadic_stub};

/// What a `va_list` points to.
#[repr(C)]
pub struct VaList {
    word_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u64,
}

impl VaList {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There is one, and it is a `double` if `is_float`, and otherwise an integer or a pointer.
    pub(crate) unsafe fn next(&mut self, is_float: bool) -> u64 {
        let (offset, end, size) =
            if is_float { (&mut self.float_offset, 176, 16) } else { (&mut self.word_offset, 48, 8) };
        let place = if *offset < end {
            self.registers.wrapping_byte_add(std::mem::replace(offset, *offset + size) as usize)
        } else {
            let next = self.stack.wrapping_add(1);
            std::mem::replace(&mut self.stack, next)
        };
        // SAFETY: as the caller promises.
        unsafe { place.read() }
    }
}
