//! When to compile, and when to give code up.

use std::any::Any;

use perilune_vm::Context;
use perilune_vm::compiled::{Body, CodeId, Compiler};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Closure, Proto, Slot};
use perilune_vm::runtime::Point;

use crate::build::Request;
use crate::compile::{Machine, Private, Refusal};
use crate::history::{history, note_failure};
use crate::ir::Reason;
use crate::report::{Reporter, Stage, Stats};

/// The calls that make a function hot, and the turns that make a loop hot.
const CALL_HEAT: i32 = 120;
const LOOP_HEAT: u16 = 300;
/// The calls and turns that code which was compiled before it ran makes before the interpreter gets to profile it.
const UNPROFILED_HEAT: i32 = 2000;
/// From this many compilations of a function on, code that has never run is compiled too.
const COMPLETE_AFTER: u32 = 8;
/// The largest function, in instructions, that is compiled whole.
const MAX_INSTRUCTIONS: usize = 8000;

/// What is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Off,
    /// What is hot.
    Tiered,
    /// Each function before its first call, and again once it is hot.
    Eager,
}

#[derive(Default)]
struct Jit {
    mode: Mode,
    machine: Option<Machine>,
    reporter: Reporter,
}

fn jit(context: &mut Context) -> &mut Jit {
    let compiler: &mut dyn Any = &mut **context.jit.compiler.get_or_insert_with(|| Box::new(Jit::default()));
    compiler.downcast_mut().expect("there is one kind of compiler")
}

/// Turns the JIT on or off, at any time.
pub fn set_mode(context: &mut Context, mode: Mode) {
    jit(context).mode = mode;
    configure(context, mode);
}

fn configure(context: &mut Context, mode: Mode) {
    context.jit.is_profiling = mode != Mode::Off;
    (context.jit.call_heat, context.jit.loop_heat) = (if mode == Mode::Eager { 0 } else { CALL_HEAT }, LOOP_HEAT);
    context.invalidate_all();
    context.protos().for_each(|proto| proto.heat.set(context.jit.call_heat));
}

/// Sends the text of each compilation's `stage` to `sink`.
pub fn set_dump(context: &mut Context, stage: Stage, sink: Box<dyn FnMut(&str)>) {
    jit(context).reporter.sinks.push((stage, sink));
}

/// What has been compiled so far.
pub fn stats(context: &Context) -> Stats {
    let Some(jit) = context.jit.compiler.as_deref().and_then(|compiler| (compiler as &dyn Any).downcast_ref::<Jit>())
    else {
        return Stats::default();
    };
    let mapped_bytes = jit.machine.as_ref().map_or(0, |machine| machine.arena.borrow().touched());
    jit.reporter.stats(mapped_bytes, &context.compiled.invalidations)
}

impl Jit {
    fn compile(&mut self, context: &mut Context, request: &Request, loop_pc: Option<u32>) -> Option<CodeId> {
        if self.mode == Mode::Off || history(&request.proto).is_refused {
            return None;
        }
        let machine = match &mut self.machine {
            Some(machine) => Ok(machine),
            none => Machine::new(context).map(|machine| none.insert(machine)),
        };
        let compiled = machine.and_then(|machine| machine.compile(context, request, loop_pc, &mut self.reporter));
        let mut history = history(&request.proto);
        (history.compilations, history.is_rested) = (history.compilations + 1, false);
        match compiled {
            Ok(code) => return Some(code),
            Err(Refusal::TooLarge) => history.is_refused = !request.is_unprofiled,
            Err(Refusal::ArenaFull) => {}
            Err(Refusal::NoExecutableMemory) => {
                self.mode = Mode::Off;
                configure(context, Mode::Off);
            }
        }
        compiled.inspect_err(|refusal| self.reporter.note_discarded(refusal.describe())).ok()
    }
}

/// How many times the usual heat a function needs after so many compilations.
fn patience(compilations: u32) -> i32 {
    1 << compilations.saturating_sub(3).min(20)
}

