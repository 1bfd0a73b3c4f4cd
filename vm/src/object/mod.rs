//! Values, and the layout of each kind of object. Reading one needs nothing else. Making or changing one is in `objects`.

mod builtin;
mod class;
mod event;
mod feedback;
mod foreign;
mod function;
mod handler;
mod hook;
mod interner;
mod offsets;
mod op;
mod plain_field;
mod proto;
mod resync;
mod revision;
mod seen;
mod shape;
mod slot;
mod string;
mod table;
mod targets;
mod thread;
mod value;

pub use builtin::{Builtin, Intrinsic, NativeFn, Pending, Returned, Writes};
pub use class::{Class, ClassId, Metamethod};
pub use event::Event;
pub use feedback::{
    CallFeedback, CallPath, FieldFeedback, FieldPath, IndexFeedback, IndexPath, LoopFeedback, LoopPath,
    OperatorFeedback, OperatorPath, Receiver,
};
pub use foreign::{Foreign, NativeClosure, PAYLOAD_ALIGNMENT, Userdata};
pub(crate) use foreign::{Owned, Role, Tail, payload_offset};
pub use function::{Closure, LuaCell};
pub(crate) use handler::{Form, Handler};
pub use hook::{Hook, HookEvents};
pub(crate) use hook::{HookState, Pause};
pub use interner::Interner;
pub use op::Op;
pub use plain_field::{Borrowable, PlainField, Scalar};
pub use proto::{Linked, Proto};
pub use resync::Resync;
pub(crate) use revision::{Claim, Revision};
pub use seen::Seen;
pub use shape::{Lookup, LookupEntry, MAX_FIELDS, Shape, ShapeId, Shapes};
pub use slot::{Marks, Slot};
pub use string::{LuaStr, MAX_PIECE, MAX_PIECES, MAX_STRING_LENGTH};
pub use table::{Entry, HashPart, Item, Items, Origin, Table, table_work};
pub(crate) use table::{KeySet, count_table_work};
pub use targets::Targets;
pub use thread::{Status, Thread};
pub use value::{Kind, Tag, Value};
