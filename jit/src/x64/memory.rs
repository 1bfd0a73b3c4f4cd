//! Loads, stores, allocation, and a table's border.

use dynasmrt::DynasmApi;
use perilune_vm::heap::cell_size;
use perilune_vm::object::Tag;

use super::encode::{self, CONTEXT, RAX, RCX, RDX, memory};
use super::operands::Source;
use super::{Emitter, Placed};
use crate::helpers::Helper;
use crate::ir::{Access, Width};
use crate::layout;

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
}
