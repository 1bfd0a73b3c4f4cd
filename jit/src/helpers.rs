//! The functions that compiled code calls which cannot signal, collect or run script code. Being in this table is what
//! spares a call its check. Each declares what it reads and writes; one that has a second result writes `RUNTIME`.

use perilune_vm::Context;
use perilune_vm::compiled::{Assembly, RawResult};
use perilune_vm::heap::Gc;
use perilune_vm::number::random::Xoshiro256;
use perilune_vm::number::{self, Number};
use perilune_vm::object::{Entry, Event, LuaStr, Slot, Table, Tag, Value};
use perilune_vm::packed::Packed;
use perilune_vm::runtime::{Cursor, Indexed};
use perilune_vm::stdlib::position::offsets;
use perilune_vm::stdlib::string::{PreparedPattern, Verdict, position_of};

use crate::effects::{Effects, Regions};
use crate::foreign::{Foreign, foreign};
use crate::rep::Rep;

/// A slot that holds nil, for lookups that find nothing. It is marked as an entry that is never revived.
pub static NIL_SLOT: [u64; 2] = [(Entry::SKIPPED as u64) << (8 * Slot::MARKS_OFFSET), 0];

/// A value that compiled code has passed as two words. Only compiled code makes one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Passed {
    tag: Tag,
    bits: u64,
}

impl Passed {
    pub fn get(self) -> Value {
        // SAFETY: compiled code passes the tag and the payload of a value.
        unsafe { Value::from_parts(self.tag, self.bits) }
    }
}

/// Slots of the running stack that compiled code has passed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Slots(*const Slot);

