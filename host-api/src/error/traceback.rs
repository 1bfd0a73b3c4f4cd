//! The calls that were in progress at some moment. Only their code and their positions are recorded: lines and names are
//! worked out when they are asked for. The exception is the name that a loaded module gives a function, which only the runtime
//! knows, and which is costly to find.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use perilune_vm::Context;
use perilune_vm::bytecode::{Prototype, VariableName};
use perilune_vm::heap::Gc;
use perilune_vm::object::{Builtin, Thread};
use perilune_vm::runtime::Activation;
use perilune_vm::stdlib::LIBRARIES;

/// How many of the innermost calls of a deep stack are recorded, and how many of those are shown.
const KEPT_INNERMOST: usize = 100;
const SHOWN_INNERMOST: usize = 10;
/// How many of the outermost are recorded and shown.
const OUTERMOST: usize = 11;

/// The calls that were in progress, innermost first. It is the same whether or not they were compiled or inlined, and it
/// shows as Lua's `stack traceback:`.
#[derive(Clone, Default)]
pub struct Traceback(Option<Arc<Calls>>);

struct Calls {
    records: Vec<Record>,
    /// How many calls are left out after the first `KEPT_INNERMOST`.
    omitted: usize,
    /// For each record, the name that a loaded module has for its function. It is empty if those were not looked for.
    module_names: Vec<Option<String>>,
    /// How it shows, once that has been asked for.
    text: OnceLock<String>,
}

struct Record {
    code: Code,
    is_tail: bool,
    naming: Naming,
}

enum Code {
    Script(Arc<Prototype>, usize),
    Builtin(&'static Builtin),
    Host,
}

enum Naming {
    /// By the instruction at which the next record stands.
    ByCaller,
    /// The runtime made the call, as it does for a `__gc`.
    Given(Box<VariableName<'static>>),
    Unknown,
}

impl Record {
    #[inline]
    fn new(call: &Activation) -> Self {
        let code = match call.script {
            Some((proto, pc)) => Code::Script(proto.prototype.clone(), pc),
            None => call.function.as_builtin().map_or(Code::Host, Code::Builtin),
        };
        let naming = if call.is_tail || call.is_called_by_entry() {
            call.name(None).map_or(Naming::Unknown, |name| Naming::Given(Box::new(name)))
        } else {
            Naming::ByCaller
        };
        Self { code, is_tail: call.is_tail, naming }
    }
}

impl Traceback {
    pub(crate) fn capture(calls: impl Iterator<Item = Activation>) -> Self {
        let mut calls = calls.fuse();
        let mut records = Vec::with_capacity(12);
        records.extend(calls.by_ref().take(KEPT_INNERMOST).map(|call| Record::new(&call)));
        let (mut outermost, mut omitted) = (VecDeque::new(), 0);
        for call in calls {
            if outermost.len() == OUTERMOST {
                outermost.pop_front();
                omitted += 1;
            }
            outermost.push_back(call);
        }
        if omitted > 0 {
            records[KEPT_INNERMOST - 1].naming = Naming::Unknown;
        }
        records.extend(outermost.iter().map(Record::new));
        Self(
            (!records.is_empty())
                .then(|| Arc::new(Calls { records, omitted, module_names: Vec::new(), text: OnceLock::new() })),
        )
    }

    /// The calls of a coroutine from `level` outwards, with the names that `debug.traceback` would give them.
    pub(crate) fn with_module_names(context: &mut Context, thread: Gc<Thread>, level: usize) -> Self {
        let mut traceback = Self::capture(context.activations_of(thread).skip(level));
        if let Some(calls) = traceback.0.as_mut().and_then(Arc::get_mut) {
            let mut functions = context.activations_of(thread).skip(level).map(|call| call.function);
            let mut kept: Vec<_> = functions.by_ref().take(KEPT_INNERMOST).collect();
            kept.extend(functions.skip(calls.omitted));
            calls.module_names =
                kept.into_iter().map(|it| context.objects.global_name(it).as_deref().map(lossy)).collect();
        }
        traceback
    }

    fn records(&self) -> &[Record] {
        self.0.as_ref().map_or(&[], |calls| &calls.records)
    }

    /// Whether no call was in progress.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The calls, innermost first. Of a deep stack, these are the innermost 100 and the outermost 11.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = TracebackFrame<'_>> + ExactSizeIterator {
        let records = self.records();
        let module_names = self.0.as_ref().map_or(&[][..], |calls| &calls.module_names);
        records.iter().enumerate().map(|(index, record)| TracebackFrame {
            record,
            caller: records.get(index + 1),
            module_name: module_names.get(index),
        })
    }

    /// How many calls [`Traceback::frames`] leaves out.
    pub fn omitted(&self) -> usize {
        self.0.as_ref().map_or(0, |calls| calls.omitted)
    }
}

impl fmt::Display for Traceback {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("stack traceback:")?;
        let count = self.records().len();
        let hidden = if count > SHOWN_INNERMOST + OUTERMOST + 1 { SHOWN_INNERMOST..count - OUTERMOST } else { 0..0 };
        for (index, frame) in self.frames().enumerate() {
            if !hidden.contains(&index) {
                let tail_calls = if frame.is_tail_call() { "\n\t(...tail calls...)" } else { "" };
                write!(formatter, "\n\t{frame}{tail_calls}")?;
            } else if index == hidden.start {
                write!(formatter, "\n\t...\t(skipping {} levels)", hidden.len() + self.omitted())?;
            }
        }
        Ok(())
    }
}

