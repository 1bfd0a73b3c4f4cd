//! When to compile, and when to give code up.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use perilune_vm::Context;
use perilune_vm::compiled::{Body, CodeId};
use perilune_vm::exec::Compiler;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Closure, Proto, Slot, Table};
use perilune_vm::runtime::Point;

use crate::build::{Effort, Request, enclosing_back_edges};
use crate::compile::{Machine, Private, Refusal};
use crate::history::{history, note_failure};
use crate::ir::Reason;
use crate::memory::Shortage;
use crate::report::{Reporter, Stage, Stats};
use crate::stack_share::StackShare;
use crate::tuning::Tuning;

/// From this many compilations of a function on, code that has never run is compiled too.
const COMPLETE_AFTER: u32 = 8;
/// How often a hot loop waits for an outer one. Interpreting it meanwhile costs less than a compilation.
const MAX_DEFERRALS: u32 = 4;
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
    tuning: Tuning,
    machine: Option<Machine>,
    reporter: Reporter,
}

fn jit(context: &mut Context) -> &mut Jit {
    let compiler: &mut dyn Any = &mut **context.jit.compiler.get_or_insert_with(|| Box::new(Jit::default()));
    compiler.downcast_mut().expect("there is one kind of compiler")
}

/// Turns the JIT on or off, at any time.
pub fn set_mode(context: &mut Context, mode: Mode) {
    let jit = jit(context);
    jit.mode = mode;
    let tuning = jit.tuning;
    configure(context, mode, tuning);
}

/// Changes the tuning for a test, by a name in `docs/testing.md`. Says whether there is such a setting.
pub fn tune(context: &mut Context, name: &str, number: u32) -> bool {
    let Jit { tuning, mode, .. } = jit(context);
    let heat = number.clamp(1, 10_000) as u16;
    match name {
        "heat" => {
            (tuning.calls, tuning.iterations, tuning.unprofiled_heat) = (heat.into(), heat * 2, i32::from(heat) * 4)
        }
        "quick" => tuning.quick_heat = heat.into(),
        "exits" => tuning.exits = Some(number),
        "guards" => tuning.guard_period = Some(number.clamp(2, 1 << 20)),
        "branches" => tuning.made_up_profile = Some(number),
        "lanes" => tuning.lanes = if number < 4 { 2 } else { 4 },
        "arena" => tuning.arena_bytes = (number as usize).min(Tuning::default().arena_bytes),
        _ => return false,
    }
    let (mode, tuning) = (*mode, *tuning);
    configure(context, mode, tuning);
    true
}

fn configure(context: &mut Context, mode: Mode, tuning: Tuning) {
    context.jit.is_profiling = mode != Mode::Off;
    (context.objects.code.tiering.call_heat, context.objects.code.tiering.loop_heat) =
        (if mode == Mode::Eager { 0 } else { tuning.calls }, tuning.iterations);
    context.objects.code.invalidate_all();
    context.objects.protos.iter().for_each(|proto| proto.heat.set(context.objects.code.tiering.call_heat));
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
    let mapped_bytes = jit.machine.as_ref().map_or(0, |machine| machine.arena.touched());
    jit.reporter.stats(mapped_bytes, context.objects.code.invalidations())
}

impl Jit {
    fn compile(&mut self, context: &mut Context, request: &Request, loop_pc: Option<u32>) -> Option<CodeId> {
        if self.mode == Mode::Off || request.proto.is_trapped() || history(&request.proto).is_refused {
            return None;
        }
        let started = Instant::now();
        // Compiled code may be among the callers, and nothing can unwind through that. A compilation changes what runs only as
        // its last step, so the function can carry on as it was.
        let compiled = catch_unwind(AssertUnwindSafe(|| self.try_compile(context, request, loop_pc)))
            .unwrap_or(Err(Refusal::Panicked));
        self.reporter.note_attempt(&request.proto.prototype, started.elapsed(), compiled.err().map(Refusal::describe));
        let mut history = history(&request.proto);
        (history.compilations, history.deferrals, history.is_rested) = (history.compilations + 1, 0, false);
        match compiled {
            Ok(code) => {
                let heat = if request.effort == Effort::Unprofiled {
                    self.tuning.unprofiled_heat
                } else {
                    self.tuning.quick_heat
                };
                request.proto.code_heat.set(heat);
                return Some(code);
            }
            // It may fit another time, with feedback or with more of the native stack.
            Err(Refusal::TooLarge) => {
                history.is_refused = request.effort != Effort::Unprofiled && request.stack.is_whole()
            }
            Err(Refusal::Panicked) => history.is_refused = true,
            Err(Refusal::Memory(Shortage::NoRoom)) => {}
            Err(Refusal::Memory(Shortage::Forbidden)) => {
                // The code that there is still runs. If there is none, the interpreter can stop gathering feedback.
                self.mode = Mode::Off;
                if self.machine.is_none() {
                    configure(context, Mode::Off, self.tuning);
                }
            }
        }
        compiled.inspect_err(|refusal| self.reporter.note_discarded(refusal.describe())).ok()
    }

