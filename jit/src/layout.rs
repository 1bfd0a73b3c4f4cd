//! Every offset that compiled code uses, and the vm's constants that its routines depend on.

use std::mem::offset_of;

use perilune_vm::compiled::{Compiled, RawResult};
use perilune_vm::exec::Dispatchers;
use perilune_vm::heap::{Header, Heap, Run};
use perilune_vm::object::{
    Borrowable, Builtin, Closure, Entry, HashPart, Lookup, LookupEntry, LuaStr, NativeClosure, Origin, Proto, Resync,
    ShapeId, Shapes, Slot, Table, Thread, Userdata,
};
use perilune_vm::runtime::{FRAME_HEADER, FrameHeader, Interrupts, Objects, SignalSlot, Stack};
use perilune_vm::{Context, bytecode, exec, runtime};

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

    POLL_LIMIT = Context::INTERRUPTS_OFFSET + Interrupts::POLL_LIMIT_OFFSET as isize;
    ACTIVITY = Context::INTERRUPTS_OFFSET + Interrupts::ACTIVITY_OFFSET as isize;
    STACK_LIMIT = offset_of!(Context, stack) + Stack::LIMIT_OFFSET;
    STACK_BASE = offset_of!(Context, stack) + Stack::BASE_OFFSET;
    TOP_FRAME = offset_of!(Context, stack) + Stack::FRAME_OFFSET;
    TOP = offset_of!(Context, stack) + Stack::TOP_OFFSET;
    DEPTH = offset_of!(Context, dispatchers) + Dispatchers::DEPTH_OFFSET;
    RESUME_POINTS = offset_of!(Context, objects.code) + Compiled::RESUME_POINTS_OFFSET;
    RESULTS = offset_of!(Context, stack) + Stack::RESULTS_OFFSET;
    RESULT_COUNT = offset_of!(Context, stack) + Stack::RESULT_COUNT_OFFSET;
    SIGNAL = offset_of!(Context, pending) + SignalSlot::SIGNAL_OFFSET;
    RESYNC = offset_of!(Context, objects.code.resync);
    PAYLOAD = offset_of!(Context, pending) + SignalSlot::PAYLOAD_OFFSET;
    THREAD = offset_of!(Context, stack) + Stack::THREAD_OFFSET;
    RUNS = offset_of!(Context, objects.heap) + Heap::RUNS_OFFSET;
    BUDGET = offset_of!(Context, objects.heap) + Heap::BUDGET_OFFSET;
    SAVED_REGISTERS = offset_of!(Context, objects.code) + Compiled::REGISTERS_OFFSET;
    GUARD_COUNTDOWN = offset_of!(Context, stress.guard_countdown);
    BYTE_STRINGS = offset_of!(Context, objects) + Objects::BYTE_STRINGS_OFFSET;
    INDEX_NAME = offset_of!(Context, objects) + Objects::INDEX_NAME_OFFSET;
    PIECES = offset_of!(Context, objects) + Objects::PIECES_OFFSET;
    HIDES_KEYS = offset_of!(Context, objects) + Objects::HIDES_KEYS_OFFSET;
    PASSED_HOLES = offset_of!(Context, objects) + Objects::PASSED_HOLES_OFFSET;
    FOUND_ITEM = offset_of!(Context, objects) + Objects::FOUND_ITEM_OFFSET;
    LOOKUPS = offset_of!(Context, objects.shapes) + Shapes::CACHE_START_OFFSET;
    LOOKUP_MASK = offset_of!(Context, objects.shapes) + Shapes::CACHE_MASK_OFFSET;
    RECENT_SHAPE = offset_of!(Context, objects.shapes) + Shapes::RECENT_SHAPE_OFFSET;
    RECENT_KEY_COUNT = offset_of!(Context, objects.shapes) + Shapes::RECENT_COUNT_OFFSET;
    RECENT_KEYS = offset_of!(Context, objects.shapes) + Shapes::RECENT_KEYS_OFFSET;
    LOOKUP_SHIFT = size_of::<LookupEntry>().ilog2();
    LOOKUP_KEY = offset_of!(LookupEntry, key);
    LOOKUP_SHAPE = offset_of!(LookupEntry, shape);
    LOOKUP_FIELD = offset_of!(LookupEntry, lookup.field);
    LOOKUP_IS_FINAL = offset_of!(LookupEntry, lookup.is_final);
    LOOKUP_ASKS_METATABLE = offset_of!(LookupEntry, lookup.asks_metatable);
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
    ITEM = Origin::PAYLOAD_SIZE;
    ITEM_TAG = Origin::TAG_OFFSET;

    HASH_USED = HashPart::USED_OFFSET;
    HASH_ITEMS = HashPart::ITEMS_OFFSET;
    HASH_ENTRIES = size_of::<HashPart>();
    ENTRY = size_of::<Entry>();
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

    BUILTIN_FUNCTION = offset_of!(Builtin, function);
    VALUE_KEY = Userdata::PAYLOAD_OFFSET + offset_of!(Borrowable, key);
    VALUE_BORROWS = Userdata::PAYLOAD_OFFSET + offset_of!(Borrowable, borrows);
    VALUE_ADDRESS = Userdata::PAYLOAD_OFFSET + offset_of!(Borrowable, value);
    NATIVE_FUNCTION = offset_of!(NativeClosure, function);
    NATIVE_ENTRY = NativeClosure::ENTRY_OFFSET;
    NATIVE_VALUES = NativeClosure::VALUES_OFFSET;

    STATUS = Thread::STATUS_OFFSET;
    HAS_HOOK = Thread::RESYNC_OFFSET;
    THREAD_STACK = Thread::STACK_OFFSET;
    THREAD_CAPACITY = Thread::CAPACITY_OFFSET;
    THREAD_FRAME = Thread::FRAME_OFFSET;
    UNYIELDABLE_FROM = Thread::UNYIELDABLE_FROM_OFFSET;
    RESUMER = Thread::RESUMER_OFFSET;
    HOOK_COUNTDOWN = Thread::COUNTDOWN_OFFSET;
    CLOSE_TOP = Thread::CLOSE_TOP_OFFSET;
}

