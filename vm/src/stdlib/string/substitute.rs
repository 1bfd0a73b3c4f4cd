//! `string.gsub`.
//!
//! Text that no replacement touches is copied only when a later replacement or the end is reached, so a subject that
//! does not change is returned as it is.

use std::ops::Range;

use super::patterns::Searcher;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Tag, Value};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::kept::Kept;
use crate::text::pattern::Capture;

// The frame.
const SUBJECT: usize = 1;
const PATTERN: usize = 2;
const REPLACEMENT: usize = 3;
const LIMIT: usize = 4;
const PROGRESS: usize = 5;

#[derive(Default)]
struct Progress {
    result: Buffer,
    /// How much of the subject `result` stands for, once anything has been replaced.
    consumed: Option<usize>,
    /// The latest match.
    whole: Range<usize>,
    matches: i64,
    limit: i64,
}

pub(super) fn gsub(call: &mut Call) -> NativeResult {
    let (subject, pattern) = (call.text(SUBJECT)?, call.text(PATTERN)?);
    let limit = call.optional(LIMIT, Call::integer)?.unwrap_or(i64::MAX);
    let replacement = call.arg(REPLACEMENT);
    let is_text = matches!(replacement.tag(), Tag::String | Tag::Integer | Tag::Float);
    if !is_text && !replacement.is_function() && replacement.tag() != Tag::Table {
        return Err(call.bad_type(REPLACEMENT, "string/function/table"));
    }
    let searcher = Searcher::new(call, pattern, true);
    let limit = if searcher.is_anchored() { limit.min(1) } else { limit };
    let mut progress = Progress { limit, ..Progress::default() };
    if !progress.advance(call, &searcher, subject)? {
        return call.ret_all(&[call.arg(SUBJECT), 0.into()]);
    }
    progress.result = Buffer::new(call);
    if is_text {
        let template = call.text(REPLACEMENT)?;
        progress.expand_all(call, &searcher, subject, template.bytes())?;
    } else if let Some(table) = replacement.as_table().filter(|table| table.metatable.get().is_none()) {
        progress.replace_all(call, &searcher, subject, |call, progress| {
            let key = searcher.value(call, subject, &progress.whole, 0)?;
            Ok(call.objects.get(table, key))
        })?;
    } else {
        call.resize(PROGRESS - 1);
        let kept = Kept::push(call, progress);
        return ask_script(call, &searcher, subject, &kept);
    }
    progress.finish(call, subject)
}

/// Replaces the latest match and the rest with what script code gives for them.
fn ask_script(call: &mut Call, searcher: &Searcher, subject: Gc<LuaStr>, kept: &Kept<Progress>) -> NativeResult {
    let (mut progress, replacement) = (kept.borrow(), call.arg(REPLACEMENT));
    progress.replace_all(call, searcher, subject, |call, progress| {
        kept.set_size(call, progress.result.len());
        let captures = searcher.captures();
        if captures > 1 && replacement.is_function() {
            let index = call.push_callee(replacement);
            searcher.push(call, subject, &progress.whole, captures)?;
            call.then(gsub_resumed).call_at(index)?;
            return Ok(call.take_result());
        }
        let first = searcher.value(call, subject, &progress.whole, 0)?;
        let call = call.then(gsub_resumed);
        if replacement.is_function() { call.call_back(replacement, &[first]) } else { call.index(replacement, first) }
    })?;
    kept.set_size(call, 0);
    progress.finish(call, subject)
}

fn gsub_resumed(call: &mut Call) -> NativeResult {
    let value = call.take_result();
    let (subject, pattern, kept) = (call.text(SUBJECT)?, call.text(PATTERN)?, Kept::<Progress>::at(call, PROGRESS));
    kept.borrow().replace(call, subject, value)?;
    let searcher = Searcher::new(call, pattern, true);
    if kept.borrow().advance(call, &searcher, subject)? {
        return ask_script(call, &searcher, subject, &kept);
    }
    kept.set_size(call, 0);
    kept.borrow().finish(call, subject)
}