    /// Code that starts in an inner loop has a second copy of it inside the outer one, and is of no use to its neighbours. So a hot
    /// loop first waits for the outermost one around it that has been going round too. Says whether it does.
    fn defer_to_outer_loop(&self, proto: Gc<Proto>, pc: usize) -> bool {
        let mut around = enclosing_back_edges(&proto.prototype, pc).map(|outer| &proto.ops()[outer]);
        let outer = around.find(|outer| outer.loop_heat().saturating_add(2) <= self.tuning.iterations);
        let mut history = history(&proto);
        let Some(outer) = outer.filter(|_| history.deferrals < MAX_DEFERRALS) else { return false };
        history.deferrals += 1;
        outer.set_loop_heat(1);
        true
    }

    fn try_compile(
        &mut self,
        context: &mut Context,
        request: &Request,
        loop_pc: Option<u32>,
    ) -> Result<CodeId, Refusal> {
        let machine = match &mut self.machine {
            Some(machine) => machine,
            none => none.insert(Machine::new(context, self.tuning.arena_bytes)?),
        };
        machine.compile(context, request, loop_pc, self.tuning, &mut self.reporter)
    }
}

/// How many times the usual heat a function needs after so many compilations.
fn patience(compilations: u32) -> i32 {
    1 << compilations.saturating_sub(5).min(20)
}

fn effort(proto: Gc<Proto>) -> Effort {
    if history(&proto).is_very_hot { Effort::Thorough } else { Effort::Quick }
}

impl Compiler for Jit {
    fn compile_function(&mut self, context: &mut Context, closure: Gc<Closure>, receiver: Option<Gc<Table>>) {
        let proto = closure.proto();
        let (compilations, is_rested) = {
            let mut history = history(&proto);
            (history.compilations, std::mem::replace(&mut history.is_rested, true))
        };
        proto.heat.set(self.tuning.calls.saturating_mul(patience(compilations)));
        let is_unprofiled = self.mode == Mode::Eager && compilations == 0;
        let needs_rest = !is_rested && (self.mode == Mode::Eager && compilations > 0 || patience(compilations) > 1);
        if needs_rest {
            return;
        } else if proto.ops().len() > MAX_INSTRUCTIONS {
            return self.reporter.note_attempt(&proto.prototype, Duration::ZERO, Some(Refusal::TooLarge.describe()));
        }
        let effort = if is_unprofiled { Effort::Unprofiled } else { effort(proto) };
        let is_complete = is_unprofiled || compilations >= COMPLETE_AFTER;
        if let Some(stack) = StackShare::here() {
            let address = receiver.map(Gc::address);
            let is_same = std::mem::replace(&mut history(&proto).receiver, address) == address;
            let receiver = receiver.filter(|&receiver| is_same && context.objects.has_own_method(receiver));
            let has_origins = context.objects.code.next_mark().is_some();
            let request = Request {
                proto,
                receiver,
                loop_entry: None,
                is_first_run: false,
                is_complete,
                has_origins,
                effort,
                made_up_profile: self.tuning.made_up_profile,
                stack,
            };
            self.compile(context, &request, None);
        }
    }

    fn start_over(&mut self, context: &Context) {
        for proto in context.objects.protos.iter().filter(|proto| proto.jit_history.get().is_some()) {
            let mut history = history(&proto);
            history.compilations = history.compilations.min(1);
        }
    }

