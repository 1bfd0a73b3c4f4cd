//! The `string` library, and the metatable that all strings share.

mod arithmetic;
mod bytes;
mod format;
mod pack;
mod patterns;
mod prepared;
mod search;
mod substitute;

pub use self::prepared::{PreparedPattern, Verdict};
pub use self::search::position_of;
use crate::Context;
use crate::native::{Call, NativeResult};
use crate::object::{Builtin, Intrinsic, Pending};

static FUNCTIONS: [Builtin; 17] = [
    Builtin::new("byte", bytes::byte).intrinsic(Intrinsic::StringByte),
    Builtin::new("char", bytes::char).intrinsic(Intrinsic::StringChar),
    Builtin::new("dump", dump),
    Builtin::new("find", search::find).intrinsic(Intrinsic::StringFind),
    Builtin::new("format", format::format).intrinsic(Intrinsic::StringFormat),
    Builtin::new("gmatch", search::gmatch),
    Builtin::new("gsub", substitute::gsub),
    Builtin::new("len", bytes::len).intrinsic(Intrinsic::StringLen),
    Builtin::new("lower", bytes::lower).intrinsic(Intrinsic::StringLower),
    Builtin::new("match", search::first_match).intrinsic(Intrinsic::StringMatch),
    Builtin::new("pack", pack::pack),
    Builtin::new("packsize", pack::packsize),
    Builtin::new("rep", bytes::rep).intrinsic(Intrinsic::StringRep),
    Builtin::new("reverse", bytes::reverse).intrinsic(Intrinsic::StringReverse),
    Builtin::new("sub", bytes::sub).intrinsic(Intrinsic::StringSub),
    Builtin::new("unpack", pack::unpack),
    Builtin::new("upper", bytes::upper).intrinsic(Intrinsic::StringUpper),
];

/// Opens the library, and gives strings their methods and their arithmetic.
pub fn open(context: &mut Context) -> Result<(), Pending> {
    let library = context.new_library("string", &FUNCTIONS)?;
    let metatable = context.objects.new_dictionary(arithmetic::METAMETHODS.len() + 1);
    context.add_builtins(metatable, &arithmetic::METAMETHODS)?;
    context.set_named(metatable, "__index", library)?;
    let any_string = context.objects.string("");
    context.objects.set_metatable(any_string.into(), Some(metatable));
    Ok(())
}

fn dump(call: &mut Call) -> NativeResult {
    let is_script = call.arg(1).as_closure().is_some();
    call.check(is_script || !call.objects.version.rules().dump_blames_argument, 1, "Lua function expected")?;
    let Some(closure) = call.function(1)?.as_closure() else { return Err(call.error("unable to dump given function")) };
    let (prototype, strip) = (call.current_proto(closure).prototype.clone(), call.arg(2).is_truthy());
    let chunk =
        call.metered(prototype.source.bytes.len(), |meter| crate::chunk::dump_metered(&prototype, strip, meter))?;
    let chunk = chunk.ok_or_else(|| call.error("unable to dump given function"))?;
    let chunk = call.new_string(&chunk)?;
    call.ret(chunk)
}