/// Its text, since mlua has a `String` here.
impl Deref for Traceback {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |calls| calls.text.get_or_init(|| self.to_string()))
    }
}

impl fmt::Debug for Traceback {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.frames()).finish()
    }
}

/// One call of a [`Traceback`]. It shows as one line of Lua's traceback.
#[derive(Clone, Copy)]
pub struct TracebackFrame<'a> {
    record: &'a Record,
    caller: Option<&'a Record>,
    /// The outcome of the search of the loaded modules, if there was one.
    module_name: Option<&'a Option<String>>,
}

impl<'a> TracebackFrame<'a> {
    fn script(&self) -> Option<(&'a Prototype, usize)> {
        if let Code::Script(prototype, pc) = &self.record.code { Some((prototype, *pc)) } else { None }
    }

    /// Whether the function is written in Rust, by the host or in the standard library.
    pub fn is_native(&self) -> bool {
        self.script().is_none()
    }

    /// Whether a tail call made it, so that its callers are missing.
    pub fn is_tail_call(&self) -> bool {
        self.record.is_tail
    }

    /// The name of a script function's chunk, as messages show it.
    pub fn chunk(&self) -> Option<String> {
        Some(lossy(&self.script()?.0.source.short_name()))
    }

    /// The line that a script function had reached.
    pub fn line(&self) -> Option<u32> {
        self.script().and_then(|(prototype, pc)| prototype.line_at(pc))
    }

    /// The line at which a script function is defined, or 0 for a main chunk.
    pub fn line_defined(&self) -> Option<u32> {
        Some(self.script()?.0.first_line)
    }

    /// The whole text of a script function's chunk, unless that was loaded in binary form.
    pub fn source(&self) -> Option<&'a [u8]> {
        Some(&*self.script()?.0.source.bytes).filter(|bytes| !perilune_vm::chunk::is_binary(bytes))
    }

    /// The text of [`TracebackFrame::line`], without its line break.
    pub fn source_line(&self) -> Option<&'a [u8]> {
        line_of_source(self.source()?, self.line()?)
    }

    /// What the caller calls the function, or its name in the standard library.
    pub fn name(&self) -> Option<String> {
        self.library_name().or_else(|| Some(self.name_in_caller()?.1))
    }

    /// The name in a line of the traceback, after its kind.
    fn shown_name(&self) -> Option<(&'static str, String)> {
        let in_module = self.module_name.cloned().unwrap_or_else(|| self.library_name());
        in_module.map(|name| ("function", name)).or_else(|| match self.name_in_caller()? {
            // A search would most likely have found it in `_G`.
            ("global", name) if self.module_name.is_none() => Some(("function", name)),
            named => Some(named),
        })
    }

    fn library_name(&self) -> Option<String> {
        if let Code::Builtin(builtin) = self.record.code { library_name(builtin) } else { None }
    }

    fn name_in_caller(&self) -> Option<(&'static str, String)> {
        let describe = |name: &VariableName| (name.kind, lossy(&name.name));
        match (&self.record.naming, self.caller.map(|caller| &caller.code)) {
            (Naming::Given(name), _) => Some(describe(name)),
            (Naming::ByCaller, Some(Code::Script(caller, pc))) => caller.describe_callee(*pc).as_ref().map(describe),
            _ => None,
        }
    }
}

impl fmt::Display for TracebackFrame<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let chunk = self.chunk().unwrap_or_else(|| "[C]".into());
        match self.line() {
            Some(line) => write!(formatter, "{chunk}:{line}: in ")?,
            None => write!(formatter, "{chunk}: in ")?,
        }
        match (self.shown_name(), self.line_defined()) {
            (Some((kind, name)), _) => write!(formatter, "{kind} '{name}'"),
            (None, Some(0)) => formatter.write_str("main chunk"),
            (None, Some(line)) => write!(formatter, "function <{chunk}:{line}>"),
            (None, None) => formatter.write_str("?"),
        }
    }
}

impl fmt::Debug for TracebackFrame<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.to_string().fmt(formatter)
    }
}

/// A line of a chunk's text without its line break, counting as messages do.
pub fn line_of_source(source: &[u8], line: u32) -> Option<&[u8]> {
    let mut rest = source;
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    for _ in 1..line {
        rest = match &rest[rest.iter().position(is_break)?..] {
            [b'\n', b'\r', rest @ ..] | [b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest => rest,
        };
    }
    rest.split(is_break).next()
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A name such as `string.rep`. The runtime that failed may be gone, but builtins are the same in all, so a new one is asked.
fn library_name(builtin: &'static Builtin) -> Option<String> {
    /// By address. Making a runtime costs more than all the rest of a traceback.
    static KNOWN: Mutex<BTreeMap<usize, Option<String>>> = Mutex::new(BTreeMap::new());
    let look_up = || {
        // SAFETY: the test roots what it keeps across a collection.
        let mut context = unsafe { perilune_vm::Runtime::new() };
        LIBRARIES.iter().try_for_each(|(_, open)| open(&mut context)).ok()?;
        context.objects.global_name(builtin.into()).as_deref().map(lossy)
    };
    KNOWN.lock().entry(std::ptr::from_ref(builtin).addr()).or_insert_with(look_up).clone()
}
