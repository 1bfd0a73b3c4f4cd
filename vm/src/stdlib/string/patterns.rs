//! The compiled patterns of a runtime, and running one on behalf of a builtin.
//!
//! A pattern that is not in the cache runs as a draft. All drafts share one budget of work, and the pattern that exhausts it
//! is compiled and cached. So the more work a pattern does the sooner it is compiled, and compiling takes only a small part
//! of the time however many patterns take turns.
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

/// The cache is emptied when its patterns add up to this.
const MAX_CACHE_BYTES: usize = 2 << 20;
/// The cache is not the script's to free, so it does not count against the memory limit, but keeps to this part of it.
const SHARE_OF_LIMIT: usize = 16;
/// A pattern with a greater footprint counts against the memory limit, and is not kept.
const MAX_CACHED_PATTERN_BYTES: usize = 256 << 10;
/// The least work that drafts do between two compilations, in bytes scanned. It is that of some hundred short searches.
const DRAFT_BUDGET: usize = 8192;
/// How many programs are found by address.
const RECENT: usize = 32;

/// A pattern, with the captures of its last match.
#[derive(Default)]
struct Program {
    pattern: Pattern,
    matcher: Matcher,
}

type SharedProgram = Rc<RefCell<Program>>;

struct Entry {
    hash: u64,
    source: Box<[u8]>,
    may_anchor: bool,
    program: SharedProgram,
}

/// Patterns by their text, which outlives the strings that spelled it.
#[derive(Default)]
struct Cache {
    entries: HashTable<Entry>,
    bytes: usize,
    /// Programs by `may_anchor` and the address of a string that spelled them, which is good until the next collection.
    recent: [[Option<(usize, SharedProgram)>; RECENT]; 2],
    /// The number of collections before `recent` was filled.
    collections: u32,
    /// The latest draft, whose memory the next one takes over.
    draft: SharedProgram,
    /// The work that drafts may still do.
    budget: isize,
    compilations: usize,
}

impl Cache {
    #[inline(always)]
    fn recent(&mut self, source: Gc<LuaStr>, may_anchor: bool) -> &mut Option<(usize, SharedProgram)> {
        &mut self.recent[usize::from(may_anchor)][source.address() / size_of::<LuaStr>() % RECENT]
    }

    /// The cached program, which becomes a recent one, or else a draft.
    #[inline(never)]
    fn find_by_text(&mut self, source: Gc<LuaStr>, may_anchor: bool, hash: u64, collections: u32) -> SharedProgram {
        let is_wanted = |entry: &Entry| *entry.source == *source.bytes() && entry.may_anchor == may_anchor;
        let Some(program) = self.entries.find(hash, is_wanted).map(|entry| entry.program.clone()) else {
            return self.new_draft(source.bytes(), may_anchor);
        };
        if self.collections != collections {
            (self.recent, self.collections) = (Default::default(), collections);
        }
        *self.recent(source, may_anchor) = Some((source.address(), program.clone()));
        program
    }

    fn new_draft(&mut self, source: &[u8], may_anchor: bool) -> SharedProgram {
        // A `gsub` further out may be using it.
        if Rc::strong_count(&self.draft) > 1 {
            self.draft = Rc::default();
        }
        self.draft.borrow_mut().pattern.redraft(source, may_anchor);
        self.draft.clone()
    }

    fn renew_budget(&mut self) {
        self.compilations = self.compilations.wrapping_add(1);
        // It varies, or in a regular loop it could run out at the same place each time and pass over a hot pattern.
        self.budget = (DRAFT_BUDGET + self.compilations.wrapping_mul(5063) % DRAFT_BUDGET) as isize;
    }

    fn insert(&mut self, entry: Entry, pattern_bytes: usize, capacity: usize) {
        // The table is up to half empty, and a matcher allocates a little.
        let bytes = pattern_bytes + entry.source.len() + 2 * (size_of::<Entry>() + size_of::<Program>());
        if self.bytes + bytes > capacity {
            self.entries.clear();
            (self.recent, self.bytes) = (Default::default(), 0);
        }
        self.bytes += bytes;
        self.entries.insert_unique(entry.hash, entry, |entry| entry.hash);
    }
}

#[inline]
fn hash_of(call: &Call, source: Gc<LuaStr>) -> u64 {
    u64::from(call.objects.hash_of(source)) * 0x1_0000_0001
}

/// A pattern, ready to run.
pub(super) struct Searcher {
    source: Gc<LuaStr>,
    may_anchor: bool,
    program: SharedProgram,
}

impl Searcher {
    /// `source` must stay rooted.
    #[inline(always)]
    pub fn new(call: &mut Call, source: Gc<LuaStr>, may_anchor: bool) -> Self {
        let (collections, cache) = (call.objects.heap.collections, call.extensions.get::<Cache>());
        let is_current = cache.collections == collections;
        let program = match cache.recent(source, may_anchor) {
            Some((address, program)) if is_current && *address == source.address() => program.clone(),
            _ => {
                let hash = hash_of(call, source);
                call.extensions.get::<Cache>().find_by_text(source, may_anchor, hash, collections)
            }
        };
        Self { source, may_anchor, program }
    }

    /// Whether it matches only at the position where a search starts.
    #[inline]
    pub fn is_anchored(&self) -> bool {
        self.program.borrow().pattern.is_anchored()
    }

