//! Every offset that compiled code uses.

use std::mem::offset_of;

use perilune_vm::Context;
use perilune_vm::compiled::Compiled;
use perilune_vm::exec::Dispatchers;
use perilune_vm::heap::{Header, Heap, Run};
use perilune_vm::object::{
    Closure, Entry, HashPart, LookupEntry, LuaStr, NativeClosure, Proto, Slot, Table, Thread, Userdata,
};
use perilune_vm::runtime::{FRAME_HEADER, FrameHeader, Interrupts, Objects, SignalSlot, Stack};

macro_rules! offsets {
    ($($name:ident = $value:expr;)*) => {
        $(pub const $name: i32 = $value as i32;)*
    };
}

offsets! {
    SLOT = size_of::<Slot>();
    SLOT_BITS = Slot::BITS_OFFSET;
    SLOT_MARKS = Slot::MARKS_OFFSET;

    POLL_LIMIT = Context::INTERRUPTS_OFFSET + Interrupts::POLL_LIMIT_OFFSET as isize;
    STACK_LIMIT = offset_of!(Context, stack) + Stack::LIMIT_OFFSET;
    STACK_BASE = offset_of!(Context, stack) + Stack::BASE_OFFSET;
    TOP_FRAME = offset_of!(Context, stack) + Stack::FRAME_OFFSET;
    TOP = offset_of!(Context, stack) + Stack::TOP_OFFSET;
    DEPTH = offset_of!(Context, dispatchers) + Dispatchers::DEPTH_OFFSET;
    RESUME_POINTS = offset_of!(Context, objects.code) + Compiled::RESUME_POINTS_OFFSET;
    RESULTS = offset_of!(Context, stack) + Stack::RESULTS_OFFSET;
    RESULT_COUNT = offset_of!(Context, stack) + Stack::RESULT_COUNT_OFFSET;
    SIGNAL = offset_of!(Context, pending) + SignalSlot::SIGNAL_OFFSET;
    IS_STALE = offset_of!(Context, objects.code.resync);
    PAYLOAD = offset_of!(Context, pending) + SignalSlot::PAYLOAD_OFFSET;
    THREAD = offset_of!(Context, stack) + Stack::THREAD_OFFSET;
    RUNS = offset_of!(Context, objects.heap) + Heap::RUNS_OFFSET;
    BUDGET = offset_of!(Context, objects.heap) + Heap::BUDGET_OFFSET;
    SAVED_REGISTERS = offset_of!(Context, objects.code) + Compiled::REGISTERS_OFFSET;
    GUARD_COUNTDOWN = offset_of!(Context, stress.guard_countdown);
    BYTE_STRINGS = offset_of!(Context, objects) + Objects::BYTE_STRINGS_OFFSET;
    LOOKUPS = offset_of!(Context, objects.shapes.cache_start);
    LOOKUP_MASK = offset_of!(Context, objects.shapes.cache_mask);
    LOOKUP_SIZE = size_of::<LookupEntry>();
    LOOKUP_KEY = offset_of!(LookupEntry, key);
    LOOKUP_SHAPE = offset_of!(LookupEntry, shape);
    LOOKUP_FIELD = offset_of!(LookupEntry, lookup.field);
    LOOKUP_IS_FINAL = offset_of!(LookupEntry, lookup.is_final);
    LOOKUP_PARENT = offset_of!(LookupEntry, lookup.parent);
    RUN = size_of::<Run>();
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
    HAS_HOOK = offset_of!(Thread, resync);
    THREAD_STACK = offset_of!(Thread, stack);
    THREAD_CAPACITY = offset_of!(Thread, capacity);
    THREAD_FRAME = offset_of!(Thread, frame);
    UNYIELDABLE_FROM = offset_of!(Thread, unyieldable_from);
    RESUMER = offset_of!(Thread, resumer);
    CLOSE_TOP = offset_of!(Thread, close_top);
}

// Pairs that are written or read as one word.
const _: () = assert!(IS_STALE == SIGNAL + 1 && CAPACITY == LENGTH + 4);
const _: () = assert!(FRAME_FLAGS == FRAME_TAG + 1 && FRAME_BACK == FRAME_TAG + 4);
// Offsets that are encoded in a byte.
const _: () = assert!(RESUMER < 128 && UNYIELDABLE_FROM < 128 && NATIVE_FUNCTION < 128 && STACK_LIMIT < 128);
const _: () = assert!(POLL_LIMIT >= -128 && THREAD < 128 && RESULT_COUNT < 128 && IS_STALE < 128);