constants! {
    MAX_SHORT_STRING = bytecode::MAX_SHORT_STRING;
    MAX_QUICK_CHAIN = runtime::MAX_QUICK_CHAIN;
    DICTIONARY_SHAPE = ShapeId::DICTIONARY.0;
    OWNS_FIELDS = Table::OWNS_FIELDS;
    FIELD_IS_ABSENT = Lookup::ABSENT;

    SIGNAL_MARK = RawResult::SIGNAL;
    RESYNC_TO_CATCH = Resync::CATCH_BYTE;
    MAX_DEPTH = exec::MAX_DEPTH;
    NESTED_WINDOW = exec::NESTED_WINDOW;
    MAX_STACK_BYTES = runtime::MAX_STACK_BYTES;
    UNCHECKED_STACK_BYTES = runtime::UNCHECKED_STACK_BYTES;
}

pub const HASH_MULTIPLIER: i64 = HashPart::MULTIPLIER as i64;

// Sizes that are multiplied by with a shift.
const _: () = assert!(size_of::<Slot>().is_power_of_two() && size_of::<LookupEntry>().is_power_of_two());
// No shape lies between these two, which are all that have no field and no class.
const _: () = assert!(ShapeId::EMPTY.0 == 0 && DICTIONARY_SHAPE == 1);
// Pairs that are written or read as one word.
const _: () = assert!(RESYNC == SIGNAL + 1 && CAPACITY == LENGTH + 4);
const _: () = assert!(FRAME_FLAGS == FRAME_TAG + 1 && FRAME_BACK == FRAME_TAG + 4);
