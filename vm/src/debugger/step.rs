//! Stepping. A step over or out traps only the functions that are on the stack, so what they call runs at full speed.

use std::sync::Arc;

use crate::Context;
use crate::bytecode::Prototype;
use crate::heap::Gc;
use crate::object::{Proto, Status, Thread};
use crate::objects::{Root, Stepped};

/// How far to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// To the next line, in any call or coroutine.
    Into,
    /// To the next line of this call, or else back to its caller.
    Over,
    /// Back to the caller.
    Out,
}

/// A step that is under way.
pub(super) struct Stepping {
    step: Step,
    /// `None` if it ends at the first instruction that runs.
    start: Option<Start>,
}

struct Start {
    thread: Root,
    /// Of the frame in that coroutine's stack.
    position: usize,
    prototype: Arc<Prototype>,
    pc: usize,
    /// Whether that instruction has started, so that to meet it again is to have gone round a loop.
    has_run: bool,
}

impl Context {
    /// Starts a step from the innermost script function of `thread`. `is_at_poll` says that the debugger was not called by a
    /// trap, whose instruction is run without another look.
    pub fn begin_step(&mut self, thread: Option<Gc<Thread>>, step: Step, is_at_poll: bool) {
        self.forget_step();
        let start = thread.and_then(|thread| self.start_in(thread, is_at_poll));
        let stepped = match thread.filter(|_| step != Step::Into && start.is_some()) {
            Some(thread) => Stepped::Only(self.functions_below(thread)),
            None => Stepped::All,
        };
        self.debugger.stepping = Some(Stepping { step, start });
        self.change_traps(|traps| traps.stepped = stepped);
    }

    /// Ends the step that is under way, if there is one.
    pub fn end_step(&mut self) {
        if self.forget_step() {
            self.change_traps(|traps| traps.stepped = Stepped::NONE);
        }
    }

    fn forget_step(&mut self) -> bool {
        let Some(Stepping { start, .. }) = self.debugger.stepping.take() else { return false };
        start.into_iter().for_each(|start| _ = self.objects.roots.release(start.thread));
        true
    }

    fn start_in(&mut self, thread: Gc<Thread>, is_at_poll: bool) -> Option<Start> {
        let level = self.activations_of(thread).position(|call| call.script.is_some())?;
        let call = self.interpreted_activation(thread, level)?;
        let ((proto, pc), position) = (call.script?, call.frame.base().addr() - thread.stack.get().addr());
        let has_run = !is_at_poll || level > 0;
        Some(Start {
            thread: self.objects.roots.add(thread.into()),
            position,
            prototype: proto.prototype.clone(),
            pc,
            has_run,
        })
    }

    /// The functions that `thread` may return to: its own, and those of the running coroutines.
    fn functions_below(&self, thread: Gc<Thread>) -> Vec<Arc<Prototype>> {
        let calls = [thread].into_iter().chain(self.stack.running_threads()).flat_map(|it| self.activations_of(it));
        let mut functions: Vec<_> = calls.filter_map(|call| Some(call.script?.0.prototype.clone())).collect();
        functions.sort_by_key(Arc::as_ptr);
        functions.dedup_by_key(|function| Arc::as_ptr(function));
        functions
    }

    /// Whether the step ends before instruction `pc` of the top frame.
    pub(super) fn ends_step(&mut self, proto: Gc<Proto>, pc: usize) -> bool {
        let Some(Stepping { step, start }) = &mut self.debugger.stepping else { return false };
        let Some(start) = start else { return true };
        let thread = self.objects.roots.get(start.thread).as_thread().expect("a step roots its coroutine");
        if thread != self.stack.thread() {
            return *step == Step::Into || matches!(thread.status(), Status::Finished | Status::Failed);
        }
        let position = self.stack.position(self.stack.frame().base()) as usize;
        if position != start.position {
            return position < start.position || *step == Step::Into;
        }
        let has_gone_back = pc < start.pc + usize::from(std::mem::replace(&mut start.has_run, true));
        let is_elsewhere = !Arc::ptr_eq(&proto.prototype, &start.prototype)
            || start.prototype.line_at(pc) != start.prototype.line_at(start.pc);
        *step != Step::Out && (has_gone_back || is_elsewhere)
    }
}
