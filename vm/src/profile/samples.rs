//! What a profile has found, and the names of the functions in it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;

use crate::bytecode::Prototype;
use crate::heap::Gc;
use crate::object::{Builtin, Kind, Proto};
use crate::objects::Objects;
use crate::stack::Activation;

/// What has taken time.
pub enum Sampled {
    Script(SampledFunction),
    /// A native function, by what a library or a caller calls it.
    Native(Vec<u8>),
    Collecting,
    Compiling,
}

/// A script function that a sample has met.
pub struct SampledFunction {
    /// What its definition calls it, or else its first caller.
    pub name: Option<Vec<u8>>,
    pub chunk: Vec<u8>,
    pub first_line: u32,
    /// The time in which the interpreter ran it.
    pub interpreted: Duration,
    /// Keeps the address by which it is known from being used again.
    _prototype: Weak<Prototype>,
}

/// Where the time went. Functions are named by their index in `functions`.
#[derive(Default)]
pub struct Samples {
    pub functions: Vec<Sampled>,
    /// The time of each chain of calls, outermost first.
    pub stacks: HashMap<Vec<u32>, Duration>,
    /// The time of each line of a function, with that of the native functions that it calls.
    pub lines: HashMap<(u32, u32), Duration>,
    /// `None` for a native function that has no name.
    indices: HashMap<Identity, Option<u32>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// Of a prototype or a builtin.
    Address(usize),
    /// Any other native function is known by its code and the instruction that calls it, which outlast it.
    Native(usize, Option<(usize, usize)>),
    Collecting,
    Compiling,
}

impl Samples {
    fn index(&mut self, identity: Identity, describe: impl FnOnce() -> Option<Sampled>) -> Option<u32> {
        *self.indices.entry(identity).or_insert_with(|| {
            self.functions.push(describe()?);
            Some(self.functions.len() as u32 - 1)
        })
    }

    pub(super) fn collecting(&mut self) -> Option<u32> {
        self.index(Identity::Collecting, || Some(Sampled::Collecting))
    }

    pub(super) fn compiling(&mut self) -> Option<u32> {
        self.index(Identity::Compiling, || Some(Sampled::Compiling))
    }

    pub(super) fn script(&mut self, proto: Gc<Proto>, called: impl FnOnce() -> Option<Vec<u8>>) -> Option<u32> {
        let prototype = &proto.prototype;
        self.index(Identity::Address(Arc::as_ptr(prototype).addr()), || {
            Some(Sampled::Script(SampledFunction {
                name: proto.defined_name().or_else(called),
                chunk: prototype.source.short_name().into_owned(),
                first_line: prototype.first_line,
                interpreted: Duration::ZERO,
                _prototype: Arc::downgrade(prototype),
            }))
        })
    }

    pub(super) fn builtin(&mut self, objects: &mut Objects, builtin: &'static Builtin) -> Option<u32> {
        self.index(Identity::Address(std::ptr::from_ref(builtin).addr()), || {
            Some(Sampled::Native(objects.global_name(builtin.into()).unwrap_or_else(|| builtin.name.into())))
        })
    }

    pub(super) fn call(
        &mut self,
        objects: &mut Objects,
        call: &Activation,
        caller: Option<&Activation>,
    ) -> Option<u32> {
        let called = || call.name(caller).map(|name| name.name.into_owned()).filter(|name| name != b"?");
        match (call.script, call.function.kind()) {
            (Some((proto, _)), _) => self.script(proto, called),
            (_, Kind::Builtin(builtin)) => self.builtin(objects, builtin),
            (_, Kind::Native(native)) => {
                let site = caller.and_then(|caller| caller.script);
                let site = site.map(|(proto, pc)| (Arc::as_ptr(&proto.prototype).addr(), pc));
                // One that has neither a name nor a script for its caller is the host's way in.
                let mut name = || objects.global_name(call.function).or_else(called).or(site.map(|_| b"?".into()));
                self.index(Identity::Native(native.function as usize, site), || name().map(Sampled::Native))
            }
            _ => None,
        }
    }
}
