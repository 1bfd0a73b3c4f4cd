//! Every offset that compiled code uses.

use std::mem::offset_of;

use perilune_vm::Context;
use perilune_vm::compiled::Compiled;
use perilune_vm::exec::Dispatchers;
use perilune_vm::heap::{Header, Heap, Run};
use perilune_vm::object::{
    Closure, Entry, HashPart, LookupEntry, LuaStr, NativeClosure, Proto, Shapes, Slot, Table, Thread, Userdata,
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
    PIECES = offset_of!(Context, objects) + Objects::PIECES_OFFSET;
    LOOKUPS = offset_of!(Context, objects.shapes) + Shapes::CACHE_START_OFFSET;
    LOOKUP_MASK = offset_of!(Context, objects.shapes) + Shapes::CACHE_MASK_OFFSET;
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

    AUX = Header::AUX_OFFSET;
    GUARD = Header::GUARD_OFFSET;
    FLAGS = Header::FLAGS_OFFSET;
    EXTRA = Header::EXTRA_OFFSET;

    TABLE_SIZE = size_of::<Table>();
    SHAPE = Table::SHAPE_OFFSET;
    METATABLE = offset_of!(Table, metatable);
    FIELDS = Table::FIELDS_OFFSET;
    ARRAY = Table::ARRAY_OFFSET;
    LENGTH = Table::LENGTH_OFFSET;
    CAPACITY = Table::CAPACITY_OFFSET;
    HASH = Table::HASH_OFFSET;

    HASH_MASK = HashPart::MASK_OFFSET;
    HASH_BUCKETS = HashPart::BUCKETS_OFFSET;
    HASH_SEED = HashPart::SEED_OFFSET;
    ENTRY_KEY_TAG = Entry::KEY_TAG_OFFSET;
    ENTRY_KEY = Entry::KEY_BITS_OFFSET;
    ENTRY_NEXT = Entry::NEXT_OFFSET;

    STRING_LENGTH = offset_of!(LuaStr, length);
    STRING_HASH = LuaStr::HASH_OFFSET;
    STRING_DATA = LuaStr::DATA_OFFSET;

    CLOSURE_SIZE = size_of::<Closure>();
    CLOSURE_FAMILY = Closure::FAMILY_OFFSET;
    CLOSURE_PROTO = Closure::PROTO_OFFSET;
    CLOSURE_CELLS = Closure::CELLS_OFFSET;

    PROTO_ENTRY = Proto::ENTRY_OFFSET;
    PROTO_HEAT = offset_of!(Proto, code_heat);

    USERDATA_METATABLE = offset_of!(Userdata, metatable);
    NATIVE_FUNCTION = offset_of!(NativeClosure, function);
    NATIVE_VALUES = NativeClosure::VALUES_OFFSET;

    STATUS = Thread::STATUS_OFFSET;
    HAS_HOOK = Thread::RESYNC_OFFSET;
    THREAD_STACK = Thread::STACK_OFFSET;
    THREAD_CAPACITY = Thread::CAPACITY_OFFSET;
    THREAD_FRAME = Thread::FRAME_OFFSET;
    UNYIELDABLE_FROM = Thread::UNYIELDABLE_FROM_OFFSET;
    RESUMER = Thread::RESUMER_OFFSET;
    CLOSE_TOP = Thread::CLOSE_TOP_OFFSET;
}

// Pairs that are written or read as one word.
const _: () = assert!(IS_STALE == SIGNAL + 1 && CAPACITY == LENGTH + 4);
const _: () = assert!(FRAME_FLAGS == FRAME_TAG + 1 && FRAME_BACK == FRAME_TAG + 4);
// Offsets that are encoded in a byte.
const _: () = assert!(RESUMER < 128 && UNYIELDABLE_FROM < 128 && NATIVE_FUNCTION < 128 && STACK_LIMIT < 128);
const _: () = assert!(POLL_LIMIT >= -128 && THREAD < 128 && RESULT_COUNT < 128 && IS_STALE < 128);
