//! The calls in progress as a script sees them: with inlined frames, and without the runtime's own.

use super::{Frame, Point, Stack};
use crate::Context;
use crate::bytecode::VariableName;
use crate::compiled::{Body, InlinedFrame};
use crate::heap::Gc;
use crate::object::{Builtin, Proto, Thread, Value};

/// The function of the entry in which a hook runs.
pub(crate) static HOOK: Builtin = Builtin::label("hook");

/// One call in progress, as it was when it was looked at.
#[derive(Clone, Copy)]
pub struct Activation {
    /// The frame that it lies in, which may be a compiled one that stands for several. It is stale once the stack moves.
    pub(crate) frame: Frame,
    /// Nil for a closure that compiled code has not allocated.
    pub function: Value,
    /// The code and the instruction of a script function.
    pub script: Option<(Gc<Proto>, usize)>,
    pub is_tail: bool,
    /// The function of the entry that called it, if one did: nil for the host's, and a label for the runtime's own.
    entry: Option<Value>,
}

impl Activation {
    /// The line that it has reached, if it is a script function that has lines.
    pub fn line(&self) -> Option<u32> {
        self.script.and_then(|(proto, pc)| proto.prototype.line_at(pc))
    }

    /// Appends `chunk:line: ` for a script function.
    pub fn write_position(&self, text: &mut Vec<u8>) {
        let Some((proto, _)) = self.script else { return };
        text.extend_from_slice(&proto.prototype.source.short_name());
        text.push(b':');
        match self.line() {
            Some(line) => crate::number::write_integer(text, line.into()),
            None => text.extend(proto.prototype.source.version.rules().unknown_line.bytes()),
        }
        text.extend(b": ");
    }

    /// Whether native code called it through an entry, so that the next activation is not its caller.
    pub fn is_called_by_entry(&self) -> bool {
        self.entry.is_some()
    }

    /// What the code that called it calls it. `caller` is the next activation.
    pub fn name(&self, caller: Option<&Self>) -> Option<VariableName<'static>> {
        if self.is_tail {
            return None;
        }
        if self.entry.is_some_and(|entry| entry.is_identical((&HOOK).into())) {
            return Some(VariableName { kind: "hook", name: b"?".into() });
        }
        if let Some(entry) = self.entry {
            let purpose = entry.as_builtin()?;
            return Some(VariableName { kind: "metamethod", name: purpose.name.as_bytes().into() });
        }
        caller?.script.and_then(|(proto, pc)| proto.prototype.describe_callee(pc).map(VariableName::into_owned))
    }
}

impl Context {
    /// The calls of the running coroutine, innermost first.
    pub fn activations(&self) -> impl Iterator<Item = Activation> {
        self.activations_of(self.stack.thread())
    }

    /// How many of them lie above the frame at `position`.
    pub fn calls_above(&self, position: u32) -> usize {
        self.activations().take_while(|call| self.stack.position(call.frame.base()) > position).count()
    }

    /// The calls of any coroutine, innermost first.
    pub fn activations_of(&self, thread: Gc<Thread>) -> impl Iterator<Item = Activation> {
        let mut frames =
            if thread == self.stack.thread() { self.stack.frame() } else { thread.top_frame() }.downwards();
        let mut compiled: Option<(Frame, u32, &InlinedFrame)> = None;
        std::iter::from_fn(move || {
            loop {
                if let Some((frame, site, inlined)) = compiled {
                    compiled = inlined.caller.as_deref().map(|caller| (frame, site, caller));
                    return Some(self.inlined_activation(frame, site, inlined));
                }
                let frame = frames.next()?;
                let script = match frame.point() {
                    Point::Compiled(site) => {
                        compiled = Some((frame, site, &self.objects.code.site(site).state.innermost));
                        continue;
                    }
                    Point::Interpreted(op) => Some((frame.proto(), frame.proto().pc_of(op))),
                    Point::Native(_) if frame.is_hidden() => continue,
                    Point::Native(_) => None,
                };
                let is_tail = frame.has(Frame::TAIL);
                return Some(Activation {
                    frame,
                    function: frame.function(),
                    script,
                    is_tail,
                    entry: frame.calling_entry(),
                });
            }
        })
    }

    #[inline]
    fn inlined_activation(&self, frame: Frame, site: u32, inlined: &InlinedFrame) -> Activation {
        let is_outermost = inlined.caller.is_none();
        Activation {
            frame,
            function: self.objects.code.reader(frame.base(), site).read(inlined.function).unwrap_or(Value::NIL),
            script: if let Body::Script { proto, pc, .. } = inlined.body { Some((proto, pc as usize)) } else { None },
            is_tail: inlined.is_tail || is_outermost && frame.has(Frame::TAIL),
            entry: frame.calling_entry().filter(|_| is_outermost),
        }
    }
}

impl Frame {
    /// Whether it is part of the runtime's machinery.
    pub(crate) fn is_hidden(self) -> bool {
        self.has(Self::BOUNDARY) || self.function().as_builtin().is_some_and(|builtin| builtin.hidden)
    }

    /// The function of the frame below, if that is an entry's. A hook's is no longer a boundary once the hook has failed.
    #[inline]
    fn calling_entry(self) -> Option<Value> {
        let below = self.caller();
        (below.has(Self::BOUNDARY) || below.is_hook()).then(|| below.function())
    }

    /// Whether it is the entry of a hook.
    pub(crate) fn is_hook(self) -> bool {
        matches!(self.point(), Point::Native(_)) && self.function().is_identical((&HOOK).into())
    }
}

impl Stack {
    /// The code of the top frame, its instruction, and what its registers hold, if it is interpreted.
    pub fn interpreted_frame(&self) -> Option<(Gc<Proto>, usize, impl Iterator<Item = (u16, Value)>)> {
        let (frame, Point::Interpreted(op)) = (self.frame, self.frame.point()) else { return None };
        let (proto, pc) = (frame.proto(), frame.proto().pc_of(op));
        Some((
            proto,
            pc,
            proto.live_registers(pc, false).map(move |register| (register, frame.slot(register.into()).get())),
        ))
    }
}