    /// How many captures the last match has.
    #[inline]
    pub fn captures(&self) -> usize {
        self.program.borrow().pattern.captures()
    }

    /// The first match at or after `from`, other than an empty one at `previous_end`. It may collect.
    #[inline(always)]
    pub fn find(
        &self,
        call: &mut Call,
        subject: &[u8],
        from: usize,
        previous_end: Option<usize>,
    ) -> Result<Option<Range<usize>>, Pending> {
        let mut program = self.program.borrow_mut();
        if program.pattern.is_draft() {
            match self.find_in_draft(call, &mut program, subject, from, previous_end) {
                Err(PatternError::Stopped) => self.compile(call, &mut program)?,
                Err(error) => return Err(throw(call, error)),
                Ok(found) => return Ok(found),
            }
        }
        let mut halt = None;
        let mut should_stop = || {
            halt = call.check_halt().err();
            halt.is_some()
        };
        let Program { pattern, matcher } = &mut *program;
        let found = matcher.find_next(pattern, subject, from, previous_end, &mut should_stop);
        found.map_err(|error| halt.unwrap_or_else(|| throw(call, error)))
    }

    #[inline(never)]
    fn find_in_draft(
        &self,
        call: &mut Call,
        Program { pattern, matcher }: &mut Program,
        subject: &[u8],
        from: usize,
        previous_end: Option<usize>,
    ) -> Result<Option<Range<usize>>, PatternError> {
        let budget = &mut call.extensions.get::<Cache>().budget;
        matcher.find_in_draft(pattern, self.source.bytes(), subject, from, previous_end, budget)
    }

    /// Replaces the draft with the compiled pattern, and caches that unless it is too large.
    #[cold]
    fn compile(&self, call: &mut Call, program: &mut Program) -> Result<(), Pending> {
        let (source, may_anchor) = (self.source.bytes(), self.may_anchor);
        let (footprint, capacity) =
            (Pattern::footprint(source), MAX_CACHE_BYTES.min(call.objects.heap.limit / SHARE_OF_LIMIT));
        let is_cached = footprint <= MAX_CACHED_PATTERN_BYTES.min(capacity);
        call.extensions.get::<Cache>().renew_budget();
        if !is_cached {
            call.reserve(footprint)?;
        }
        *program = Program { pattern: Pattern::compile(source, may_anchor), matcher: Matcher::default() };
        let (hash, cache) = (hash_of(call, self.source), call.extensions.get::<Cache>());
        // The next draft must neither overwrite this program nor keep it alive.
        cache.draft = Rc::default();
        if is_cached {
            let entry = Entry { hash, source: source.into(), may_anchor, program: self.program.clone() };
            cache.insert(entry, program.pattern.heap_size(), capacity);
        }
        Ok(())
    }

    /// A capture of the last match, which covered `whole`.
    #[inline(always)]
    pub fn capture(&self, call: &mut Call, whole: &Range<usize>, index: usize) -> Result<Capture, Pending> {
        let program = self.program.borrow();
        program.matcher.capture(&program.pattern, whole, index).map_err(|error| throw(call, error))
    }

    /// A capture as a string or a position. It may collect.
    #[inline(always)]
    pub fn value(
        &self,
        call: &mut Call,
        subject: Gc<LuaStr>,
        whole: &Range<usize>,
        index: usize,
    ) -> Result<Value, Pending> {
        Ok(match self.capture(call, whole, index)? {
            Capture::Text(range) => call.new_substring(subject, range)?.into(),
            Capture::Position(offset) => (offset as i64 + 1).into(),
        })
    }

    /// Pushes the first `count` captures. It may collect.
    #[inline]
    pub fn push(
        &self,
        call: &mut Call,
        subject: Gc<LuaStr>,
        whole: &Range<usize>,
        count: usize,
    ) -> Result<(), Pending> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stdlib::{LIBRARIES, base};

    /// The cache that `script` leaves.
    fn cache_after(script: &str) -> Cache {
        // SAFETY: nothing here collects.
        let mut context = unsafe { crate::Runtime::new() };
        assert!(LIBRARIES.iter().all(|(_, open)| open(&mut context).is_ok()));
        let prototype = base::compile_chunk(&mut context, script.as_bytes(), b"=test", b"t").ok().unwrap().unwrap();
        let globals = context.objects.globals();
        let function = context.objects.instantiate(prototype, globals.into());
        assert!(context.call_protected(function.into(), &[]).is_ok());
        std::mem::take(context.extensions.get::<Cache>())
    }

    #[test]
    fn few_searches_compile_however_many_patterns_take_turns() {
        for count in [150, 400, 5000, 100_000] {
            let cache = cache_after(&format!(
                "for i = 1, 100000 do ('/item/7/x'):match('^/item/(%d+)/([%w_]+)/' .. i % {count}) end"
            ));
            assert!(cache.compilations <= count.min(1000), "{} for {count}", cache.compilations);
            assert!(cache.bytes <= MAX_CACHE_BYTES);
        }
    }

    #[test]
    fn a_hot_pattern_is_compiled_among_patterns_that_are_used_once() {
        let cache = cache_after(
            "for i = 10000, 15000 do ('a'):find('^a' .. i); ('ab'):gsub('%a', function(letter)
                letter:find('^%d+')
            end) end",
        );
        for hot in ["%a", "^%d+"] {
            assert!(cache.entries.iter().any(|entry| *entry.source == *hot.as_bytes()), "{hot}");
        }
    }
}
