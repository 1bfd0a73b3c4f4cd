//! The basic functions.

mod collect;
mod compile;
mod convert;
mod errors;
mod iterate;
mod load;
mod raw;

pub use collect::collectgarbage;
pub(crate) use compile::read_file;
pub use compile::{LoadError, Loaded, Mode, compile_chunk, compile_file, without_preamble};
pub use convert::{check_text_result, plain_text, text_of};
pub use iterate::{IPAIRS_STEP, NEXT};
pub(super) use load::load_into;

use crate::Context;
use crate::object::{Builtin, Intrinsic, Pending, Writes};
use crate::objects::LOADED;

static FUNCTIONS: [Builtin; 21] = [
    Builtin::new("assert", errors::assert).intrinsic(Intrinsic::Assert),
    Builtin::new("collectgarbage", collect::collectgarbage),
    Builtin::new("dofile", load::dofile),
    Builtin::new("error", errors::error).intrinsic(Intrinsic::Error),
    Builtin::new("getmetatable", raw::getmetatable).intrinsic(Intrinsic::GetMetatable),
    Builtin::new("ipairs", iterate::ipairs).intrinsic(Intrinsic::Ipairs),
    Builtin::new("load", load::load),
    Builtin::new("loadfile", load::loadfile),
    Builtin::new("pairs", iterate::pairs).intrinsic(Intrinsic::Pairs),
    Builtin::new("pcall", errors::pcall).intrinsic(Intrinsic::Pcall),
    Builtin::new("rawequal", raw::rawequal).intrinsic(Intrinsic::RawEqual),
    Builtin::new("rawget", raw::rawget).intrinsic(Intrinsic::RawGet),
    Builtin::new("rawlen", raw::rawlen).intrinsic(Intrinsic::RawLen),
    Builtin::new("rawset", raw::rawset).intrinsic(Intrinsic::RawSet).writes(Writes::Entry),
    Builtin::new("select", iterate::select).intrinsic(Intrinsic::Select),
    Builtin::new("setmetatable", raw::setmetatable).intrinsic(Intrinsic::SetMetatable).writes(Writes::Metatable),
    Builtin::new("tonumber", convert::tonumber).intrinsic(Intrinsic::ToNumber),
    Builtin::new("tostring", convert::tostring).intrinsic(Intrinsic::ToString),
    Builtin::new("type", convert::type_of).intrinsic(Intrinsic::Type),
    Builtin::new("warn", errors::warn),
    Builtin::new("xpcall", errors::xpcall).intrinsic(Intrinsic::Xpcall),
];

/// Adds the basic functions to the globals.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let globals = context.objects.globals();
    context.add_builtins(globals, &FUNCTIONS)?;
    context.set_named(globals, "next", &NEXT)?;
    context.set_named(globals, "print", &convert::PRINT)?;
    context.set_named(globals, "_G", globals)?;
    let version = context.objects.string(context.objects.version.to_string());
    context.set_named(globals, "_VERSION", version)?;
    let loaded = context.registry_table(LOADED)?;
    context.set_named(loaded, "_G", globals)
}
