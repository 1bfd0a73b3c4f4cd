//! Looking keys up in tables. The twins are the vm's `find` and `find_inherited`.
//!
//! Every lookup gives the address of the key's slot, or of a nil one. It has up to three tiers: a likely case in place, a
//! stub, and the vm for whatever the stub refuses. All tiers are made of the same three steps: [`probe_cache`],
//! [`field_address`] and [`search_bucket`].

use perilune_vm::object::Tag;

use super::native::call_helper;
use super::stubs::Stub;
use super::{Assembly, Output};
use crate::helpers::{Helper, NIL_SLOT};
use crate::ir::IntOp;
use crate::layout;
use crate::masm::{
    ABOVE, EQUAL, Label, MacroAssembler, NOT_EQUAL, Outcome, Register, Source, i16_at, u8_at, u32_at, word_at,
};
use crate::target::{CONTEXT, S0, S1, S2, T0, T1, T2};

/// Where [`probe_cache`] leaves the cache's entry.
const CACHED: Register = S2;
/// Where [`search_bucket`] leaves the entry, and a stub its answer.
const FOUND: Register = S0;
/// What the stubs take. They change no other register.
const TABLE: Register = S0;
const KEY: Register = S1;
const KEY_TAG: Register = S2;

/// Finds the cache's entry for a table's shape and a short string, or goes to `miss`. It uses `spare`.
fn probe_cache(asm: &mut Assembly, table: Register, key: Source, hash: Source, spare: Register, miss: Label) {
    let shape = spare;
    asm.load(shape, u32_at(table, layout::SHAPE));
    asm.update(IntOp::And, shape, !layout::OWNS_FIELDS);
    asm.load(CACHED, hash);
    asm.update(IntOp::Xor, CACHED, shape);
    asm.update(IntOp::And, CACHED, u32_at(CONTEXT, layout::LOOKUP_MASK));
    asm.update(IntOp::Shl, CACHED, layout::LOOKUP_SHIFT);
    asm.update(IntOp::Add, CACHED, word_at(CONTEXT, layout::LOOKUPS));
    asm.branch(NOT_EQUAL, shape, u32_at(CACHED, layout::LOOKUP_SHAPE), miss);
    let key = asm.in_register(key, spare);
    asm.branch(NOT_EQUAL, key, word_at(CACHED, layout::LOOKUP_KEY), miss);
}

/// Turns the index of a field into its address, or goes to `no_field` for one of the negative marks.
fn field_address(asm: &mut Assembly, table: Register, field: Register, no_field: Label) {
    asm.update_and_branch(IntOp::Shl, field, layout::SLOT_SHIFT, Outcome::Negative, no_field);
    asm.update(IntOp::Add, field, word_at(table, layout::FIELDS));
}

/// A key that is equal only to one with the same tag and payload, and where to look for it.
struct Search {
    /// A hash part, which is not null.
    part: Register,
    /// The search uses this register up.
    hash: Register,
    /// A register or a constant.
    tag: Source,
    payload: Source,
}

/// Walks the chain of a key's bucket. Puts its entry in [`FOUND`], or goes to `absent`.
fn search_bucket(asm: &mut Assembly, Search { part, hash, tag, payload }: Search, absent: Label) {
    let compare = asm.label();
    let other_key = asm.slow_path(compare, |asm| asm.load(FOUND, u32_at(FOUND, layout::ENTRY_NEXT)));
    asm.update(IntOp::And, hash, u32_at(part, layout::HASH_MASK));
    asm.load(FOUND, word_at(part, layout::HASH_BUCKETS));
    asm.load(FOUND, u32_at(FOUND, 0).indexed(hash, size_of::<u32>() as u8));
    let payload = asm.in_register(payload, hash);
    asm.bind(compare);
    asm.branch(EQUAL, FOUND, 0, absent);
    asm.update(IntOp::Add, FOUND, part);
    asm.branch(NOT_EQUAL, payload, word_at(FOUND, layout::ENTRY_KEY), other_key);
    asm.branch(NOT_EQUAL, u8_at(FOUND, layout::ENTRY_KEY_TAG), tag, other_key);
}

/// [`search_bucket`] in place, for this very string. The hash part or null is in `S2`, and the hash in `S1`.
fn search_for_string(asm: &mut Assembly, string: Source, absent: Label) {
    asm.branch(EQUAL, S2, 0, absent);
    search_bucket(asm, Search { part: S2, hash: S1, tag: Tag::String.into(), payload: string }, absent);
}

