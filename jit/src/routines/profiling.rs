//! What code that is compiled during a profile does for it: it says when it calls out, and looks for a tick as it returns.
//! Its offsets are recorded beside the origins of its nodes. None of this is in any other code.

use perilune_vm::object::Tag;
use perilune_vm::runtime::Activity;

use super::{Assembly, native, safepoints};
use crate::ir::OriginId;
use crate::masm::{EQUAL, MacroAssembler, Memory, Source, word_at};
use crate::target::{CONTEXT, FRAME, PAYLOAD, TAG};
use crate::{gates, layout};

/// The origin of the code that is being written, and the offset from which each earlier one holds.
pub struct Stretches {
    pub first_mark: u32,
    pub starts: Vec<(u32, OriginId)>,
}

impl Assembly {
    /// Records origins from now on.
    pub fn profile(&mut self, first_mark: u32) {
        self.stretches = Some(Stretches { first_mark, starts: Vec::new() });
    }

    pub(super) fn origin(&self) -> Option<OriginId> {
        Some(self.stretches.as_ref()?.starts.last()?.1)
    }

    /// Has what follows count for `origin`. A processor is interrupted after the instruction that it has waited for, so the
    /// address of the first instruction goes with the one before, unless it `is_jumped_to`.
    pub fn set_origin(&mut self, origin: Option<OriginId>, is_jumped_to: bool) {
        let start = self.offset() as u32 + u32::from(!is_jumped_to);
        if let (Some(Stretches { starts, .. }), Some(origin)) = (&mut self.stretches, origin) {
            starts.truncate(starts.partition_point(|earlier| earlier.0 < start));
            starts.extend(starts.last().is_none_or(|last| last.1 != origin).then_some((start, origin)));
        }
    }

    /// The mark of the next instruction, during a profile.
    fn profile_mark(&self) -> Option<u32> {
        Some(self.stretches.as_ref()?.first_mark + self.offset() as u32)
    }

    fn set_activity(&mut self, activity: Activity) {
        self.store(word_at(CONTEXT, layout::ACTIVITY), activity.encode() as i32);
    }

    /// Comes before a call of what is not compiled code. It changes no register.
    pub(super) fn note_call_out(&mut self) {
        if let Some(mark) = self.profile_mark() {
            self.set_activity(Activity::CalledOut(mark + 1));
        }
    }

    /// The same for a call of any value, whose tag is at `tag`.
    pub(super) fn note_call_of_value(&mut self, tag: Memory) {
        if self.stretches.is_some() {
            let done = self.near_label();
            self.branch(EQUAL, tag, Tag::Closure, done);
            self.note_call_out();
            self.bind(done);
        }
    }

    /// Comes after any call. It changes no register.
    pub(super) fn note_return_from_call(&mut self) {
        if self.stretches.is_some() {
            self.set_activity(Activity::Compiled);
        }
    }

    /// Comes before the epilogue, once the first result is in its registers.
    pub(super) fn sample_at_return(&mut self) {
        if let Some(mark) = self.profile_mark() {
            let done = self.label();
            let sample = self.slow_path(done, move |asm| {
                native::saving(asm, [TAG, PAYLOAD].into_iter(), |asm, _| {
                    native::call(asm, gates::SAMPLE, &[CONTEXT.into(), FRAME.into(), Source::Word(mark.into())]);
                });
            });
            safepoints::jump_if_poll_is_wanted(self, sample);
            self.bind(done);
        }
    }
}
