//! Every offset that compiled code uses, and the vm's constants that its routines depend on.

use std::mem::offset_of;

use perilune_vm::compiled::RawResult;
use perilune_vm::heap::{Header, Run};
use perilune_vm::object::{
    Closure, Entry, HashPart, Lookup, LookupEntry, LuaStr, NativeClosure, Proto, ShapeId, Slot, Table, Thread, Userdata,
};
use perilune_vm::runtime::{FRAME_HEADER, FrameHeader};
use perilune_vm::{Context, bytecode, exec, interpreter, runtime};

macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub const $name: i32 = $value as i32;)*
    };
}

constants! {
    SLOT = size_of::<Slot>();
    SLOT_SHIFT = size_of::<Slot>().ilog2();
    SLOT_BITS = Slot::BITS_OFFSET;
    SLOT_MARKS = Slot::MARKS_OFFSET;

    POLL_LIMIT = offset_of!(Context, poll_limit);
    STACK_LIMIT = offset_of!(Context, stack_limit);
    STACK_BASE = offset_of!(Context, stack_base);
    TOP_FRAME = offset_of!(Context, frame);
    TOP = offset_of!(Context, top);
    DEPTH = offset_of!(Context, depth);
    RESUME_POINTS = offset_of!(Context, compiled.resume_start);
    RESULTS = offset_of!(Context, results);
    RESULT_COUNT = offset_of!(Context, result_count);
    SIGNAL = offset_of!(Context, pending.signal);
    IS_STALE = offset_of!(Context, pending.is_stale);
    PAYLOAD = offset_of!(Context, pending.payload);
    THREAD = offset_of!(Context, thread);
    RUNS = offset_of!(Context, heap.runs);
    BUDGET = offset_of!(Context, heap.budget);
    SAVED_REGISTERS = offset_of!(Context, jit.registers);
    GUARD_COUNTDOWN = offset_of!(Context, stress.guard_countdown);
    BYTE_STRINGS = offset_of!(Context, byte_strings);
    LOOKUPS = offset_of!(Context, shapes.cache_start);
    LOOKUP_MASK = offset_of!(Context, shapes.cache_mask);
    LOOKUP_SHIFT = size_of::<LookupEntry>().ilog2();
    LOOKUP_KEY = offset_of!(LookupEntry, key);
    LOOKUP_SHAPE = offset_of!(LookupEntry, shape);
    LOOKUP_FIELD = offset_of!(LookupEntry, lookup.field);
    LOOKUP_IS_FINAL = offset_of!(LookupEntry, lookup.is_final);
    LOOKUP_PARENT = offset_of!(LookupEntry, lookup.parent);
    RUN = size_of::<Run>();
    RUN_CURSOR = offset_of!(Run, cursor);
    RUN_LIMIT = offset_of!(Run, limit);

    HEADER_SIZE = FRAME_HEADER;
    FRAME_TAG = offset_of!(FrameHeader, tag) as i32 - HEADER_SIZE;
    FRAME_FLAGS = offset_of!(FrameHeader, flags) as i32 - HEADER_SIZE;
    FRAME_BACK = offset_of!(FrameHeader, back) as i32 - HEADER_SIZE;
    FRAME_FUNCTION = offset_of!(FrameHeader, function) as i32 - HEADER_SIZE;
    FRAME_POINT = offset_of!(FrameHeader, point) as i32 - HEADER_SIZE;
    FRAME_OWNER = offset_of!(FrameHeader, owner) as i32 - HEADER_SIZE;
    VARARG_COUNT = SLOT_BITS - SLOT - HEADER_SIZE;

    AUX = offset_of!(Header, aux);
    GUARD = offset_of!(Header, guard);
    FLAGS = offset_of!(Header, flags);
    EXTRA = offset_of!(Header, extra);

    TABLE_SIZE = size_of::<Table>();
    SHAPE = offset_of!(Table, shape);
    METATABLE = offset_of!(Table, metatable);
    FIELDS = offset_of!(Table, fields);
    ARRAY = offset_of!(Table, array);
    LENGTH = offset_of!(Table, length);
    CAPACITY = offset_of!(Table, capacity);
    HASH = offset_of!(Table, hash);

    HASH_MASK = offset_of!(HashPart, mask);
    HASH_BUCKETS = offset_of!(HashPart, buckets);
    HASH_SEED = offset_of!(HashPart, seed);
    ENTRY_KEY_TAG = offset_of!(Entry, key_tag);
    ENTRY_KEY = offset_of!(Entry, key_bits);
    ENTRY_NEXT = offset_of!(Entry, next);

    STRING_LENGTH = offset_of!(LuaStr, length);
    STRING_HASH = offset_of!(LuaStr, hash);
    STRING_DATA = offset_of!(LuaStr, data);

    CLOSURE_SIZE = size_of::<Closure>();
    CLOSURE_COUNT = offset_of!(Closure, count);
    CLOSURE_PROTO = offset_of!(Closure, proto);
    CLOSURE_CELLS = offset_of!(Closure, cells);

    PROTO_ENTRY = offset_of!(Proto, entry);
    PROTO_HEAT = offset_of!(Proto, code_heat);

    USERDATA_METATABLE = offset_of!(Userdata, metatable);
    NATIVE_FUNCTION = offset_of!(NativeClosure, function);
    NATIVE_VALUES = NativeClosure::VALUES_OFFSET;

    STATUS = offset_of!(Thread, status);
    HAS_HOOK = offset_of!(Thread, has_hook);
    THREAD_STACK = offset_of!(Thread, stack);
    THREAD_CAPACITY = offset_of!(Thread, capacity);
    THREAD_FRAME = offset_of!(Thread, frame);
    UNYIELDABLE_FROM = offset_of!(Thread, unyieldable_from);
    RESUMER = offset_of!(Thread, resumer);
    CLOSE_TOP = offset_of!(Thread, close_top);
}

constants! {
    MAX_SHORT_STRING = bytecode::MAX_SHORT_STRING;
    MAX_QUICK_CHAIN = interpreter::MAX_QUICK_CHAIN;
    DICTIONARY_SHAPE = ShapeId::DICTIONARY.0;
    FIELD_IS_ABSENT = Lookup::ABSENT;

    SIGNAL_MARK = RawResult::SIGNAL;
    MAX_DEPTH = exec::MAX_DEPTH;
    NESTED_WINDOW = exec::NESTED_WINDOW;
    MAX_STACK_BYTES = runtime::MAX_STACK_BYTES;
    UNCHECKED_STACK_BYTES = runtime::UNCHECKED_STACK_BYTES;
}

pub const HASH_MULTIPLIER: i64 = HashPart::MULTIPLIER as i64;

// Sizes that are multiplied by with a shift.
const _: () = assert!(size_of::<Slot>().is_power_of_two() && size_of::<LookupEntry>().is_power_of_two());
// Pairs that are written or read as one word.
const _: () = assert!(IS_STALE == SIGNAL + 1 && CAPACITY == LENGTH + 4);
const _: () = assert!(FRAME_FLAGS == FRAME_TAG + 1 && FRAME_BACK == FRAME_TAG + 4);
