//! The calls in progress, and hooks that watch them.

mod hook;

use std::borrow::Cow;

pub use hook::{HookTriggers, VmState};
use perilune_vm::runtime::Activation;

use crate::function::FunctionInfo;
use crate::state::{Handle, Raw, Session};
use crate::types::operations::NOTHING;
use crate::{Function, Lua};

/// A call in progress. It answers as `debug.getinfo` does, whether or not the call is compiled or inlined.
pub struct Debug<'a> {
    session: &'a Session,
    /// As the vm counts, which is with the host's hooks.
    level: usize,
    event: DebugEvent,
}

/// Why a hook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugEvent {
    /// A function starts.
    Call,
    /// A function is about to return.
    Ret,
    /// A function starts in the place of its caller.
    TailCall,
    /// A line starts, or a loop goes round.
    Line,
    /// The hook's number of instructions has run.
    Count,
    /// Never made. It is here for `match`es that were written for mlua.
    Unknown(std::ffi::c_int),
}

/// What the caller calls a function.
#[derive(Clone, Debug)]
pub struct DebugNames<'a> {
    /// The name.
    pub name: Option<Cow<'a, str>>,
    /// What it is the name of, such as `global`, `local`, `method` or `field`.
    pub name_what: Option<&'static str>,
}

/// Where a function is defined. The fields are those of [`FunctionInfo`].
#[derive(Clone, Debug)]
pub struct DebugSource<'a> {
    /// The name of its chunk.
    pub source: Option<Cow<'a, str>>,
    /// The name of its chunk as messages show it.
    pub short_src: Option<Cow<'a, str>>,
    /// The line where its definition starts.
    pub line_defined: Option<usize>,
    /// The line where its definition ends.
    pub last_line_defined: Option<usize>,
    /// `Lua`, `main` or `C`.
    pub what: &'static str,
}

/// What a function captures and takes.
#[derive(Clone, Copy, Debug)]
pub struct DebugStack {
    /// How many variables it captures.
    pub num_upvalues: u8,
    /// How many named parameters it has.
    pub num_params: u8,
    /// Whether it takes `...`.
    pub is_vararg: bool,
}

impl Lua {
    /// Gives `inspect` a call of the running coroutine, if it has that many. Level 0 is the running host function, or in a hook
    /// the function that is hooked, and 1 is its caller.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let line = lua.create_function(|lua, ()| Ok(lua.inspect_stack(1, |call| call.current_line()).flatten()))?;
    /// assert_eq!(lua.load("local line = ...\nreturn (line())").call::<usize>(line)?, 2);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn inspect_stack<R>(&self, level: usize, inspect: impl FnOnce(&Debug) -> R) -> Option<R> {
        let session = self.0.enter_to_call().ok()?;
        let (level, _) = session.with(|context| {
            context.activations().enumerate().filter(|(_, call)| !hook::is_hook(call.function)).nth(level)
        })?;
        Some(inspect(&Debug { session: &session, level, event: DebugEvent::Call }))
    }
}

impl Debug<'_> {
    /// The call and its caller. They are looked up each time, since host code in between may have moved their frames.
    fn calls(&self) -> [Option<Activation>; 2] {
        self.session.with(|context| {
            let mut calls = context.activations();
            [calls.nth(self.level), calls.next()]
        })
    }

    fn call(&self) -> Option<Activation> {
        self.calls()[0]
    }

    fn info(&self) -> FunctionInfo {
        let proto = self.call().and_then(|call| call.script).map(|(proto, _)| proto);
        FunctionInfo::of(proto.as_deref().map(|proto| &*proto.prototype))
    }

    /// Why the hook is called. Outside a hook it is [`DebugEvent::Call`].
    pub fn event(&self) -> DebugEvent {
        self.event
    }

    /// The function that runs.
    pub fn function(&self) -> Function {
        // Compiled code may not have allocated the closure.
        let call = self.call().filter(|call| !call.function.is_nil()).or_else(|| {
            self.session.with(|context| context.interpreted_activation(context.stack.thread(), self.level))
        });
        Function(Handle::new(self.session, call.map_or(Raw::from(&NOTHING), |call| call.function)))
    }

    /// What the caller calls the function.
    pub fn names(&self) -> DebugNames<'_> {
        let [call, caller] = self.calls();
        let name = call.and_then(|call| call.name(caller.as_ref()));
        let text = name.as_ref().map(|name| String::from_utf8_lossy(&name.name).into_owned().into());
        DebugNames { name: text, name_what: name.map(|name| name.kind) }
    }

    /// Where the function is defined.
    pub fn source(&self) -> DebugSource<'_> {
        let FunctionInfo { source, short_src, line_defined, last_line_defined, what, .. } = self.info();
        DebugSource {
            source: source.map(Cow::Owned),
            short_src: short_src.map(Cow::Owned),
            line_defined,
            last_line_defined,
            what,
        }
    }

    /// The line that a script function has reached.
    pub fn current_line(&self) -> Option<usize> {
        self.call()?.line().map(|line| line as usize)
    }

    /// Whether a tail call made it, so that its caller has gone.
    pub fn is_tail_call(&self) -> bool {
        self.call().is_some_and(|call| call.is_tail)
    }

    /// What the function captures and takes.
    pub fn stack(&self) -> DebugStack {
        let FunctionInfo { num_upvalues, num_params, is_vararg, .. } = self.info();
        DebugStack { num_upvalues, num_params, is_vararg }
    }
}
