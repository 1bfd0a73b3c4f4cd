//! Sampling for a profile. A timer on another thread calls `Interrupts::request_sample`, and the next poll
//! charges that time to the calls in progress.
//!
//! A sample only reads the stack. It allocates nothing in the heap, so compiled code carries on after it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;

use crate::Context;
use crate::bytecode::Prototype;
use crate::object::Value;
use crate::stack::Activation;

/// How many of the innermost calls a sample keeps, so that deep recursion does not make sampling slow.
const MAX_SAMPLED_CALLS: usize = 200;

/// A function that a sample has met.
#[derive(Default)]
pub struct SampledFunction {
    /// What a library or a caller calls it.
    pub name: Option<Vec<u8>>,
    /// The chunk and the first line of a script function.
    pub definition: Option<(Vec<u8>, u32)>,
    /// Keeps the address by which a script function is known from being used again.
    _prototype: Weak<Prototype>,
    builtin: Option<Value>,
}

/// Where the time went. Functions are named by their index in `functions`.
#[derive(Default)]
pub struct Samples {
    pub functions: Vec<SampledFunction>,
    /// The time of each chain of calls, outermost first.
    pub stacks: HashMap<Vec<u32>, Duration>,
    /// The time of each line of a function, while no script function ran above it.
    pub lines: HashMap<(u32, u32), Duration>,
    indices: HashMap<Identity, u32>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// Of a prototype or a builtin.
    Address(usize),
    /// Any other native function is known only by what it is called.
    Name(Vec<u8>),
}

impl Samples {
    /// `None` for a native function that has no name.
    fn index_of(&mut self, call: &Activation, caller: Option<&Activation>) -> Option<u32> {
        let name = || caller.and_then(|caller| call.name(Some(caller))).map(|name| name.name.into_owned());
        let (prototype, builtin) =
            (call.script.as_ref().map(|(proto, _)| &proto.prototype), call.function.as_builtin());
        let identity = match (prototype, builtin) {
            (Some(prototype), _) => Identity::Address(Arc::as_ptr(prototype).addr()),
            (_, Some(builtin)) => Identity::Address(std::ptr::from_ref(builtin).addr()),
            _ => Identity::Name(name()?),
        };
        let index = *self.indices.entry(identity).or_insert_with(|| {
            self.functions.push(SampledFunction {
                name: builtin.map(|builtin| builtin.name.into()),
                definition: prototype
                    .map(|prototype| (prototype.source.short_name().into_owned(), prototype.first_line)),
                _prototype: prototype.map(Arc::downgrade).unwrap_or_default(),
                builtin: builtin.map(|_| call.function),
            });
            self.functions.len() as u32 - 1
        });
        let function = &mut self.functions[index as usize];
        function.name = function.name.take().or_else(name);
        Some(index)
    }

    /// `calls` are innermost first.
    fn record(&mut self, calls: &[Activation], time: Duration) {
        let (mut stack, mut place) = (Vec::with_capacity(calls.len()), None);
        for (level, call) in calls.iter().enumerate() {
            let Some(function) = self.index_of(call, calls.get(level + 1)) else { continue };
            place = place.or_else(|| Some((function, call.line()?)));
            stack.push(function);
        }
        if let Some(place) = place {
            *self.lines.entry(place).or_default() += time;
        }
        if !stack.is_empty() {
            stack.reverse();
            *self.stacks.entry(stack).or_default() += time;
        }
    }
}

impl Activation {
    /// Whether a call that is at a poll is at its entry, and not at the back edge of a loop.
    fn is_starting(&self) -> bool {
        self.script.is_none_or(|(proto, pc)| pc == 0 && !proto.prototype.code.iter().any(|it| it.target() == Some(0)))
    }
}

impl Context {
    /// Starts to keep samples, and drops any that were kept.
    pub fn start_sampling(&mut self) {
        self.interrupts().take_unsampled_time();
        *self.extensions.get() = Some(Samples::default());
    }

    /// The samples since [`Context::start_sampling`], if that was called.
    pub fn stop_sampling(&mut self) -> Option<Samples> {
        let mut samples = self.extensions.get::<Option<Samples>>().take()?;
        for function in &mut samples.functions {
            function.name =
                function.builtin.and_then(|builtin| self.objects.global_name(builtin)).or(function.name.take());
        }
        Some(samples)
    }

    /// Takes a sample if the timer has asked for one. `may_be_starting` is false inside a native function.
    #[inline]
    pub(super) fn sample_if_due(&mut self, may_be_starting: bool) {
        if let Some(time) = self.interrupts().take_unsampled_time() {
            self.sample(time, may_be_starting);
        }
    }

    #[cold]
    fn sample(&mut self, time: Duration, may_be_starting: bool) {
        let threads = self.stack.running_threads();
        let mut calls = threads.flat_map(|thread| self.activations_of(thread)).peekable();
        // The time has passed before a call that is starting. For the outermost call, it was the host's.
        calls.next_if(|call| may_be_starting && call.is_starting());
        let calls: Vec<_> = calls.take(MAX_SAMPLED_CALLS).collect();
        if let Some(samples) = self.extensions.get::<Option<Samples>>() {
            samples.record(&calls, time);
        }
    }
}
