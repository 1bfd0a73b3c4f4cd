//! The interpreter's state while it runs one instruction, and what all handlers do with it.

use super::calls::Transfer;
use crate::Context;
use crate::bytecode::Opcode;
use crate::interrupts::{Activity, Request};
use crate::object::{Form, Op, Pending, Returned, Value};
use crate::profile::Occasion;
use crate::signal::Signal;
use crate::stack::{Frame, Point};

/// Where the interpreter goes after an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// To the one that follows it.
    Next,
    /// To the one that `ip` has been moved to.
    Jumped,
}

/// Why a handler leads to no instruction.
pub(super) enum Stop {
    /// It ran as a leaf, and must run again in full.
    NeedsCall,
    /// A frame has returned to a caller that this interpreter does not run.
    Return(Returned),
    Signal(Pending),
}

impl From<Pending> for Stop {
    #[inline(always)]
    fn from(pending: Pending) -> Self {
        Self::Signal(pending)
    }
}

/// What a handler gives.
pub(super) type Step = Result<Flow, Stop>;

/// A running frame and its next instruction. The stack learns of them only before something that may look.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub frame: Frame,
    pub ip: *const Op,
}

impl Position {
    /// Where the top frame stands, which is interpreted.
    #[inline(always)]
    pub fn of(context: &Context) -> Self {
        let frame = context.stack.frame();
        Self { frame, ip: frame.op() }
    }

    /// The instruction. Like a `Gc`, the reference lasts while something keeps its object alive: here the frame.
    #[inline(always)]
    pub fn op<'a>(self) -> &'a Op {
        // SAFETY: the frame keeps its code alive, and verified code never runs past its end.
        unsafe { &*self.ip }
    }

    /// Makes the frame the top one, standing at the instruction.
    #[inline(always)]
    pub fn save(self, context: &mut Context) {
        self.frame.set_point(Point::Interpreted(self.ip));
        context.stack.set_frame(self.frame);
    }

    /// Comes before each instruction of an observed interpreter.
    #[inline(always)]
    pub fn announce(self, context: &Context) {
        context.interrupts().set_activity(Activity::Interpreting(self.ip.addr()));
    }

    /// Comes before each instruction that an observed interpreter runs in full. If that is a trap, this runs it, and gives
    /// the outcome with which the interpreter must end.
    #[inline(always)]
    pub fn observe(self, context: &mut Context, opcode: Opcode) -> Option<Result<Returned, Pending>> {
        self.announce(context);
        if matches!(opcode, Opcode::Return | Opcode::TailCall) && context.interrupts().is_requested(Request::Sample) {
            self.save(context);
            context.sample_if_due(Occasion::Running);
        }
        if self.frame.proto().is_trapped() { self.pass_trap(context) } else { None }
    }

    /// The debugger may change anything, so the instruction runs as under a hook, and the dispatcher carries on after it.
    #[cold]
    #[inline(never)]
    fn pass_trap(self, context: &mut Context) -> Option<Result<Returned, Pending>> {
        self.save(context);
        let event = context.trap_at(self.frame.proto(), self.frame.proto().pc_of(self.ip))?;
        Some(context.spring_trap(event).and_then(|()| {
            let mut position = Self::of(context);
            let form = Form::general(position.op().opcode());
            if let Err(stop) = Machine::<false, true>::step(context, &mut position, form, false) {
                return stop.outcome();
            }
            position.save(context);
            Err(context.pending.raise(Signal::Resync, Value::NIL))
        }))
    }

    /// What the checked build asks before each instruction.
    fn is_sound(self, context: &Context) -> bool {
        let proto = self.frame.proto();
        proto.ops().as_ptr_range().contains(&self.ip)
            && context.stack.is_in_stack(self.frame.base(), proto.prototype.frame_size.into())
    }
}

/// What a handler works on. It is never in memory in an optimised build, where `form` and `is_leaf` are constants.
pub(super) struct Machine<'a, const PROFILE: bool, const HOOKED: bool> {
    pub context: &'a mut Context,
    pub frame: Frame,
    pub ip: *const Op,
    /// The instruction that it started at.
    pub op: &'a Op,
    form: Form,
    is_leaf: bool,
}