impl Progress {
    /// Moves to the next match, and says whether there is one.
    #[inline(always)]
    fn advance(&mut self, call: &mut Call, searcher: &Searcher, subject: Gc<LuaStr>) -> Result<bool, Pending> {
        let from = self.whole.end;
        if self.matches < self.limit
            && let Some(whole) = searcher.find(call, subject.bytes(), from, (self.matches > 0).then_some(from))?
        {
            (self.whole, self.matches) = (whole, self.matches + 1);
            return Ok(true);
        }
        Ok(false)
    }

    /// Copies the text before the latest match, and passes over the match.
    #[inline(always)]
    fn cut_match(&mut self, call: &mut Call, subject: Gc<LuaStr>) -> Result<(), Pending> {
        let consumed = self.consumed.replace(self.whole.end).unwrap_or(0);
        self.result.append_part(call, &subject, consumed..self.whole.start)
    }

    /// Replaces the latest match and the rest with `template`.
    fn expand_all(
        &mut self,
        call: &mut Call,
        searcher: &Searcher,
        subject: Gc<LuaStr>,
        template: &[u8],
    ) -> Result<(), Pending> {
        let is_literal = !template.contains(&b'%');
        loop {
            self.cut_match(call, subject)?;
            if is_literal {
                self.result.append(call, template)?
            } else {
                self.expand(call, searcher, subject, template)?
            }
            if !self.advance(call, searcher, subject)? {
                return Ok(());
            }
        }
    }

    fn expand(
        &mut self,
        call: &mut Call,
        searcher: &Searcher,
        subject: Gc<LuaStr>,
        mut rest: &[u8],
    ) -> Result<(), Pending> {
        // Escapes for empty captures take time without making the buffer grow.
        call.check_halt()?;
        while let Some(escape) = rest.iter().position(|&byte| byte == b'%') {
            self.result.append(call, &rest[..escape])?;
            match rest.get(escape + 1) {
                Some(b'%') => self.result.append(call, b"%")?,
                Some(b'0') => self.result.append_part(call, &subject, self.whole.clone())?,
                Some(digit @ b'1'..=b'9') => match searcher.capture(call, &self.whole, usize::from(digit - b'1'))? {
                    Capture::Text(range) => self.result.append_part(call, &subject, range)?,
                    Capture::Position(offset) => _ = self.result.append_text(call, (offset as i64 + 1).into())?,
                },
                _ => return Err(call.error("invalid use of '%' in replacement string")),
            }
            rest = &rest[escape + 2..];
        }
        self.result.append(call, rest)
    }

    /// Replaces the latest match and the rest with what `look_up` gives for each.
    #[inline(always)]
    fn replace_all(
        &mut self,
        call: &mut Call,
        searcher: &Searcher,
        subject: Gc<LuaStr>,
        mut look_up: impl FnMut(&mut Call, &Self) -> Result<Value, Pending>,
    ) -> Result<(), Pending> {
        loop {
            let value = look_up(call, self)?;
            self.replace(call, subject, value)?;
            call.poll()?;
            if !self.advance(call, searcher, subject)? {
                return Ok(());
            }
        }
    }

    /// Replaces the latest match with `value`, unless that is nil or false.
    #[inline]
    fn replace(&mut self, call: &mut Call, subject: Gc<LuaStr>, value: Value) -> Result<(), Pending> {
        if value.is_truthy() {
            let height = call.count();
            call.push(value);
            self.cut_match(call, subject)?;
            if !self.result.append_text(call, value)? {
                return Err(call.error(format!("invalid replacement value (a {})", value.type_name())));
            }
            call.stack.truncate(height);
        }
        Ok(())
    }

    fn finish(&mut self, call: &mut Call, subject: Gc<LuaStr>) -> NativeResult {
        let Some(consumed) = self.consumed else {
            self.result.discard(call);
            return call.ret_all(&[call.arg(SUBJECT), self.matches.into()]);
        };
        self.result.append_part(call, &subject, consumed..subject.bytes().len())?;
        let result = self.result.finish(call)?;
        call.ret_all(&[result.into(), self.matches.into()])
    }
}