fn nil_slot() -> Source {
    Source::pointer(NIL_SLOT.as_ptr())
}

/// Calls a stub whose arguments are in place, and then the vm if the stub refuses.
fn ask_stub<const N: usize>(asm: &mut Assembly, stub: Stub, helper: Helper, args: [Source; N], output: Output) {
    let done = asm.label();
    let ask_vm = asm.slow_path(done, move |asm| call_helper(asm, helper, &args, output.redirected(FOUND)));
    asm.note_call_out();
    asm.call(stub.into());
    asm.note_return_from_call();
    asm.branch(EQUAL, FOUND, 0, ask_vm);
    asm.bind(done);
    output.set(asm, FOUND);
}

/// A table's own slot for any key.
pub fn find(asm: &mut Assembly, [table, tag, payload]: [Source; 3], output: Output) {
    asm.load(TABLE, table);
    asm.load(KEY_TAG, tag);
    asm.load(KEY, payload);
    ask_stub(asm, Stub::Find, Helper::Find, [CONTEXT.into(), table, tag, payload], output);
}

/// [`find`] for a string that is likely to be in the hash part.
pub fn find_string(asm: &mut Assembly, args @ [table, _, string]: [Source; 3], output: Output) {
    let done = asm.label();
    let elsewhere = asm.slow_path(done, move |asm| {
        let ask = asm.slow_path(done, move |asm| find(asm, args, output));
        let [table, string] = [(table, S0), (string, S1)].map(|(value, spare)| asm.in_register(value, spare));
        asm.branch(ABOVE, u32_at(table, layout::SHAPE), layout::DICTIONARY_SHAPE, ask);
        asm.branch(ABOVE, u32_at(string, layout::STRING_LENGTH), layout::MAX_SHORT_STRING, ask);
        output.result.into_iter().for_each(|result| asm.load(result, nil_slot()));
    });
    let table = asm.in_register(table, S0);
    asm.load(S2, word_at(table, layout::HASH));
    let key = asm.in_register(string, S1);
    asm.load(S1, u32_at(key, layout::STRING_HASH));
    search_for_string(asm, string, elsewhere);
    output.set(asm, FOUND);
    asm.bind(done);
}

/// [`find`] for a string that is likely to be short, in a table that is likely to have a shape.
pub fn find_field(asm: &mut Assembly, args @ [table, _, string]: [Source; 3], output: Output) {
    let (slot, done) = (S1, asm.label());
    let elsewhere = asm.slow_path(done, move |asm| find(asm, args, output));
    let no_field = asm.slow_path(done, move |asm| {
        asm.branch(NOT_EQUAL, slot, layout::FIELD_IS_ABSENT * layout::SLOT, elsewhere);
        output.result.into_iter().for_each(|result| asm.load(result, nil_slot()));
    });
    // A long string is never in the cache, whatever it has for a hash.
    let (table, key) = (asm.in_register(table, S0), asm.in_register(string, CACHED));
    probe_cache(asm, table, string, u32_at(key, layout::STRING_HASH).into(), S1, elsewhere);
    asm.load(slot, i16_at(CACHED, layout::LOOKUP_FIELD));
    field_address(asm, table, slot, no_field);
    output.set(asm, slot);
    asm.bind(done);
}

/// [`find`] for a key that is no string, float or item, and whose tag is a constant.
pub fn find_hashed(asm: &mut Assembly, [table, tag, payload]: [Source; 3], result: Register) {
    let done = asm.label();
    let absent = asm.slow_path(done, |asm| asm.load(FOUND, nil_slot()));
    let table = asm.in_register(table, S0);
    asm.load(S1, word_at(table, layout::HASH));
    asm.branch(EQUAL, S1, 0, absent);
    hash_payload(asm, S1, payload);
    search_bucket(asm, Search { part: S1, hash: S2, tag, payload }, absent);
    asm.bind(done);
    asm.load(result, FOUND);
}

/// The slot of a short string in a hash part, which may be null.
pub fn find_entry(asm: &mut Assembly, [part, string, hash]: [Source; 3], result: Register) {
    let done = asm.label();
    let absent = asm.slow_path(done, |asm| asm.load(FOUND, nil_slot()));
    asm.load(S2, part);
    asm.load(S1, hash);
    search_for_string(asm, string, absent);
    asm.bind(done);
    asm.load(result, FOUND);
}

