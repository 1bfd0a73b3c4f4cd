//! The host's hooks. To the vm, each is a native function that it calls as it would a script's hook.

use std::cell::RefCell;
use std::ops::{BitOr, BitOrAssign};
use std::rc::Rc;

use perilune_vm::Context;
use perilune_vm::heap::Gc;
use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::{HookEvents, Thread as RawThread};

use super::{Debug, DebugEvent};
use crate::boundary::{HostError, run_host_code};
use crate::state::{Guarded, Raw, Session};
use crate::{Lua, MaybeSend, Result, Thread};

/// When a hook is called. Any but [`every_nth_instruction`](Self::every_nth_instruction) keeps its coroutine interpreted.
#[derive(Clone, Copy, Debug, Default)]
pub struct HookTriggers {
    /// As a function starts.
    pub on_calls: bool,
    /// As a function returns.
    pub on_returns: bool,
    /// As a line starts, or a loop goes round.
    pub every_line: bool,
    /// After each so many instructions. Compiled code calls the hook at its next loop or call, and counts only the shortest way
    /// through what lies between.
    pub every_nth_instruction: Option<u32>,
}

impl HookTriggers {
    /// Only [`on_calls`](#structfield.on_calls).
    pub const ON_CALLS: Self = Self::new().on_calls();
    /// Only [`on_returns`](#structfield.on_returns).
    pub const ON_RETURNS: Self = Self::new().on_returns();
    /// Only [`every_line`](#structfield.every_line).
    pub const EVERY_LINE: Self = Self::new().every_line();

    /// None.
    pub const fn new() -> Self {
        Self { on_calls: false, on_returns: false, every_line: false, every_nth_instruction: None }
    }

    /// Adds [`on_calls`](#structfield.on_calls).
    #[must_use]
    pub const fn on_calls(self) -> Self {
        Self { on_calls: true, ..self }
    }

    /// Adds [`on_returns`](#structfield.on_returns).
    #[must_use]
    pub const fn on_returns(self) -> Self {
        Self { on_returns: true, ..self }
    }

    /// Adds [`every_line`](#structfield.every_line).
    #[must_use]
    pub const fn every_line(self) -> Self {
        Self { every_line: true, ..self }
    }

    /// Sets [`every_nth_instruction`](#structfield.every_nth_instruction).
    #[must_use]
    pub const fn every_nth_instruction(self, count: u32) -> Self {
        Self { every_nth_instruction: Some(count), ..self }
    }

    fn events(self) -> HookEvents {
        let period = self.every_nth_instruction.unwrap_or(0);
        HookEvents {
            calls: self.on_calls,
            returns: self.on_returns,
            lines: self.every_line,
            period,
            is_approximate: period != 0,
        }
    }
}

impl BitOr for HookTriggers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            on_calls: self.on_calls || other.on_calls,
            on_returns: self.on_returns || other.on_returns,
            every_line: self.every_line || other.every_line,
            every_nth_instruction: self.every_nth_instruction.or(other.every_nth_instruction),
        }
    }
}

impl BitOrAssign for HookTriggers {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// What a hook has the script do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VmState {
    /// Go on.
    Continue,
    /// Yield nothing from its coroutine, or give way to the executor in an async call. Only a line or a count event can, and
    /// where nothing could yield the script goes on.
    Yield,
}

type Callback = Rc<dyn Fn(&Lua, &Debug) -> Result<VmState>>;

/// The data of a hook's function. It is emptied as the hook is replaced, so that what it captures need not wait for the collector.
struct Hook(RefCell<Option<Callback>>);

pub(super) fn is_hook(function: Raw) -> bool {
    with_hook(function, |_| ()).is_some()
}

fn with_hook<R>(function: Raw, action: impl FnOnce(&Hook) -> R) -> Option<R> {
    Some(action(function.as_native()?.data::<Guarded<Hook>>()?.data()))
}

fn call_hook(call: &mut Call) -> NativeResult {
    let closure = call.closure();
    let hook = closure.data::<Guarded<Hook>>().expect("a hook's function holds its callback");
    let event = match call.arg(1).as_string().as_deref().map(|name| name.bytes()) {
        Some(b"count") => DebugEvent::Count,
        Some(b"line") => DebugEvent::Line,
        Some(b"return") => DebugEvent::Ret,
        Some(b"tail call") => DebugEvent::TailCall,
        _ => DebugEvent::Call,
    };
    let session = hook.session();
    let outcome = run_host_code(call, session, || {
        let callback = hook.data().0.borrow().clone();
        callback.map_or(Ok(VmState::Continue), |callback| callback(session.lua(), &Debug { session, level: 1, event }))
    });
    let state = outcome.map_err(|pending| {
        let failure = call.take_failure(pending);
        HostError::mark_as_from_hook(failure.value());
        call.pending.raise_failure(failure)
    })?;
    if state == VmState::Yield && matches!(event, DebugEvent::Count | DebugEvent::Line) {
        call.yield_after_hook();
    }
    call.ret_none()
}

