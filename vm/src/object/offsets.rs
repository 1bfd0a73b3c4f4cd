//! Where compiled code finds the fields that are not public, since a wrong value in one would forge a pointer.

use super::{Closure, Entry, HashPart, LuaStr, NativeClosure, Proto, Shapes, Table, Thread};
use crate::heap::Header;

macro_rules! offsets {
    ($($type:ty { $($name:ident = $($field:ident).+,)* })*) => {
        $(impl $type {
            $(pub const $name: usize = std::mem::offset_of!(Self, $($field).+);)*
        })*
    };
}

offsets! {
    Header {
        AUX_OFFSET = aux,
        GUARD_OFFSET = guard,
        FLAGS_OFFSET = flags,
        EXTRA_OFFSET = extra,
    }
    Table {
        SHAPE_OFFSET = layout,
        FIELDS_OFFSET = fields,
        ARRAY_OFFSET = array,
        LENGTH_OFFSET = length,
        CAPACITY_OFFSET = capacity,
        HASH_OFFSET = hash,
    }
    HashPart {
        USED_OFFSET = used,
        ITEMS_OFFSET = items,
        MASK_OFFSET = mask,
        BUCKETS_OFFSET = buckets,
        SEED_OFFSET = seed,
    }
    Entry {
        KEY_TAG_OFFSET = key_tag,
        NEXT_OFFSET = next,
        KEY_BITS_OFFSET = key_bits,
    }
    LuaStr {
        DATA_OFFSET = data,
        HASH_OFFSET = hash,
    }
    Closure {
        FAMILY_OFFSET = family,
        PROTO_OFFSET = proto,
        CELLS_OFFSET = cells,
    }
    NativeClosure {
        ENTRY_OFFSET = entry,
    }
    Proto {
        ENTRY_OFFSET = entry,
    }
    Thread {
        STATUS_OFFSET = status,
        RESYNC_OFFSET = resync,
        STACK_OFFSET = stack,
        CAPACITY_OFFSET = capacity,
        FRAME_OFFSET = frame,
        CLOSE_TOP_OFFSET = close_top,
        UNYIELDABLE_FROM_OFFSET = unyieldable_from,
        RESUMER_OFFSET = resumer,
        COUNTDOWN_OFFSET = hook.countdown,
    }
    Shapes {
        CACHE_START_OFFSET = cache_start,
        CACHE_MASK_OFFSET = cache_mask,
        RECENT_SHAPE_OFFSET = recent_keys.shape,
        RECENT_COUNT_OFFSET = recent_keys.count,
        RECENT_KEYS_OFFSET = recent_keys.keys,
    }
}
