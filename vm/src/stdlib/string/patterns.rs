//! The compiled patterns of a runtime, and running one on behalf of a builtin.
//!
//! A search lets nothing else run, so the captures of a match last until the builtin next polls or calls.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashTable;

use crate::heap::Gc;
use crate::native::Call;
use crate::object::{LuaStr, Pending, Value};
use crate::text::pattern::{Capture, Matcher, Pattern, PatternError};

/// The cache is emptied when the footprints of its patterns, which are generous estimates, add up to this.
const MAX_CACHE_BYTES: usize = 2 << 20;
/// The cache is not the script's to free, so it does not count against the memory limit, but keeps to this part of it.
const SHARE_OF_LIMIT: usize = 16;
/// A pattern with a greater footprint counts against the memory limit, and is not kept.
const MAX_CACHED_PATTERN_BYTES: usize = 256 << 10;

/// A pattern, ready to run.
pub(super) struct Compiled {
    pub pattern: Pattern,
    matcher: RefCell<Matcher>,
}

struct Entry {
    hash: u64,
    source: Box<[u8]>,
    may_anchor: bool,
    compiled: Rc<Compiled>,
}

/// Patterns by their text, which outlives the strings that spelled it.
#[derive(Default)]
struct Cache {
    entries: HashTable<Entry>,
    bytes: usize,
}

/// The compiled form of `source`, which is rooted. It may collect.
#[inline]
pub(super) fn compiled(call: &mut Call, source: Gc<LuaStr>, may_anchor: bool) -> Result<Rc<Compiled>, Pending> {
    let hash = u64::from(source.hash_with(call.strings.seed)) * 0x1_0000_0001;
    let is_wanted = |entry: &Entry| *entry.source == *source.bytes() && entry.may_anchor == may_anchor;
    match call.extension::<Cache>().entries.find(hash, is_wanted) {
        Some(entry) => Ok(entry.compiled.clone()),
        None => compile(call, source.bytes(), may_anchor, hash),
    }
}

#[cold]
fn compile(call: &mut Call, source: &[u8], may_anchor: bool, hash: u64) -> Result<Rc<Compiled>, Pending> {
    let footprint = Pattern::footprint(source);
    let capacity = MAX_CACHE_BYTES.min(call.heap.limit / SHARE_OF_LIMIT);
    let is_cached = footprint <= MAX_CACHED_PATTERN_BYTES.min(capacity);
    if !is_cached {
        call.reserve(footprint)?;
    }
    let compiled = Rc::new(Compiled { pattern: Pattern::compile(source, may_anchor), matcher: RefCell::default() });
    if is_cached {
        let cache = call.extension::<Cache>();
        if cache.bytes + footprint > capacity {
            *cache = Cache::default();
        }
        cache.bytes += footprint;
        let entry = Entry { hash, source: source.into(), may_anchor, compiled: compiled.clone() };
        cache.entries.insert_unique(hash, entry, |entry| entry.hash);
    }
    Ok(compiled)
}

impl Compiled {
    /// The first match at or after `from`, other than an empty one at `previous_end`.
    #[inline]
    pub fn find(
        &self,
        call: &mut Call,
        subject: &[u8],
        from: usize,
        previous_end: Option<usize>,
    ) -> Result<Option<Range<usize>>, Pending> {
        let mut halt = None;
        let mut should_stop = || {
            halt = call.check_halt().err();
            halt.is_some()
        };
        let found = self.matcher.borrow_mut().find_next(&self.pattern, subject, from, previous_end, &mut should_stop);
        found.map_err(|error| halt.unwrap_or_else(|| throw(call, error)))
    }

    /// A capture of the last match, which covered `whole`.
    #[inline]
    pub fn capture(&self, call: &mut Call, whole: &Range<usize>, index: usize) -> Result<Capture, Pending> {
        self.matcher.borrow().capture(&self.pattern, whole, index).map_err(|error| throw(call, error))
    }

    /// A capture as a string or a position. It may collect.
    #[inline]
    pub fn value(&self, call: &mut Call, subject: &[u8], whole: &Range<usize>, index: usize) -> Result<Value, Pending> {
        Ok(match self.capture(call, whole, index)? {
            Capture::Text(range) => call.new_string(&subject[range])?.into(),
            Capture::Position(offset) => (offset as i64 + 1).into(),
        })
    }

    /// Pushes the first `count` captures. It may collect.
    #[inline]
    pub fn push(&self, call: &mut Call, subject: &[u8], whole: &Range<usize>, count: usize) -> Result<(), Pending> {
        for index in 0..count {
            let value = self.value(call, subject, whole, index)?;
            call.push(value);
        }
        Ok(())
    }
}

#[cold]
fn throw(call: &mut Call, error: PatternError) -> Pending {
    call.error(error.to_string())
}
