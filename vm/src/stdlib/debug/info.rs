//! `debug.getinfo`. It leaves compiled frames as they are, unless it must hand out a closure that was never allocated.

use super::{level_from, subject};
use crate::bytecode::Prototype;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{LuaStr, Pending, Proto, Table, Thread, Value};
use crate::stack::Activation;

/// The function that is asked about, and the table that describes it.
struct Report {
    table: Gc<Table>,
    thread: Gc<Thread>,
    function: Value,
    proto: Option<Gc<Proto>>,
    activation: Option<Activation>,
    caller: Option<Activation>,
}

pub(super) fn getinfo(call: &mut Call) -> NativeResult {
    let (thread, first) = subject(call);
    let options = call.optional(first + 1, Call::text)?;
    // To count the extra arguments of a compiled call costs it its code, so that is done only on request.
    let asked_for_tail = options.is_some_and(|options| options.bytes().contains(&b't'));
    let options = options.as_deref().map_or(&b"flnSrtu"[..], LuaStr::bytes);
    call.check(!options.starts_with(b">"), first + 1, "invalid option '>'")?;
    let mut function = call.arg(first);
    let mut proto = function.as_closure().map(|closure| call.current_proto(closure));
    let (mut activation, mut caller) = (None, None);
    if !function.is_function() {
        let level = level_from(call.integer(first)?);
        [activation, caller] = call_and_caller(call, thread, level);
        let wants_closure =
            options.contains(&b'f') && activation.is_some_and(|activation| activation.function.is_nil());
        let wants_arguments = call.objects.version.rules().reports_extra_arguments && asked_for_tail;
        if wants_closure || wants_arguments {
            call.interpreted_activation(thread, level);
            [activation, caller] = call_and_caller(call, thread, level);
        }
        let Some(activation) = activation else { return call.ret(Value::NIL) };
        (function, proto) = (activation.function, activation.script.map(|(proto, _)| proto));
    }
    call.check(options.iter().all(|option| b"SlnrtuLf".contains(option)), first + 1, "invalid option")?;
    let report = Report {
        table: call.objects.new_table(options.len().min(8) * 2, 0),
        thread,
        function,
        proto,
        activation,
        caller,
    };
    for option in b"SlunrtLf".iter().filter(|option| options.contains(option)) {
        report.add(call, *option)?;
    }
    call.ret(report.table)
}

fn call_and_caller(call: &Call, thread: Gc<Thread>, level: usize) -> [Option<Activation>; 2] {
    let mut activations = call.activations_of(thread);
    [activations.nth(level), activations.next()]
}

impl Report {
    fn add(&self, call: &mut Call, option: u8) -> Result<(), Pending> {
        let (table, prototype) = (self.table, self.proto.as_deref().map(|proto| &*proto.prototype));
        match option {
            b'S' => self.add_source(call, prototype),
            b'l' => {
                call.set_named(table, "currentline", self.activation.and_then(|at| at.line()).map_or(-1, i64::from))
            }
            b'u' => {
                let native_count = self.function.as_native().map_or(0, |native| native.values().len());
                let count = prototype.map_or(native_count, |prototype| prototype.upvalues.len());
                call.set_named(table, "nups", count as i64)?;
                call.set_named(table, "nparams", prototype.map_or(0, |prototype| i64::from(prototype.parameters)))?;
                call.set_named(table, "isvararg", prototype.is_none_or(|prototype| prototype.is_vararg))
            }
            b'n' => {
                let name = self.activation.and_then(|activation| activation.name(self.caller.as_ref()));
                if let Some(name) = &name {
                    self.add_text(call, "name", &name.name)?;
                }
                self.add_text(call, "namewhat", name.map_or("", |name| name.kind).as_bytes())
            }
            b'r' => {
                let (first, count) =
                    self.activation.map_or((0, 0), |at| call.stack.transferred_locals(self.thread, at));
                call.set_named(table, "ftransfer", first as i64)?;
                call.set_named(table, "ntransfer", count as i64)
            }
            b't' => {
                if call.objects.version.rules().reports_extra_arguments {
                    let count = self.activation.map_or(0, |at| call.extra_arguments(at));
                    call.set_named(table, "extraargs", count as i64)?;
                }
                call.set_named(table, "istailcall", self.activation.is_some_and(|activation| activation.is_tail))
            }
            b'L' => {
                let lines = prototype.map(|prototype| active_lines(call, prototype)).transpose()?;
                call.set_named(table, "activelines", lines)
            }
            _ => call.set_named(table, "func", self.function),
        }
    }

    fn add_text(&self, call: &mut Call, name: &str, text: &[u8]) -> Result<(), Pending> {
        let text = call.objects.try_string(text).map_err(|_| call.out_of_memory())?;
        call.set_named(self.table, name, text)
    }

    fn add_source(&self, call: &mut Call, prototype: Option<&Prototype>) -> Result<(), Pending> {
        let source = prototype.map_or(&b"=[C]"[..], |prototype| prototype.source.name());
        let (first, last) =
            prototype.map_or((-1, -1), |prototype| (i64::from(prototype.first_line), i64::from(prototype.last_line)));
        let what = match first {
            -1 => "C",
            0 => "main",
            _ => "Lua",
        };
        self.add_text(call, "source", source)?;
        self.add_text(call, "short_src", &crate::bytecode::short_name(source))?;
        call.set_named(self.table, "linedefined", first)?;
        call.set_named(self.table, "lastlinedefined", last)?;
        self.add_text(call, "what", what.as_bytes())
    }
}

/// A table whose keys are the lines of a function that have code.
pub fn active_lines(call: &mut Call, prototype: &Prototype) -> Result<Gc<Table>, Pending> {
    let lines = call.objects.new_table(0, 0);
    prototype
        .lines
        .active_from(0)
        .try_for_each(|line| call.set_integer(lines, line.into(), Value::TRUE))
        .map(|()| lines)
}
