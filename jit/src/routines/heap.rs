//! Allocation, and a table's border. Their twins are `Heap::bump` and `Table::border`.

use perilune_vm::heap::cell_size;
use perilune_vm::object::Tag;

use super::native::call_helper;
use super::{Assembly, Output};
use crate::helpers::Helper;
use crate::ir::IntOp;
use crate::layout;
use crate::masm::{EQUAL, MacroAssembler, Source, u8_at, u32_at, word_at};
use crate::target::{CONTEXT, S0, S1, S2};

/// Takes an uninitialised cell from the free run of a size class.
pub fn allocate(asm: &mut Assembly, class: u8, output: Output) {
    let run = layout::RUNS + i32::from(class) * layout::RUN;
    let (cursor, limit) = (word_at(CONTEXT, run + layout::RUN_CURSOR), word_at(CONTEXT, run + layout::RUN_LIMIT));
    let (cell, done) = (output.result.expect("an unused allocation is removed"), asm.label());
    let refill = asm.slow_path(done, move |asm| {
        call_helper(asm, Helper::Refill, &[CONTEXT.into(), i32::from(class).into()], output);
    });
    asm.load(cell, cursor);
    asm.branch(EQUAL, cell, limit, refill);
    asm.load(S0, Source::Address(cell, cell_size(class.into()) as i32));
    asm.store(cursor, S0);
    asm.bind(done);
}

/// `#table`. It is the length of the array part, unless that ends in a nil, which the vm then trims.
pub fn border(asm: &mut Assembly, table: Source, output: Output) {
    let (length, tag, done) = (S1, S2, asm.label());
    let trim = asm.slow_path(done, move |asm| {
        asm.branch(EQUAL, length, 0, done);
        call_helper(asm, Helper::Border, &[table], output.redirected(length));
    });
    let table = asm.in_register(table, S0);
    asm.load(length, u32_at(table, layout::LENGTH));
    asm.load(tag, word_at(table, layout::ARRAY));
    asm.update(IntOp::Sub, tag, length);
    asm.branch(EQUAL, u8_at(tag, layout::ITEM_TAG), Tag::Nil, trim);
    asm.bind(done);
    output.set(asm, length);
}