    fn enter_loop(&mut self, context: &mut Context, pc: usize) -> Option<usize> {
        let (proto, start, _) = context.stack.interpreted_frame()?;
        let back_edge = &proto.ops()[pc];
        let code = context.objects.code.find(proto, Some(pc as u32)).or_else(|| {
            let compilations = history(&proto).compilations;
            // A function that is called often is compiled whole at its next call, which may well come first.
            if proto.calls.get() > 4 && proto.heat.get() > 0 && !proto.is_compiled() {
                proto.heat.set(0);
                return None;
            }
            if self.defer_to_outer_loop(proto, pc) {
                return None;
            }
            back_edge.set_loop_heat(
                i32::from(self.tuning.iterations).saturating_mul(patience(compilations)).try_into().unwrap_or(u16::MAX),
            );
            if patience(compilations) > 1 && !std::mem::replace(&mut history(&proto).is_rested, true) {
                return None;
            }
            let request = Request {
                proto,
                receiver: None,
                loop_entry: Some((start, context.stack.interpreted_frame()?.2.collect())),
                is_first_run: proto.calls.get() <= 1 && !proto.is_compiled(),
                is_complete: compilations >= COMPLETE_AFTER * 4,
                has_origins: context.objects.code.next_mark().is_some(),
                effort: effort(proto),
                made_up_profile: self.tuning.made_up_profile,
                stack: StackShare::here()?,
            };
            self.compile(context, &request, Some(pc as u32))
        })?;
        back_edge.set_loop_heat(1);
        // SAFETY: the code is valid, and is only read.
        let code = unsafe { context.objects.code.code(code) };
        let (entry, slots) = (code.entry, code.frame_bytes / size_of::<Slot>());
        // A frame that does not fit stays in the interpreter, where it needs less.
        context.make_room_for_code(slots).then_some(entry)
    }
}

fn private(private: &mut Box<dyn Any>) -> &mut Private {
    private.downcast_mut().expect("all code is this compiler's")
}

/// The instruction that a site belongs to.
fn culprit(context: &Context, site: u32) -> Option<(Gc<Proto>, usize)> {
    context.objects.code.site(site).state.innermost.outwards().find_map(|frame| match frame.body {
        Body::Script { proto, pc, .. } => Some((proto, pc as usize)),
        Body::Protected(_) => None,
    })
}

/// Sends a function back to quick code, since its branch profile is out of date.
fn profile_again(context: &mut Context, proto: Gc<Proto>) {
    context.objects.code.invalidate_function(proto);
    let mut history = history(&proto);
    history.is_very_hot = false;
    history.branches.renew();
}

/// Counts the exit that the top frame stands at, gives up its code if it has had too many, and gives the exit's reason.
pub(crate) fn note_exit(context: &mut Context) -> Reason {
    let Point::Compiled(site) = context.stack.point() else { unreachable!("an exit stores its site") };
    if let Some(period) = jit(context).tuning.guard_period {
        context.stress.guard_countdown = context.stress.random(period * 2) as i32;
    }
    let code = context.objects.code.site(site).code;
    // SAFETY: only the private part is used.
    let exits = &mut private(&mut unsafe { context.objects.code.code(code) }.private).exits;
    let (reason, is_spent) = exits.count(site);
    let culprits =
        if is_spent && !matches!(reason, Reason::Unprofiled | Reason::VeryHot) { exits.culprits() } else { Vec::new() };
    if let Some((proto, pc)) = culprit(context, site) {
        let function = context.objects.code.root_of(code).unwrap_or(proto);
        jit(context).reporter.note_exit(&function.prototype, &proto.prototype, pc, reason);
    }
    if is_spent && context.objects.code.invalidate(code) {
        let mut blamed: Vec<_> =
            culprits.into_iter().filter_map(|(site, reason)| Some((culprit(context, site)?, reason))).collect();
        blamed.sort_unstable_by_key(|&((proto, pc), reason)| (proto.id, pc, reason));
        blamed.dedup();
        // SAFETY: the code was valid until just now, and nothing has collected since.
        let proto = unsafe { context.objects.code.code(code) }.proto;
        for ((blamed, pc), reason) in blamed {
            note_failure(blamed, pc, reason);
            if reason == Reason::SidePath {
                [proto, blamed].into_iter().skip((proto == blamed).into()).for_each(|it| profile_again(context, it));
            }
        }
        if reason == Reason::VeryHot {
            history(&proto).is_very_hot = true;
            proto.heat.set(0);
        } else if reason != Reason::Unprofiled {
            jit(context).reporter.note_discarded("code was left too often");
        }
    }
    reason
}
