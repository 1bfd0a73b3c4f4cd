//! Stubs that look keys up in tables, as the vm's `find` and `inherited` do.
//!
//! Each takes the table in `rax` and the key's payload in `rcx`, and gives in `rax` the address of the key's slot, or of a nil
//! one. It changes no other register but `rcx` and `rdx`. It sets the zero flag, and gives nothing, if it needs the vm.

use perilune_vm::bytecode::MAX_SHORT_STRING;
use perilune_vm::object::{HashPart, Lookup, ShapeId, Tag};

use super::encode::Assembler;
use crate::helpers::NIL_SLOT;
use crate::layout;

/// Puts in `rdx` the cache's entry for the table in `rax` and the short string in `rcx`, or jumps to `>refuse`. It uses `rsi`.
fn cached_lookup(code: &mut Assembler) {
    asm!(code
        ; mov esi, [rax + layout::SHAPE]
        ; mov edx, [rcx + layout::STRING_HASH]
        ; xor edx, esi
        ; and edx, [r15 + layout::LOOKUP_MASK]
        ; shl edx, layout::LOOKUP_SIZE.ilog2() as i8
        ; add rdx, [r15 + layout::LOOKUPS]
        ; cmp rcx, [rdx + layout::LOOKUP_KEY]
        ; jne >refuse
        ; cmp esi, [rdx + layout::LOOKUP_SHAPE]
        ; jne >refuse
    );
}

/// Follows the chain of the hash in `esi` in the hash part in `rdi`, for the payload in `rcx` and the tag in `r8b`. Leaves
/// the entry in `rsi`, or jumps to `>absent`.
fn search_chain(code: &mut Assembler) {
    asm!(code
        ; and esi, [rdi + layout::HASH_MASK]
        ; shl esi, 2
        ; add rsi, [rdi + layout::HASH_BUCKETS]
        ; mov esi, [rsi]
        ; probe:
        ; test esi, esi
        ; jz >absent
        ; add rsi, rdi
        ; cmp rcx, [rsi + layout::ENTRY_KEY]
        ; jne BYTE >other
        ; cmp r8b, [rsi + layout::ENTRY_KEY_TAG]
        ; je BYTE >matched
        ; other:
        ; mov esi, [rsi + layout::ENTRY_NEXT]
        ; jmp BYTE <probe
        ; matched:
    );
}

fn enter(code: &mut Assembler) {
    asm!(code; push rsi; push rdi; push r8);
}

/// The three ways out: with the slot in `rsi`, and at `absent:` and `refuse:`.
fn leave(code: &mut Assembler) {
    asm!(code
        ; found:
        ; mov rax, rsi
        ; done:
        ; pop r8; pop rdi; pop rsi
        ; test rax, rax
        ; ret
        ; refuse:
        ; xor eax, eax
        ; jmp BYTE <done
        ; nothing:
        ; mov rax, QWORD NIL_SLOT.as_ptr() as i64
        ; jmp BYTE <done
    );
}

/// The table's own slot for the key, whose tag is in `edx`.
pub(super) fn find(code: &mut Assembler) {
    enter(code);
    asm!(code
        ; mov r8d, edx
        ; mov rdi, [rax + layout::HASH]
        ; cmp edx, Tag::String as i32
        ; jne >not_string
        ; cmp DWORD [rcx + layout::STRING_LENGTH], MAX_SHORT_STRING as i32
        ; ja >refuse
        ; cmp DWORD [rax + layout::SHAPE], ShapeId::DICTIONARY.0 as i32
        ; je >dictionary
    );
    cached_lookup(code);
    asm!(code
        ; movsx rsi, WORD [rdx + layout::LOOKUP_FIELD]
        ; cmp esi, Lookup::ABSENT.into()
        ; je >nothing
        ; jl >dictionary
        ; shl esi, 4
        ; add rsi, [rax + layout::FIELDS]
        ; jmp >found

        ; not_string:
        ; cmp edx, Tag::Float as i32
        ; ja BYTE >mix
        ; cmp edx, Tag::Integer as i32
        ; jne >refuse
        ; lea rsi, [rcx - 1]
        ; mov edx, [rax + layout::LENGTH]
        ; cmp rsi, rdx
        ; jae BYTE >mix
        ; shl rsi, 4
        ; add rsi, [rax + layout::ARRAY]
        ; jmp >found
        ; mix:
        ; test rdi, rdi
        ; jz >nothing
        ; mov edx, [rdi + layout::HASH_MASK]
        ; or rdx, rcx
        ; xor rdx, [rdi + layout::HASH_SEED]
        ; mov rax, QWORD HashPart::MULTIPLIER as i64
        ; mul rdx
        ; xor eax, edx
        ; lea esi, [rax + rcx]
        ; jmp BYTE >search

        ; dictionary:
        ; test rdi, rdi
        ; jz >nothing
        ; mov esi, [rcx + layout::STRING_HASH]
        ; search:
    );
    search_chain(code);
    leave(code);
    asm!(code; absent:; jmp <nothing);
}

/// The slot of a short string, through any `__index` tables that classes know of.
pub(super) fn find_inherited(code: &mut Assembler) {
    enter(code);
    // The key's tag, and above it how many more tables may be looked at.
    asm!(code; mov r8d, 8 << 8 | Tag::String as i32; again:);
    cached_lookup(code);
    asm!(code
        ; movsx rsi, WORD [rdx + layout::LOOKUP_FIELD]
        ; cmp esi, Lookup::ABSENT.into()
        ; je >absent
        ; jl >dictionary
        ; shl esi, 4
        ; add rsi, [rax + layout::FIELDS]
        ; look:
        ; cmp BYTE [rsi], Tag::Nil as i8
        ; je >absent
    );
    leave(code);
    asm!(code
        ; dictionary:
        ; mov rdi, [rax + layout::HASH]
        ; test rdi, rdi
        ; jz >absent
        ; mov esi, [rcx + layout::STRING_HASH]
    );
    search_chain(code);
    asm!(code
        ; jmp <look
        ; absent:
        ; cmp BYTE [rdx + layout::LOOKUP_IS_FINAL], 0
        ; jne <nothing
        ; mov rax, [rdx + layout::LOOKUP_PARENT]
        ; test rax, rax
        ; jz <refuse
        ; sub r8d, 1 << 8
        ; jns <again
        ; jmp <refuse
    );
}
