//! `string.find` and `string.match`, of plain text or a constant pattern.
//!
//! A search gives only offsets. The strings of its captures are made apart, so one that nothing reads is never made.

use perilune_vm::compiled::Place;
use perilune_vm::object::{MAX_PIECE, Tag, Value};
use perilune_vm::stdlib::string::{PreparedPattern, Verdict};
use perilune_vm::text::pattern;

use super::string::{self, integer_argument};
use crate::build::Builder;
use crate::build::lower::{length, results};
use crate::build::state::{NIL, constant};
use crate::build::types::{FALSY, TRUTHY};
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Cond, IntOp, Reason, Var, Width, at, fixed};

/// Which results a search gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Function {
    Find,
    Match,
}

pub(super) fn find(builder: &mut Builder, subject: Place, needle: Place, position: Place, is_plain: Place) {
    let has_no_pattern = |needle: Value| needle.as_string().is_some_and(|needle| pattern::is_plain(needle.bytes()));
    if builder.tags(is_plain).is_within(TRUTHY) || matches!(needle, Place::Constant(it) if has_no_pattern(it)) {
        find_text(builder, subject, needle, position);
    } else if builder.tags(is_plain).is_within(FALSY) {
        search(builder, Function::Find, subject, needle, position);
    }
}

pub(super) fn first_match(builder: &mut Builder, subject: Place, pattern: Place, position: Place) {
    search(builder, Function::Match, subject, pattern, position);
}

fn find_text(builder: &mut Builder, subject: Place, needle: Place, position: Place) {
    let strings = [subject, needle].map(|string| builder.expect(string, Tag::String, Reason::Argument));
    let (position, length) = (integer_argument(builder, position), length::string_length(builder, strings[1]));
    let [subject, needle] = strings.map(|string| builder.bits(string));
    let first = builder.helper(Helper::FindText, &[subject, needle, position]);
    let absent = builder.branch_with(!Cond::Equal, first, 0);
    let end = builder.ir().int(IntOp::Add, first, length);
    let last = builder.ir().int_with(IntOp::Add, end, -1);
    results::give(builder, &[first, last].map(|position| Place::Tagged(Tag::Integer, position)));
    builder.resume(absent);
    results::give(builder, &[NIL]);
}

fn search(builder: &mut Builder, function: Function, subject: Place, pattern: Place, position: Place) {
    let Place::Constant(source) = pattern else { return };
    let Some(owner) = source.as_string().and_then(|source| builder.heap.prepared_pattern(source.bytes())) else {
        return;
    };
    let prepared = owner.data::<PreparedPattern>().expect("the userdata was made for it");
    let subject = builder.expect(subject, Tag::String, Reason::Argument);
    let start = integer_argument(builder, position);
    if let Some(matches) = prepared.single_byte_matches.as_deref().filter(|_| position == constant(1)) {
        search_single_byte(builder, function, subject, matches);
    }
    let (subject, address) = (builder.bits(subject), address_of(builder, prepared));
    let verdict = builder.helper(Helper::Search, &[address, subject, start]);
    let not_found = builder.branch_with(Cond::Equal, verdict, Verdict::Found as i64);
    let values = results_of_match(builder, function, subject, prepared);
    results::give(builder, &values);
    builder.resume(not_found);
    builder.guard_with(Cond::Equal, verdict, Verdict::Absent as i64, Reason::Argument);
    results::give(builder, &[NIL]);
}

/// Ends the outcomes in which the subject is one byte, with a look at a table.
fn search_single_byte(builder: &mut Builder, function: Function, subject: Place, matches: &[bool; 256]) {
    let (length, first) = (length::string_length(builder, subject), builder.graph.word(0));
    let others = builder.branch_with(Cond::Equal, length, 1);
    let (byte, table) = (string::load_byte(builder, subject, first), address_of(builder, matches));
    let is_match = builder.ir().load_fixed(Width::U8, fixed(table, 0).indexed(byte, 1));
    let absent = builder.branch_with(!Cond::Equal, is_match, 0);
    match function {
        Function::Find => results::give(builder, &[constant(1); 2]),
        Function::Match => results::give(builder, &[subject]),
    }
    builder.resume(absent);
    results::give(builder, &[NIL]);
    builder.resume(others);
}

/// The results of a search that has just found a match.
fn results_of_match(builder: &mut Builder, function: Function, subject: Var, prepared: &PreparedPattern) -> Vec<Place> {
    let (captures, base) = (prepared.pattern.captures(), address_of(builder, &prepared.bounds));
    let mut load =
        |word: usize| builder.load(Width::Word, at(Regions::RUNTIME, base, (word * size_of::<usize>()) as i32));
    let bounds: Vec<[Var; 2]> = (0..=captures).map(|index| [load(2 * index), load(2 * index + 1)]).collect();
    let mut values = match function {
        Function::Find => vec![position_at(builder, bounds[0][0]), Place::Tagged(Tag::Integer, bounds[0][1])],
        Function::Match if captures == 0 => vec![part_of(builder, subject, bounds[0])],
        Function::Match => Vec::new(),
    };
    values.extend(bounds[1..].iter().enumerate().map(
        |(index, &capture)| match prepared.pattern.captures_position(index) {
            true => position_at(builder, capture[0]),
            false => part_of(builder, subject, capture),
        },
    ));
    values
}

fn position_at(builder: &mut Builder, offset: Var) -> Place {
    Place::Tagged(Tag::Integer, builder.ir().int_with(IntOp::Add, offset, 1))
}

fn part_of(builder: &mut Builder, subject: Var, [start, end]: [Var; 2]) -> Place {
    // No limit refuses a short part, so only a long one has to be made to learn whether it can be.
    let is_short = builder.may_speculate(Reason::Length);
    if is_short {
        let length = builder.ir().int(IntOp::Sub, end, start);
        builder.guard_with(Cond::BelowEqual, length, MAX_PIECE as i64, Reason::Length);
    }
    let part = string::new_string(builder, Helper::Part, &[subject, start, end]);
    if !is_short {
        builder.guard_nonzero(part, Reason::Memory);
    }
    Place::Tagged(Tag::String, part)
}

fn address_of<T>(builder: &mut Builder, data: &T) -> Var {
    builder.graph.word(std::ptr::from_ref(data) as i64)
}