/// The slot of a short string, through any `__index` tables. It gives null if that takes a metamethod.
pub fn find_inherited(asm: &mut Assembly, [table, string]: [Source; 2], output: Output) {
    asm.load(TABLE, table);
    asm.load(KEY, string);
    ask_stub(asm, Stub::FindInherited, Helper::FindInherited, [CONTEXT.into(), table, string], output);
}

/// [`find_inherited`] for a string that is likely to be a field of the table itself.
pub fn find_own_or_inherited(asm: &mut Assembly, [table, string, hash]: [Source; 3], output: Output) {
    let (slot, done) = (S1, asm.label());
    let elsewhere = asm.slow_path(done, move |asm| find_inherited(asm, [table, string], output));
    let table = asm.in_register(table, S0);
    probe_cache(asm, table, string, hash, S1, elsewhere);
    asm.load(slot, i16_at(CACHED, layout::LOOKUP_FIELD));
    field_address(asm, table, slot, elsewhere);
    asm.branch(EQUAL, u8_at(slot, 0), Tag::Nil, elsewhere);
    output.set(asm, slot);
    asm.bind(done);
}

/// Starts a stub, which saves the temporaries so that it can be called with registers live. Gives the labels at which it
/// answers with a nil slot, and at which it refuses, with null.
fn enter_stub(asm: &mut Assembly) -> (Label, Label) {
    asm.push(&[T0, T1, T2]);
    (asm.out_of_line(|asm| answer(asm, nil_slot())), asm.out_of_line(|asm| answer(asm, 0.into())))
}

fn answer(asm: &mut Assembly, slot: Source) {
    asm.load(FOUND, slot);
    asm.pop(&[T0, T1, T2]);
    asm.ret();
}

/// Puts in `T0` the address of the field that the stub's short string names, or goes to one of the labels.
fn cached_field(asm: &mut Assembly, absent: Label, in_hash_part: Label, miss: Label) {
    probe_cache(asm, TABLE, KEY.into(), u32_at(KEY, layout::STRING_HASH).into(), T0, miss);
    asm.load(T0, i16_at(CACHED, layout::LOOKUP_FIELD));
    asm.branch(EQUAL, T0, layout::FIELD_IS_ABSENT, absent);
    field_address(asm, TABLE, T0, in_hash_part);
}

/// Puts the hash part of the stub's table in `T1`, or goes to `absent` if there is none.
fn load_hash_part(asm: &mut Assembly, absent: Label) {
    asm.load(T1, word_at(TABLE, layout::HASH));
    asm.branch(EQUAL, T1, 0, absent);
}

/// Puts in [`FOUND`] the entry for the stub's short string, or goes to `absent`.
fn search_dictionary(asm: &mut Assembly, absent: Label) {
    load_hash_part(asm, absent);
    asm.load(T0, u32_at(KEY, layout::STRING_HASH));
    search_bucket(asm, Search { part: T1, hash: T0, tag: Tag::String.into(), payload: KEY.into() }, absent);
}

/// Puts in `S2` the hash that a part gives a payload, by way of `S0`. The twin is `HashPart::spread`.
fn hash_payload(asm: &mut Assembly, part: Register, payload: Source) {
    asm.load(S2, u32_at(part, layout::HASH_MASK));
    let bits = asm.in_register(payload, S0);
    asm.update(IntOp::Or, S2, bits);
    asm.update(IntOp::Xor, S2, word_at(part, layout::HASH_SEED));
    asm.load(S0, Source::Word(layout::HASH_MULTIPLIER));
    asm.multiply_wide();
    asm.update(IntOp::Xor, S2, S0);
    let bits = asm.in_register(payload, S0);
    asm.update(IntOp::Add, S2, bits);
}

