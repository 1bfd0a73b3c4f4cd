//! Running the client's text as if it stood in a call that is in progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use perilune_vm::debugger::VariableKind;
use perilune_vm::heap::Gc;
use perilune_vm::object::Thread;

use crate::state::{Handle, Session};
use crate::{Error, Function, Lua, MultiValue, ObjectLike, Result, Table, Value};

/// How long script code may run for one request, so that a mistake does not hang the session.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// How many calls are searched for the table of globals.
const SEARCHED_CALLS: usize = 8;

/// A call in progress. It means something only until the script goes on.
#[derive(Clone)]
pub(super) struct Call {
    pub thread: Handle,
    /// How many calls lie below it, which stays the same while an evaluation adds more on top.
    pub height: usize,
}

/// A variable of a [`Call`].
pub(super) struct Variable {
    pub kind: VariableKind,
    pub name: String,
    pub value: Value,
}

pub(super) fn thread_in(handle: &Handle) -> Gc<Thread> {
    handle.raw().as_thread().expect("the handle holds a coroutine")
}

impl Call {
    pub fn innermost(session: &Session) -> Self {
        let (thread, count) = session.with(|context| (context.stack.thread(), context.activations().count()));
        Self { thread: Handle::new(session, thread.into()), height: count.saturating_sub(1) }
    }

    /// `None` if an evaluation has run its coroutine past it.
    fn level(&self, session: &Session) -> Option<usize> {
        session.with(|context| context.activations_of(thread_in(&self.thread)).count()).checked_sub(self.height + 1)
    }

    /// Its upvalues, locals and varargs, without those that are hidden by another of their name.
    pub fn variables(&self, session: &Session) -> Vec<Variable> {
        let Some(level) = self.level(session) else { return Vec::new() };
        let mut visible: Vec<Variable> = Vec::new();
        for variable in session.with(|context| context.variables(thread_in(&self.thread), level)) {
            let name = String::from_utf8_lossy(&variable.name).into_owned();
            if !name.starts_with("...") {
                visible.retain(|earlier| earlier.name != name);
            }
            visible.push(Variable { kind: variable.kind, name, value: Value::lift(variable.value, session) });
        }
        visible
    }

    pub fn variable(&self, session: &Session, name: &str) -> Option<Variable> {
        self.variables(session).into_iter().find(|variable| variable.name == name)
    }

    pub fn assign(&self, session: &Session, kind: VariableKind, value: &Value) -> Result<()> {
        let (level, value) =
            (self.level(session).ok_or_else(|| Error::runtime("the call has ended"))?, value.to_raw(session)?);
        session.with(|context| context.set_variable(thread_in(&self.thread), level, kind, value));
        Ok(())
    }

    /// The table of its globals. A function that uses none has the globals of the nearest caller that does.
    pub fn globals(&self, session: &Session) -> Table {
        let mut calls = (0..=self.height).rev().take(SEARCHED_CALLS).map(|height| Self { height, ..self.clone() });
        let own = calls.find_map(|call| call.variable(session, "_ENV")?.value.as_table().cloned());
        own.unwrap_or_else(|| session.lua().globals())
    }
}

/// Runs `action`, in which script code may run, within the time limit.
pub(super) fn limited<T>(session: &Session, action: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    session.lua().with_timeout(TIME_LIMIT, action).map_err(|error| error.message())
}

/// The values of an expression, or of statements. Without a call, it sees only the globals.
pub(super) fn evaluate(session: &Session, call: Option<&Call>, text: &str) -> std::result::Result<MultiValue, String> {
    let (lua, is_running) = (session.lua(), Arc::new(AtomicBool::new(true)));
    let outcome = limited(session, || {
        let environment = call.map_or_else(|| Ok(lua.globals()), |call| scope_of(session, call, &is_running))?;
        let compile =
            |text: &str| lua.load(text).set_name("=(debugger)").set_environment(environment.clone()).into_function();
        let function: Function = compile(&format!("return {text}")).or_else(|_| compile(text))?;
        let variables = call.into_iter().flat_map(|call| call.variables(session));
        let varargs = variables.filter(|variable| matches!(variable.kind, VariableKind::Local(..0)));
        function.call(varargs.map(|vararg| vararg.value).collect::<MultiValue>())
    });
    is_running.store(false, Ordering::Relaxed);
    outcome
}

/// A table that reads and writes the variables of a call, and else its globals. A closure may keep it for longer than the
/// evaluation `is_running`, and then sees only the globals.
fn scope_of(session: &Session, call: &Call, is_running: &Arc<AtomicBool>) -> Result<Table> {
    let (lua, scope) = (session.lua(), (call.clone(), call.globals(session), is_running.clone()));
    let find = |lua: &Lua, (call, _, is_running): &(Call, Table, Arc<AtomicBool>), name: &Value| {
        let name = name.as_string().filter(|_| is_running.load(Ordering::Relaxed))?;
        call.variable(&lua.0.inspect(), &name.to_string_lossy())
    };
    let for_reading = scope.clone();
    let read = lua.create_function(move |lua, (_, name): (Value, Value)| match find(lua, &for_reading, &name) {
        Some(variable) => Ok(variable.value),
        None => ObjectLike::get(&for_reading.1, name),
    })?;
    let write =
        lua.create_function(move |lua, (_, name, value): (Value, Value, Value)| match find(lua, &scope, &name) {
            Some(variable) => scope.0.assign(&lua.0.inspect(), variable.kind, &value),
            None => scope.1.set(name, value),
        })?;
    let table = lua.create_table()?;
    table.set_metatable(Some(lua.create_table_from([("__index", read), ("__newindex", write)])?))?;
    Ok(table)
}

/// A log message, with the value of each expression in braces in its place.
pub(super) fn interpolate(session: &Session, call: &Call, message: &str) -> String {
    let show = |expression: &str| {
        let values = evaluate(session, Some(call), expression)?;
        let show = |value: &Value| value.as_string().map_or_else(|| value.preview(), |text| text.to_string_lossy());
        limited(session, || Ok(values.iter().map(show).collect::<Vec<_>>().join(", ")))
    };
    let (mut text, mut expression, mut depth) = (String::new(), String::new(), 0);
    for character in message.chars() {
        depth += i32::from(character == '{');
        if depth == 0 { &mut text } else { &mut expression }.push(character);
        if character == '}' && depth > 0 {
            depth -= 1;
            if depth == 0 {
                let braced = std::mem::take(&mut expression);
                text += &show(&braced[1..braced.len() - 1]).unwrap_or_else(|problem| format!("<{problem}>"));
            }
        }
    }
    text + &expression
}
