//! Loads, stores, allocation, and the parts of tables that take a loop or a branch to read.

use dynasmrt::{DynamicLabel, DynasmApi};
use perilune_vm::heap::cell_size;
use perilune_vm::object::Tag;

use super::encode::{self, CONTEXT, RAX, RCX, RDX, memory};
use super::operands::Source;
use super::{Emitter, Placed};
use crate::helpers::{Helper, NIL_SLOT};
use crate::ir::{Access, Width};
use crate::layout;
use crate::regalloc::Operand;

impl<'a> Emitter<'a> {
    pub(super) fn load(&mut self, access: Access, node: Placed) {
        let form = match access.width {
            Width::U8 => encode::LOAD_U8,
            Width::U32 => encode::LOAD_U32,
            Width::I32 => encode::LOAD_I32,
            Width::Word => encode::LOAD,
            Width::Float => encode::LOAD_FLOAT,
        };
        let rm = self.address(access, node.args);
        self.put(form, node.result(), rm);
    }

    pub(super) fn store(&mut self, access: Access, node: Placed) {
        let (rm, value) = (self.address(access, node.args), node.args[1]);
        match (access.width, self.small_constant(value)) {
            (Width::Word | Width::Float, _) => self.store_source(rm, self.source(value), RDX),
            (Width::U8, Some(constant)) => {
                self.put(encode::STORE_CONSTANT_8, 0, rm);
                self.code.push(constant as u8);
            }
            (_, Some(constant)) => {
                self.put(encode::STORE_CONSTANT_32, 0, rm);
                self.code.push_i32(constant);
            }
            (width, None) => {
                let register = self.in_register(value, RDX);
                self.put(if width == Width::U8 { encode::STORE_8 } else { encode::STORE_32 }, register, rm);
            }
        }
    }

    pub(super) fn allocate(&mut self, class: u8, node: Placed<'a>) {
        let (run, cell, done) =
            (layout::RUNS + i32::from(class) * layout::RUN, node.result(), self.code.new_dynamic_label());
        let refill = self.out_of_line(move |emitter| {
            emitter.helper_with(Helper::Refill, vec![Source::Register(CONTEXT), Source::Word(class.into())], node);
            asm!(emitter.code; jmp =>done);
        });
        self.put(encode::LOAD, cell, memory(CONTEXT, run));
        encode::alu(&mut self.code, encode::Alu::Cmp, cell, memory(CONTEXT, run + layout::RUN_LIMIT));
        asm!(self.code; je =>refill);
        self.put(encode::LEA, RAX, memory(cell, cell_size(class.into()) as i32));
        self.put(encode::STORE, RAX, memory(CONTEXT, run));
        asm!(self.code; =>done);
    }

    pub(super) fn border(&mut self, node: Placed<'a>) {
        let done = self.code.new_dynamic_label();
        let trim = self.out_of_line(move |emitter| {
            emitter.helper_with(
                Helper::Border,
                vec![emitter.source(node.args[0])],
                Placed { result: Some(RCX), ..node },
            );
            asm!(emitter.code; jmp =>done);
        });
        let table = self.in_register(node.args[0], RAX);
        self.put(encode::LOAD_U32, RCX, memory(table, layout::LENGTH));
        self.put(encode::LOAD, RDX, memory(table, layout::ARRAY));
        asm!(self.code
            ; mov rax, rcx
            ; add rax, rax
            ; jz =>done
            ; cmp BYTE [rdx + rax * 8 - 16], Tag::Nil as i8
            ; je =>trim
            ; =>done
        );
        node.result.into_iter().for_each(|result| self.copy(result, RCX));
    }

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
        self.far(0xE8, if helper == Helper::Find { self.stubs.find } else { self.stubs.find_inherited });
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