impl Compiler for Jit {
    fn compile_function(&mut self, context: &mut Context, closure: Gc<Closure>) {
        let proto = closure.proto.get();
        let (compilations, is_rested) = {
            let mut history = history(&proto);
            (history.compilations, std::mem::replace(&mut history.is_rested, true))
        };
        proto.heat.set(CALL_HEAT * patience(compilations));
        let needs_rest = !is_rested && (self.mode == Mode::Eager && compilations > 0 || patience(compilations) > 1);
        if needs_rest || proto.ops().len() > MAX_INSTRUCTIONS {
            return;
        }
        let is_unprofiled = self.mode == Mode::Eager && compilations == 0;
        let is_complete = is_unprofiled || compilations >= COMPLETE_AFTER;
        let request = Request { proto, loop_entry: None, is_first_run: false, is_complete, is_unprofiled };
        if self.compile(context, &request, None).is_some() && is_unprofiled {
            proto.heat.set(UNPROFILED_HEAT);
        }
    }

    fn enter_loop(&mut self, context: &mut Context, pc: usize) -> Option<usize> {
        let (proto, start, registers) = context.interpreted_frame()?;
        let heat = &proto.ops()[pc].aux;
        let code = context.compiled.find(proto, Some(pc as u32)).or_else(|| {
            let (compilations, calls) = (history(&proto).compilations, context.jit.call_heat - proto.heat.get());
            // A function that is called often will soon be compiled whole.
            if calls > 4 && proto.heat.get() > 0 && !proto.is_compiled.get() {
                proto.heat.set(0);
                return None;
            }
            heat.set((i32::from(LOOP_HEAT).saturating_mul(patience(compilations))).try_into().unwrap_or(u16::MAX));
            if patience(compilations) > 1 && !std::mem::replace(&mut history(&proto).is_rested, true) {
                return None;
            }
            let is_first_run =
                proto.prototype.first_line == 0 || calls <= 1 && compilations < 4 && !proto.is_compiled.get();
            let (loop_entry, is_complete) = (Some((start, registers.collect())), compilations >= COMPLETE_AFTER * 4);
            self.compile(
                context,
                &Request { proto, loop_entry, is_first_run, is_complete, is_unprofiled: false },
                Some(pc as u32),
            )
        })?;
        heat.set(1);
        let code = context.compiled.code(code);
        let (entry, slots) = (code.entry, private(&mut code.private).frame_bytes / size_of::<Slot>());
        // A frame that does not fit stays in the interpreter, where it needs less.
        context.ensure_stack(context.frame.base(), slots).map_err(|pending| context.take_signal(pending)).ok()?;
        Some(entry)
    }
}

fn private(private: &mut Box<dyn Any>) -> &mut Private {
    private.downcast_mut().expect("all code is this compiler's")
}

/// The instruction that a site belongs to.
fn culprit(context: &Context, site: u32) -> Option<(Gc<Proto>, usize)> {
    context.compiled.site(site).state.innermost.outwards().find_map(|frame| match frame.body {
        Body::Script { proto, pc, .. } => Some((proto, pc as usize)),
        Body::Protected(_) => None,
    })
}

/// Counts the exit that the top frame stands at, gives up its code if it has had too many, and gives the exit's reason.
pub(crate) fn note_exit(context: &mut Context) -> Reason {
    let Point::Compiled(site) = context.frame.point() else { unreachable!("an exit stores its site") };
    let code = context.compiled.site(site).code;
    let exits = &mut private(&mut context.compiled.code(code).private).exits;
    let (reason, is_spent) = exits.count(site);
    let culprits = if is_spent && reason != Reason::Unprofiled { exits.culprits() } else { Vec::new() };
    if let Some((proto, pc)) = culprit(context, site) {
        jit(context).reporter.note_exit(&proto.prototype, pc, reason);
    }
    if is_spent && context.invalidate(code) {
        let mut blamed: Vec<_> =
            culprits.into_iter().filter_map(|(site, reason)| Some((culprit(context, site)?, reason))).collect();
        blamed.sort_unstable_by_key(|&((proto, pc), _)| (proto.id, pc));
        blamed.dedup_by_key(|entry| entry.0);
        blamed.into_iter().for_each(|((proto, pc), reason)| note_failure(proto, pc, reason));
        jit(context).reporter.note_discarded("code was left too often");
    }
    reason
}
