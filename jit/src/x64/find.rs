//! The nodes that look keys up in tables: what they do in place, and when they call the stubs of `lookups`.

use dynasmrt::DynamicLabel;
use perilune_vm::object::Tag;

use super::calls::CALL;
use super::encode::{self, CONTEXT, RAX, RCX, RDX, memory};
use super::operands::Source;
use super::{Emitter, Placed};
use crate::helpers::{Helper, NIL_SLOT};
use crate::layout;
use crate::regalloc::Operand;

impl<'a> Emitter<'a> {
    /// A lookup by a stub, with `helper` for what that leaves to the vm.
    pub(super) fn find(&mut self, helper: Helper, node: Placed<'a>) {
        let done = self.code.new_dynamic_label();
        let slowly = self.out_of_line(move |emitter| {
            let args = [Source::Register(CONTEXT)]
                .into_iter()
                .chain(node.args.iter().map(|&arg| emitter.source(arg)))
                .collect();
            emitter.helper_with(helper, args, Placed { result: Some(RAX), ..node });
            asm!(emitter.code; jmp =>done);
        });
        let registers = if helper == Helper::Find { &[RAX, RDX, RCX][..] } else { &[RAX, RCX] };
        registers.iter().zip(node.args).for_each(|(&register, &arg)| self.load_into(register, arg));
        self.far(CALL, if helper == Helper::Find { self.stubs.find } else { self.stubs.find_inherited });
        asm!(self.code; jz =>slowly; =>done);
        self.copy(node.result(), RAX);
    }

    pub(super) fn find_string(&mut self, node: Placed<'a>) {
        let done = self.code.new_dynamic_label();
        let elsewhere = self.out_of_line(move |emitter| {
            emitter.find(Helper::Find, node);
            asm!(emitter.code; jmp =>done);
        });
        let table = self.in_register(node.args[0], RAX);
        self.put(encode::LOAD, RDX, memory(table, layout::HASH));
        let key = self.in_register(node.args[2], RCX);
        self.put(encode::LOAD_U32, RCX, memory(key, layout::STRING_HASH));
        self.search_hash_part(node.args[2], elsewhere);
        self.copy(node.result(), RAX);
        asm!(self.code; =>done);
    }

    /// Looks in the cache for a field of the table itself, and leaves all else to the stub.
    pub(super) fn find_inherited(&mut self, node: Placed<'a>) {
        let done = self.code.new_dynamic_label();
        let elsewhere = self.out_of_line(move |emitter| {
            emitter.find(Helper::FindInherited, Placed { args: &node.args[..2], ..node });
            asm!(emitter.code; jmp =>done);
        });
        let table = self.in_register(node.args[0], RAX);
        self.put(encode::LOAD_U32, RCX, memory(table, layout::SHAPE));
        self.load_into(RDX, node.args[2]);
        asm!(self.code
            ; xor edx, ecx
            ; and edx, [r15 + layout::LOOKUP_MASK]
            ; shl edx, layout::LOOKUP_SIZE.ilog2() as i8
            ; add rdx, [r15 + layout::LOOKUPS]
            ; cmp ecx, [BYTE rdx + layout::LOOKUP_SHAPE as i8]
            ; jne =>elsewhere
            ; mov rcx, [BYTE rdx + layout::LOOKUP_KEY as i8]
        );
        self.with_word_operand(encode::Alu::Cmp.form(), RCX, node.args[1]);
        asm!(self.code
            ; jne =>elsewhere
            ; movsx rcx, WORD [BYTE rdx + layout::LOOKUP_FIELD as i8]
            ; shl rcx, 4
            ; js =>elsewhere
        );
        encode::alu(&mut self.code, encode::Alu::Add, RCX, memory(table, layout::FIELDS));
        asm!(self.code; cmp BYTE [rcx], Tag::Nil as i8; je =>elsewhere);
        self.copy(node.result(), RCX);
        asm!(self.code; =>done);
    }

    pub(super) fn find_entry(&mut self, node: Placed) {
        let done = self.code.new_dynamic_label();
        let absent =
            self.out_of_line(move |emitter| asm!(emitter.code; mov rax, QWORD NIL_SLOT.as_ptr() as i64; jmp =>done));
        self.load_into(RDX, node.args[0]);
        self.load_into(RCX, node.args[2]);
        self.search_hash_part(node.args[1], absent);
        asm!(self.code; =>done);
        self.copy(node.result(), RAX);
    }

    /// Puts in `rax` the entry that has this very string, whose hash is in `ecx`, in the hash part or null in `rdx`.
    fn search_hash_part(&mut self, string: Operand, absent: DynamicLabel) {
        asm!(self.code
            ; test rdx, rdx
            ; jz =>absent
            ; and ecx, [BYTE rdx + layout::HASH_MASK as i8]
            ; mov rax, [BYTE rdx + layout::HASH_BUCKETS as i8]
            ; mov eax, [rax + rcx * 4]
        );
        let (key, probe) = (self.in_register(string, RCX), self.code.new_dynamic_label());
        let other = self.out_of_line(move |emitter| {
            asm!(emitter.code; mov eax, [BYTE rax + layout::ENTRY_NEXT as i8]; jmp =>probe);
        });
        asm!(self.code; =>probe; test eax, eax; jz =>absent; add rax, rdx);
        encode::alu(&mut self.code, encode::Alu::Cmp, key, memory(RAX, layout::ENTRY_KEY));
        asm!(self.code; jne =>other; cmp BYTE [BYTE rax + layout::ENTRY_KEY_TAG as i8], Tag::String as i8; jne =>other);
    }
}