impl<const PROFILE: bool, const HOOKED: bool> Machine<'_, PROFILE, HOOKED> {
    /// Whether accesses that miss their caches must go by the slow paths, which record feedback. A hook may be set while
    /// the JIT is on.
    pub const RECORDS_MISSES: bool = PROFILE || HOOKED;

    /// Runs the instruction at `position`, which has this form, and moves on from it.
    ///
    /// Each inlined copy must shrink to one handler as it is made, or hundreds of whole interpreters are compiled. That happens
    /// only while `form` is passed in a register: not on a 32-bit target, and not once an assertion takes its address.
    #[cfg_attr(not(debug_build), inline(always))]
    #[cfg_attr(debug_build, inline(never))]
    pub fn step(context: &mut Context, position: &mut Position, form: Form, is_leaf: bool) -> Step {
        debug_assert!(position.is_sound(context), "a frame lies outside its stack, or runs outside its code");
        debug_assert_eq!(position.op().opcode(), form.opcode);
        let Position { frame, ip } = *position;
        let mut machine = Machine::<PROFILE, HOOKED> { context, frame, ip, op: position.op(), form, is_leaf };
        let flow = machine.execute(form.opcode)?;
        let ip = if flow == Flow::Next { machine.ip.wrapping_add(1) } else { machine.ip };
        *position = Position { frame: machine.frame, ip };
        Ok(flow)
    }

    /// The value of the register at this offset.
    #[inline(always)]
    pub fn get(&self, offset: u16) -> Value {
        self.frame.register(offset).get()
    }

    #[inline(always)]
    pub fn a(&self) -> Value {
        self.get(self.op.a)
    }

    #[inline(always)]
    pub fn b(&self) -> Value {
        self.get(self.op.b)
    }

    #[inline(always)]
    pub fn c(&self) -> Value {
        self.get(self.op.c.get())
    }

    /// The count in `b`.
    #[inline(always)]
    pub fn count(&self) -> u16 {
        self.form.count.map_or(self.op.b, u16::from)
    }

    /// The flag in `c`.
    #[inline(always)]
    pub fn flag(&self) -> bool {
        self.form.flag.unwrap_or(self.op.c.get() != 0)
    }

    #[inline(always)]
    pub fn constant(&self) -> Value {
        let constant = self.op.constant_unchecked();
        // SAFETY: an instruction has a form only if its constant has that form's tag.
        unsafe { Value::from_parts(self.form.constant.unwrap_or(constant.tag()), constant.bits()) }
    }

    /// Ends the instruction with `R[a] = value`.
    #[inline(always)]
    pub fn give(&self, value: Value) -> Step {
        self.frame.register(self.op.a).set(value);
        Ok(Flow::Next)
    }

    /// [`Machine::give`] for a load, whose results are feedback.
    #[inline(always)]
    pub fn load(&self, value: Value) -> Step {
        if PROFILE {
            self.op.record_result(value);
        }
        self.give(value)
    }

    #[inline(always)]
    pub fn jump(&mut self) -> Step {
        self.ip = self.op.target();
        Ok(Flow::Jumped)
    }

    /// Jumps if `condition` is the instruction's flag.
    #[inline(always)]
    pub fn jump_if(&mut self, condition: bool) -> Step {
        if condition != self.flag() {
            return Ok(Flow::Next);
        }
        // Keeps this a branch, which the processor can predict, and not a conditional move.
        std::hint::black_box(());
        self.jump()
    }

    #[inline(always)]
    pub fn is_leaf(&self) -> bool {
        self.is_leaf
    }

    /// Stops a leaf. So far the handler has done only what it can do again, such as recording a tag.
    #[inline(always)]
    pub fn needs_call(&self) -> Result<(), Stop> {
        if self.is_leaf { Err(Stop::NeedsCall) } else { Ok(()) }
    }

    /// Comes before the effects of an instruction that polls or returns. It stops a leaf if a poll is due, or if the native stack
    /// is low.
    #[inline(always)]
    pub fn before_poll(&self) -> Result<(), Stop> {
        let interrupts = self.context.interrupts();
        let is_due = self.is_leaf && if cfg!(threaded) { interrupts.must_poll() } else { interrupts.wants_poll() };
        if is_due { Err(Stop::NeedsCall) } else { Ok(()) }
    }

    /// Polls at the instruction that `ip` has been moved to. A leaf has seen [beforehand](Machine::before_poll) that it need not.
    #[inline(always)]
    pub fn poll(&mut self) -> Step {
        if !self.is_leaf && self.context.interrupts().wants_poll() {
            Position { frame: self.frame, ip: self.ip }.save(self.context);
            self.context.safepoint()?;
            self.frame = self.context.stack.frame();
        }
        Ok(Flow::Jumped)
    }

    /// Comes before the effects of an instruction that stores `value` in `owner`. It stops a leaf if the barrier has work.
    #[inline(always)]
    pub fn before_barrier(&self, owner: Value, value: Value) -> Result<(), Stop> {
        if self.is_leaf && owner.is_guarded_against(value) { Err(Stop::NeedsCall) } else { Ok(()) }
    }

    /// Ends an instruction that has stored `value` in `owner`. A leaf has seen [beforehand](Machine::before_barrier) that the
    /// collector need not know.
    #[inline(always)]
    pub fn barrier(&mut self, owner: Value, value: Value) -> Step {
        if !self.is_leaf {
            self.context.objects.barrier(owner, value);
        }
        Ok(Flow::Next)
    }

    /// Runs something that may look at the frame, signal, or move the stack.
    #[inline(always)]
    pub fn slowly<T>(&mut self, work: impl FnOnce(&mut Context, &Op) -> Result<T, Pending>) -> Result<T, Stop> {
        self.needs_call()?;
        Position { frame: self.frame, ip: self.op }.save(self.context);
        let result = work(self.context, self.op)?;
        self.frame = self.context.stack.frame();
        Ok(result)
    }

    /// Runs a call or a return [slowly](Machine::slowly), and carries on wherever that has led.
    #[inline(always)]
    pub fn transfer(&mut self, work: impl FnOnce(&mut Context, &Op) -> Result<Transfer, Pending>) -> Step {
        if let Transfer::Leave(returned) = self.slowly(work)? {
            return Err(Stop::Return(returned));
        }
        self.ip = self.frame.op();
        Ok(Flow::Jumped)
    }

    /// Ends an instruction that may have invalidated compiled code: if it has, by way of the dispatcher.
    #[inline(always)]
    pub fn next_after_store(&mut self) -> Step {
        if !HOOKED && self.context.objects.code.resync.is_needed() {
            Position { frame: self.frame, ip: self.ip.wrapping_add(1) }.save(self.context);
            return Err(self.context.pending.raise(Signal::Resync, Value::NIL).into());
        }
        Ok(Flow::Next)
    }
}