/// [`Stub::Find`]. It refuses long strings, floats, booleans and nil.
pub(super) fn find_stub(asm: &mut Assembly) {
    let (nil, refuse) = enter_stub(asm);
    let [dictionary, not_string, hashed] = [(); 3].map(|()| asm.label());
    asm.branch(NOT_EQUAL, KEY_TAG, Tag::String, not_string);
    asm.branch(ABOVE, u32_at(KEY, layout::STRING_LENGTH), layout::MAX_SHORT_STRING, refuse);
    asm.branch(EQUAL, u32_at(TABLE, layout::SHAPE), layout::DICTIONARY_SHAPE, dictionary);
    cached_field(asm, nil, dictionary, refuse);
    answer(asm, T0.into());

    asm.bind(dictionary);
    search_dictionary(asm, nil);
    answer(asm, FOUND.into());

    asm.bind(not_string);
    asm.load(T2, KEY_TAG);
    // The tags after the numbers are of values that are compared by address.
    asm.branch(ABOVE, KEY_TAG, Tag::Float, hashed);
    asm.branch(NOT_EQUAL, KEY_TAG, Tag::Integer, refuse);
    asm.load(S2, u32_at(TABLE, layout::LENGTH));
    asm.branch(ABOVE, KEY, S2, hashed);
    let (array, copy) = (T0, layout::FOUND_ITEM);
    asm.load(array, word_at(TABLE, layout::ARRAY));
    asm.load(S2, word_at(array, 0).indexed(KEY, layout::ITEM as u8));
    asm.store(word_at(CONTEXT, copy + layout::SLOT_BITS), S2);
    asm.update(IntOp::Sub, array, KEY);
    asm.load(S2, u8_at(array, layout::ITEM_TAG));
    asm.store(u8_at(CONTEXT, copy), S2);
    answer(asm, Source::Address(CONTEXT, copy));

    asm.bind(hashed);
    load_hash_part(asm, nil);
    hash_payload(asm, T1, KEY.into());
    search_bucket(asm, Search { part: T1, hash: S2, tag: T2.into(), payload: KEY.into() }, nil);
    answer(asm, FOUND.into());
}

/// [`Stub::FindInherited`]. It follows the `__index` tables that the cache knows of, as far as the vm would.
pub(super) fn find_inherited_stub(asm: &mut Assembly) {
    let (nil, refuse) = enter_stub(asm);
    let [look, absent, dictionary] = [(); 3].map(|()| asm.label());
    let tables_left = T2;
    asm.load(tables_left, layout::MAX_QUICK_CHAIN);
    asm.bind(look);
    cached_field(asm, absent, dictionary, refuse);
    asm.branch(EQUAL, u8_at(T0, 0), Tag::Nil, absent);
    answer(asm, T0.into());

    asm.bind(dictionary);
    // The search takes the table's register.
    let no_value = asm.slow_path(absent, |asm| asm.pop(&[TABLE]));
    asm.push(&[TABLE]);
    search_dictionary(asm, no_value);
    asm.branch(EQUAL, u8_at(FOUND, 0), Tag::Nil, no_value);
    asm.pop(&[T0]);
    answer(asm, FOUND.into());

    asm.bind(absent);
    asm.branch(NOT_EQUAL, u8_at(CACHED, layout::LOOKUP_IS_FINAL), 0, nil);
    let climb = asm.label();
    let ask_metatable = asm.slow_path(climb, move |asm| load_parent(asm, refuse));
    asm.branch(NOT_EQUAL, u8_at(CACHED, layout::LOOKUP_ASKS_METATABLE), 0, ask_metatable);
    asm.load(TABLE, word_at(CACHED, layout::LOOKUP_PARENT));
    asm.branch(EQUAL, TABLE, 0, refuse);
    asm.bind(climb);
    asm.update_and_branch(IntOp::Sub, tables_left, 1, Outcome::NotZero, look);
    asm.jump(refuse);
}

/// Replaces the stub's table, which has a metatable, with the table in the `__index` field of that, or goes to `refuse`.
fn load_parent(asm: &mut Assembly, refuse: Label) {
    asm.load(TABLE, word_at(TABLE, layout::METATABLE));
    asm.load(T1, word_at(CONTEXT, layout::INDEX_NAME));
    probe_cache(asm, TABLE, T1.into(), u32_at(T1, layout::STRING_HASH).into(), T0, refuse);
    asm.load(T0, i16_at(CACHED, layout::LOOKUP_FIELD));
    field_address(asm, TABLE, T0, refuse);
    asm.branch(NOT_EQUAL, u8_at(T0, 0), Tag::Table, refuse);
    asm.load(TABLE, word_at(T0, layout::SLOT_BITS));
}
