//! All that is particular to AArch64, by its procedure call standard. No function of the API has an argument on the stack.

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
        "stp x29, x30, [sp, -160]!",
        ".cfi_def_cfa_offset 160; .cfi_offset x29, -160; .cfi_offset x30, -152",
        "mov x29, sp",
        "stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]",
        "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]",
        "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]",
        "str x29, [x5]",
        "blr x4",
        "mov x1, 0",
        "ldp x29, x30, [sp], 160",
        ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns from the [`enter`] whose landing is in the registers of an [`Outcome`]. It is jumped to, and never called.
#[unsafe(naked)]
pub unsafe extern "C" fn escape() {
    naked_asm!(
        "mov sp, x1",
        "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]",
        "ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]",
        "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]",
        "ldp x29, x30, [sp], 160",
        "ret",
    )
}

/// The body of a naked function that passes its arguments to `body`, and returns or escapes as that one's [`Outcome`] says.
macro_rules! stub {
    ($body:path) => {
        $crate::arch::stub!($body, 16, [])
    };
    ($body:path, $frame:literal, [$($prepare:expr),*]) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, -{frame}]!",
            ".cfi_def_cfa_offset {frame}; .cfi_offset x29, -{frame}; .cfi_offset x30, 8 - {frame}",
            "mov x29, sp",
            $($prepare,)*
            "bl {body}",
            "ldp x29, x30, [sp], {frame}",
            ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
            "cbnz x1, 2f",
            "fmov d0, x0",
            "ret",
            "2: b {escape}",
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
        // After its record, the frame holds the list, the eight float registers, and six word registers.
        $crate::arch::stub!(
            $body,
            224,
            [
                "stp q0, q1, [sp, 48]; stp q2, q3, [sp, 80]; stp q4, q5, [sp, 112]; stp q6, q7, [sp, 144]",
                "stp x2, x3, [sp, 176]; stp x4, x5, [sp, 192]; stp x6, x7, [sp, 208]",
                "add x9, sp, 224; stp x9, x9, [sp, 16]; add x9, sp, 176; str x9, [sp, 32]",
                "mov w9, -48; mov w10, -128; stp w9, w10, [sp, 40]",
                "add x2, sp, 16"
            ]
        )
    };
}

/// The bytes between two entries of [`numbered_entries`].
pub const ENTRY_SIZE: usize = 8;

/// The body of a naked function that is `count` functions of one argument. Each passes its number to `target` as a second.
macro_rules! numbered_entries {
    ($target:path, $count:expr) => {
        std::arch::naked_asm!(
            ".set .Lnumber, 0",
            ".rept {count}",
            "mov w1, .Lnumber",
            "b {target}",
            ".set .Lnumber, .Lnumber + 1",
            ".endr",
            count = const $count,
            target = sym $target,
        )
    };
}

pub(crate) use {numbered_entries, stub, variadic_stub};

/// A `va_list`, which is passed by its address.
#[repr(C)]
pub struct VaList {
    stack: *const u64,
    words_end: *const u64,
    floats_end: *const u64,
    word_offset: i32,
    float_offset: i32,
}

impl VaList {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There is one, and it is a `double` if `is_float`, and otherwise an integer or a pointer.
    pub(crate) unsafe fn next(&mut self, is_float: bool) -> u64 {
        let (offset, end, size) = if is_float {
            (&mut self.float_offset, self.floats_end, 16)
        } else {
            (&mut self.word_offset, self.words_end, 8)
        };
        let place = if *offset < 0 {
            end.wrapping_byte_offset(std::mem::replace(offset, *offset + size) as isize)
        } else {
            let next = self.stack.wrapping_add(1);
            std::mem::replace(&mut self.stack, next)
        };
        // SAFETY: as the caller promises.
        unsafe { place.read() }
    }
}