/// Whose hook it is.
#[derive(Clone, Copy)]
enum Owner {
    Thread(Gc<RawThread>),
    /// Every coroutine that has no other.
    Global,
}

impl Session {
    fn replace_hook(&self, owner: Owner, hook: Option<(HookTriggers, Callback)>) -> Result<()> {
        let events = hook.as_ref().map(|(triggers, _)| triggers.events()).unwrap_or_default();
        let data = hook.map(|(_, callback)| Box::new(Guarded::new(self, Hook(Some(callback).into()))));
        let replaced = self.check(self.with(|context: &mut Context| {
            let function = data.map_or(Raw::NIL, |data| context.objects.new_native(call_hook, &[], Some(data)).into());
            match owner {
                Owner::Thread(thread) => {
                    let old = context.hook_function(thread);
                    context.set_hook(thread, function, events).map(|()| old)
                }
                Owner::Global => {
                    let old = context.default_hook_function();
                    context.set_default_hook(function, events).map(|()| old)
                }
            }
        }))?;
        drop(with_hook(replaced, |hook| hook.0.take()));
        Ok(())
    }

    fn running_thread(&self) -> Gc<RawThread> {
        self.with(|context| context.stack.thread())
    }
}

impl Lua {
    /// Has `callback` called as the running coroutine runs. Its `Err` is thrown in the script, which can catch that, and
    /// reaches the host as it is. To stop a script for good, use [`Lua::interrupt_handle`] in the hook.
    ///
    /// Other coroutines and async calls are not hooked: see [`Lua::set_global_hook`].
    ///
    /// ```
    /// use perilune::{Error, HookTriggers, Lua};
    ///
    /// let lua = Lua::new();
    /// lua.set_hook(HookTriggers::new().every_nth_instruction(100_000), |_, _| Err(Error::runtime("too slow")))?;
    /// assert_eq!(lua.load("while true do end").exec().unwrap_err().message(), "too slow");
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_hook<F>(&self, triggers: HookTriggers, callback: F) -> Result<()>
    where
        F: Fn(&Lua, &Debug) -> Result<VmState> + MaybeSend + 'static,
    {
        let session = self.0.enter()?;
        session.replace_hook(Owner::Thread(session.running_thread()), Some((triggers, Rc::new(callback))))
    }

    /// Takes the hook of the running coroutine away.
    pub fn remove_hook(&self) {
        _ = self
            .0
            .enter_to_call()
            .and_then(|session| session.replace_hook(Owner::Thread(session.running_thread()), None));
    }

    /// [`Lua::set_hook`] for the running coroutine, and for every coroutine and async call that is made from now on.
    pub fn set_global_hook<F>(&self, triggers: HookTriggers, callback: F) -> Result<()>
    where
        F: Fn(&Lua, &Debug) -> Result<VmState> + MaybeSend + 'static,
    {
        let session = self.0.enter()?;
        session.replace_hook(Owner::Global, Some((triggers, Rc::new(callback))))?;
        session.replace_hook(Owner::Thread(session.running_thread()), None)?;
        session.check(session.with(|context| context.set_hook(context.stack.thread(), Raw::NIL, triggers.events())))
    }

    /// Takes the global hook away from all that have it.
    pub fn remove_global_hook(&self) {
        _ = self.0.enter_to_call().and_then(|session| session.replace_hook(Owner::Global, None));
    }
}

impl Thread {
    /// [`Lua::set_hook`] for this coroutine.
    pub fn set_hook<F>(&self, triggers: HookTriggers, callback: F) -> Result<()>
    where
        F: Fn(&Lua, &Debug) -> Result<VmState> + MaybeSend + 'static,
    {
        self.0.lua().enter()?.replace_hook(Owner::Thread(self.object()), Some((triggers, Rc::new(callback))))
    }

    /// Takes its hook away.
    pub fn remove_hook(&self) {
        _ = self.0.lua().enter_to_call().and_then(|session| session.replace_hook(Owner::Thread(self.object()), None));
    }
}