impl Slots {
    pub fn get<'a>(self, count: usize) -> &'a [Slot] {
        // SAFETY: compiled code passes slots of its outgoing frame, and says how many there are.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }

    fn set_pair(self, (first, second): (Value, Value)) {
        self.get(2)[0].set(first);
        self.get(2)[1].set(second);
    }
}

fn slot_address(slot: Option<&Slot>) -> usize {
    slot.map_or(NIL_SLOT.as_ptr() as usize, |slot| std::ptr::from_ref(slot) as usize)
}

macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident $rep:ident $(reads($($read:ident),*))? $(writes($($written:ident),*))?
        fn($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        /// See the module.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Helper {
            $($(#[$doc])* $name,)*
        }

        impl Helper {
            pub fn function(self) -> Foreign {
                match self {
                    $(Self::$name => foreign!(fn($($argument: $type),*) $(-> $result)? $body),)*
                }
            }

            pub fn rep(self) -> Rep {
                match self {
                    $(Self::$name => Rep::$rep,)*
                }
            }

            pub fn effects(self) -> Effects {
                match self {
                    $(Self::$name => Effects {
                        reads: Regions::empty() $($(| Regions::$read)*)?,
                        writes: Regions::empty() $($(| Regions::$written)*)?,
                    },)*
                }
            }
        }
    };
}

helpers! {
    FloatMod Float fn(left: f64, right: f64) -> f64 { number::float_mod(left, right) }
    TruncatedMod Float fn(left: f64, right: f64) -> f64 { number::truncated_mod(left, right) }
    Atan Float fn(y: f64, x: f64) -> f64 { y.atan2(x) }
    Tan Float fn(value: f64) -> f64 { value.tan() }
    Pow Float fn(left: f64, right: f64) -> f64 { number::float_pow(left, right) }
    Floor Float fn(value: f64) -> f64 { value.floor() }
    Ceil Float fn(value: f64) -> f64 { value.ceil() }
    Sin Float fn(value: f64) -> f64 { value.sin() }
    Cos Float fn(value: f64) -> f64 { value.cos() }
    Exp Float fn(value: f64) -> f64 { value.exp() }
    Log Float fn(value: f64) -> f64 { value.ln() }

    /// A random integer from 0 to `limit`.
    RandomUpTo Word reads(RUNTIME) writes(RUNTIME) fn(generator: &mut Xoshiro256, limit: u64) -> u64 { generator.up_to(limit) }

    /// `<` on two numbers, or `<=`.
    CompareNumbers Word fn(left: Passed, right: Passed, is_strict: bool) -> usize {
        let numbers = left.get().as_number().zip(right.get().as_number());
        numbers.is_some_and(|(left, right)| if is_strict { number::less_than(left, right) } else { number::less_equal(left, right) }).into()
    }
    /// Negative, zero or positive.
    CompareStrings Word fn(left: Gc<LuaStr>, right: Gc<LuaStr>) -> i64 { left.compare(&right) as i64 }
    RawEquals Word fn(left: Passed, right: Passed) -> usize { left.get().raw_equals(right.get()).into() }
    /// Whether neither of two tables or userdata has `__eq`.
    LackEq Word reads(METATABLE, TABLE) fn(context: &mut Context, left: Passed, right: Passed) -> usize {
        [left, right].into_iter().all(|value| context.objects.metamethod(value.get(), Event::Eq).is_nil()).into()
    }
    /// The last value of an integer loop, or nil.
    LastLoopValue Word writes(RUNTIME) fn(start: i64, limit: Passed, step: i64) -> RawResult {
        let limit = limit.get().as_number().unwrap_or(Number::Integer(0));
        Value::from(perilune_vm::exec::last_loop_value(start, limit, step)).into()
    }

    Refill Word writes(RUNTIME) fn(context: &mut Context, class: usize) -> usize { context.objects.refill(class).as_ptr() as usize }
    RequestPoll Nothing writes(RUNTIME) fn(context: &mut Context) { context.interrupts().request_poll() }
    Barrier Nothing writes(RUNTIME) fn(context: &mut Context, owner: Passed, value: Passed) {
        if value.get().is_collectable() {
            context.objects.guarded_store(owner.get(), value.get());
        }
    }
    Remember Nothing writes(RUNTIME) fn(context: &mut Context, table: Gc<Table>) { context.objects.remember(table.into()) }
    GrowFields Nothing reads(SHAPE) writes(SHAPE) fn(context: &mut Context, table: Gc<Table>) { context.objects.grow_fields(table) }

    /// The address of a key's slot, of a copy of its item, or of a nil slot.
    Find Word reads(LAYOUT, ITEM) writes(RUNTIME) fn(context: &mut Context, table: Gc<Table>, key: Passed) -> usize {
        slot_address(context.objects.find(&table, key.get()))
    }
    /// The same for a named field, through any `__index` tables. Null if that takes a metamethod.
    FindInherited Word reads(METATABLE, TABLE) fn(context: &mut Context, table: Gc<Table>, key: Gc<LuaStr>) -> usize {
        context.objects.find_inherited(table, key).map_or(0, slot_address)
    }
    /// Whether a table certainly has no metamethod for an event.
    Lacks Word reads(METATABLE, TABLE) fn(context: &mut Context, table: Gc<Table>, event: Event) -> usize {
        (context.objects.shapes.class_of(table.shape()).lacks(event) || context.objects.metamethod(table.into(), event).is_nil()).into()
    }
    /// Stores `table[key]` in a slot, if there is no function to call on the way. Says whether it was done.
    TryGet Word reads(METATABLE, TABLE) writes(SHAPE, RUNTIME)
    fn(context: &mut Context, table: Gc<Table>, key: Passed, slots: Slots) -> usize {
        let Indexed::Value(value) = context.objects.follow_index(table.into(), key.get()) else { return 0 };
        slots.get(1)[0].set(value);
        1
    }
    /// `table[key] = value`, if that needs no metamethod, error, collection or invalidation. Says whether it was done.
    TrySet Word reads(METATABLE, TABLE, WATCH) writes(TABLE)
    fn(context: &mut Context, table: Gc<Table>, key: Passed, value: Passed) -> usize {
        context.objects.try_assign(table, key.get(), value.get(), false).into()
    }
    /// `TrySet` for a string.
    TrySetString Word reads(METATABLE, TABLE, WATCH) writes(TABLE)
    fn(context: &mut Context, table: Gc<Table>, key: Gc<LuaStr>, value: Passed) -> usize {
        context.objects.try_assign_string(table, key, value.get()).into()
    }
    /// `TrySet` for `rawset`.
    TrySetRaw Word reads(TABLE, WATCH) writes(TABLE)
    fn(context: &mut Context, table: Gc<Table>, key: Passed, value: Passed) -> usize {
        context.objects.try_assign_raw(table, key.get(), value.get(), false).into()
    }
    /// `TrySet` for a named field.
    TrySetField Word reads(METATABLE, TABLE, WATCH) writes(LAYOUT, CAPACITY, FIELD)
    fn(context: &mut Context, table: Gc<Table>, key: Gc<LuaStr>, value: Passed) -> usize {
        context.objects.try_assign_field(table, key, value.get()).into()
    }
    /// `setmetatable`, if that needs no error or invalidation. Says whether it was done.
    TrySetMetatable Word reads(METATABLE, TABLE, WATCH) writes(SHAPE, METATABLE, WATCH)
    fn(context: &mut Context, table: Gc<Table>, metatable: Gc<Table>) -> usize {
        context.objects.try_set_metatable(table, metatable).into()
    }
    Border Word reads(ARRAY, LENGTH, ITEM) writes(LENGTH, CAPACITY) fn(table: Gc<Table>) -> i64 { table.border() }
    /// The cursor just past a key, or -1 if the table never had it.
    CursorAfter Word reads(TABLE) fn(context: &mut Context, table: Gc<Table>, key: Passed) -> u64 {
        context.objects.cursor_after(table, key.get()).map_or(u64::MAX, |cursor| cursor.0)
    }
    /// Stores the next key and value in two slots, and gives the new cursor. Gives -1 at the end.
    Advance Word reads(TABLE) writes(RUNTIME)
    fn(context: &mut Context, table: Gc<Table>, cursor: u64, slots: Slots) -> u64 {
        let mut cursor = Cursor(cursor);
        let Some(entry) = context.objects.advance_repeatably(table, &mut cursor) else {
            context.objects.count_passed_holes(table);
            return u64::MAX;
        };
        slots.set_pair(entry);
        cursor.0
    }
    /// Ends an `Advance` that has passed a long run of holes to find a key.
    CountHoles Nothing reads(TABLE) writes(RUNTIME) fn(context: &mut Context, table: Gc<Table>) {
        context.objects.count_passed_holes(table);
    }
    /// `Advance` for `next`. Says whether there was a key.
    AdvanceOnce Word reads(TABLE) writes(RUNTIME)
    fn(context: &mut Context, table: Gc<Table>, cursor: u64, slots: Slots) -> usize {
        context.objects.advance_once(table, Cursor(cursor)).map(|entry| slots.set_pair(entry)).is_some().into()
    }

    /// Joins strings and numbers. Gives null if there is anything else, or no memory.
    Join Word reads(RUNTIME) fn(context: &mut Context, slots: Slots, count: usize) -> Option<Gc<LuaStr>> {
        context.objects.try_join(slots.get(count))?.ok()
    }
    /// These two make a string of the first pieces of those in the context.
    JoinPieces Word reads(RUNTIME) fn(context: &mut Context, count: usize) -> Gc<LuaStr> {
        // SAFETY: compiled code has stored them, with no poll since.
        unsafe { context.objects.assemble_stored_pieces(Assembly::Join, count) }
    }
    FormatPieces Word reads(RUNTIME) fn(context: &mut Context, count: usize) -> Gc<LuaStr> {
        // SAFETY: as above.
        unsafe { context.objects.assemble_stored_pieces(Assembly::Format, count) }
    }
    /// Where plain text is found from a position on, or 0.
    FindText Word fn(subject: Gc<LuaStr>, needle: Gc<LuaStr>, position: i64) -> i64 {
        position_of(&subject, needle.bytes(), position).unwrap_or(0)
    }
    /// Whether a string has some text at an offset. It is at least that long.
    HasTextAt Word fn(subject: Gc<LuaStr>, start: usize, text: Gc<LuaStr>) -> usize {
        subject.has_at(start, &text).into()
    }
    /// Searches from a position on, and leaves the bounds of a match in the pattern.
    Search Word writes(RUNTIME) fn(pattern: &PreparedPattern, subject: Gc<LuaStr>, position: i64) -> Verdict {
        pattern.search(&subject, position)
    }
    /// The string of the lowest `length` bytes of a word, whose other bytes are zero.
    WordString Word fn(context: &mut Context, word: u64, length: usize) -> Gc<LuaStr> {
        context.objects.packed_string(Packed::from_parts(word.into(), length))
    }
    /// These four make no more than `MAX_PIECE` bytes.
    Lower Word fn(context: &mut Context, text: Gc<LuaStr>) -> Gc<LuaStr> {
        context.objects.edited_piece(text, Packed::lowercase, <[u8]>::make_ascii_lowercase)
    }
    Upper Word fn(context: &mut Context, text: Gc<LuaStr>) -> Gc<LuaStr> {
        context.objects.edited_piece(text, Packed::uppercase, <[u8]>::make_ascii_uppercase)
    }
    Reverse Word fn(context: &mut Context, text: Gc<LuaStr>) -> Gc<LuaStr> {
        context.objects.edited_piece(text, Packed::reversed, <[u8]>::reverse)
    }
    Repeat Word fn(context: &mut Context, text: Gc<LuaStr>, count: usize) -> Gc<LuaStr> { context.objects.repeated_piece(text, count) }
    /// `string.sub`. Gives null if there is no memory.
    Substring Word fn(context: &mut Context, text: Gc<LuaStr>, first: i64, last: i64) -> Option<Gc<LuaStr>> {
        context.objects.try_substring(text, offsets(first, last, text.bytes().len())).ok()
    }
    /// The same between two offsets.
    Part Word fn(context: &mut Context, text: Gc<LuaStr>, start: usize, end: usize) -> Option<Gc<LuaStr>> {
        context.objects.try_substring(text, start..end).ok()
    }
    /// `tostring` of a table, or null if its metatable may have a say.
    TableName Word reads(METATABLE, TABLE) fn(context: &mut Context, table: Gc<Table>) -> Option<Gc<LuaStr>> {
        context.objects.try_table_name(table)
    }
    ByteString Nothing writes(RUNTIME) fn(context: &mut Context, byte: u8) { context.objects.byte_string(byte); }
    VarargPosition Word fn(key: Passed) -> i64 { key.get().vararg_position() }
    /// `tonumber` of one value.
    ToNumber Word writes(RUNTIME) fn(value: Passed) -> RawResult { Value::from(value.get().to_number()).into() }

    /// Copies the open results to `skipped` slots past `frame`, and gives their number. It may move the stack.
    Gather Word reads(RUNTIME) writes(RUNTIME)
    fn(context: &mut Context, frame: Slots, skipped: usize, first: Passed) -> usize {
        let count = context.stack.result_count() as usize;
        let destination = context.force_stack(frame.0.wrapping_add(skipped), count);
        if count > 1 {
            // SAFETY: the context has that many results, and the stack has room for them. The ranges may overlap.
            unsafe { std::ptr::copy(context.stack.results(), destination.cast_mut(), count) };
        }
        if count > 0 {
            Slots(destination).get(1)[0].set(first.get());
        }
        count
    }
}
