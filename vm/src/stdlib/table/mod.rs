//! The `table` library.
//!
//! Every function first tries the array part directly. Its general form goes through `__index`, `__newindex` and
//! `__len` an element at a time, with its place kept in the frame.

mod concat;
mod create;
mod edit;
mod list;
mod quicksort;
mod sort;
mod sort_keys;
mod transfer;
mod varargs;

use crate::Context;
use crate::object::{Builtin, Intrinsic, Pending, Writes};

static FUNCTIONS: [Builtin; 7] = [
    Builtin::new("concat", concat::concat),
    Builtin::new("insert", edit::insert).intrinsic(Intrinsic::TableInsert).writes(Writes::Insertion),
    Builtin::new("move", edit::move_range).writes(Writes::Destination),
    Builtin::new("pack", varargs::pack),
    Builtin::new("remove", edit::remove).intrinsic(Intrinsic::TableRemove).writes(Writes::Removal),
    Builtin::new("sort", sort::sort).writes(Writes::Items),
    Builtin::new("unpack", varargs::unpack).intrinsic(Intrinsic::TableUnpack),
];

static CREATE: [Builtin; 1] = [Builtin::new("create", create::create)];

/// Opens the library.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let library = context.new_library("table", &FUNCTIONS)?;
    if context.objects.version.rules().has_table_create { context.add_builtins(library, &CREATE) } else { Ok(()) }
}
