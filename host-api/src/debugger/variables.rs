//! The scopes and values that a client can open, while the script is stopped.

use perilune_vm::debugger::VariableKind;
use serde_json::{Value as Json, json};

use super::evaluate::{Call, Variable, evaluate, limited};
use super::wire::{Arguments, Reply};
use crate::state::Session;
use crate::types::preview::Bounds;
use crate::{AnyUserData, ObjectLike, Result, Table, Value};

/// What a value's row shows: of a table, and of a string.
const SUMMARY: Bounds = Bounds { depth: 1, entries: 6, total: 6, text: 40, columns: usize::MAX };
const TEXT: Bounds = Bounds { text: 10_000, ..SUMMARY };
/// A longer list is offered in pages.
const MAX_UNPAGED: usize = 100;
/// The most rows in one answer.
const MAX_ROWS: usize = 5000;
const METATABLE: &str = "(metatable)";

#[derive(Clone)]
enum Container {
    Locals,
    Upvalues,
    Table(Table),
    Userdata(AnyUserData),
}

/// What the client has been given references to. A reference is a position here, counting from 1. Each container has the call
/// in which it was met, where its new values are evaluated.
pub(super) struct Variables<'a> {
    session: &'a Session,
    containers: Vec<(Container, Option<Call>)>,
}

impl<'a> Variables<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, containers: Vec::new() }
    }

    pub fn scopes(&mut self, call: &Call) -> Json {
        let globals = Container::Table(call.globals(self.session));
        let scopes = [("Locals", Container::Locals), ("Upvalues", Container::Upvalues), ("Globals", globals)];
        let mut scopes = scopes.map(|(name, container)| {
            json!({ "name": name, "variablesReference": self.refer(container, Some(call)), "expensive": name == "Globals" })
        });
        scopes[0]["presentationHint"] = "locals".into();
        json!({ "scopes": scopes })
    }

    /// Answers a `variables` request.
    pub fn list(&mut self, arguments: &Arguments) -> Reply {
        let (container, call) = self.container(arguments)?;
        let (filter, start) = (arguments.text("filter")?, arguments.number("start")?.unwrap_or(0));
        let count = arguments.number("count")?.filter(|&count| count > 0).unwrap_or(usize::MAX);
        limited(self.session, || {
            let wanted = count.min(MAX_ROWS + 1);
            let children = match &container {
                Container::Table(table) => entries(table, filter, start, wanted)?,
                _ => self.members(&container, call.as_ref()).into_iter().skip(start).take(wanted).collect(),
            };
            let mut rows = Vec::new();
            for (name, value) in children {
                let mut row = self.describe(&value, call.as_ref(), "value");
                row["name"] = name.into();
                rows.push(row);
            }
            if let Some(last) = rows.get_mut(MAX_ROWS) {
                *last = json!({ "name": "...", "value": "", "variablesReference": 0 });
            }
            Ok(json!({ "variables": rows }))
        })
    }

    /// Answers a `setVariable` request.
    pub fn set(&mut self, arguments: &Arguments) -> Reply {
        let ((container, call), name) = (self.container(arguments)?, arguments.required("name", Arguments::text)?);
        let mut values = evaluate(self.session, call.as_ref(), arguments.required("value", Arguments::text)?)?;
        let value = values.pop_front().ok_or("that has no value")?;
        let stored = limited(self.session, || self.store(&container, call.as_ref(), name, &value))?;
        let stored = stored.ok_or_else(|| format!("there is no variable '{name}'"))?;
        limited(self.session, || Ok(self.describe(&stored, call.as_ref(), "value")))
    }

    /// Gives what the variable holds then, which a setter may have changed. `None` if there is no such variable.
    fn store(&self, container: &Container, call: Option<&Call>, name: &str, value: &Value) -> Result<Option<Value>> {
        match (container, call) {
            (Container::Table(table), _) => {
                let mut keys = table.pairs::<Value, Value>().map_while(Result::ok).map(|(key, _)| key);
                keys.find(|key| key.key_label() == name)
                    .map(|key| table.raw_set(key, value).map(|()| value.clone()))
                    .transpose()
            }
            (Container::Userdata(userdata), _) => userdata.set(name, value).and_then(|()| userdata.get(name).map(Some)),
            (_, Some(call)) => {
                call.variable(self.session, name).map(|it| call.assign(self.session, it.kind, value)).transpose()?;
                Ok(call.variable(self.session, name).map(|variable| variable.value))
            }
            (_, None) => Ok(None),
        }
    }

    /// A value as the protocol has it, with its text under the key `text`. It may run a `__tostring`.
    pub fn describe(&mut self, value: &Value, call: Option<&Call>, text: &str) -> Json {
        let (container, kind) = match value {
            Value::Table(table) => (Some(Container::Table(table.clone())), "table"),
            Value::UserData(it) => {
                ((!it.field_names().is_empty()).then(|| Container::Userdata(it.clone())), "userdata")
            }
            Value::Integer(_) => (None, "number"),
            _ => (None, value.type_name()),
        };
        let reference = container.map_or(0, |container| self.refer(container, call));
        let shown = value.preview_within(if value.is_table() { SUMMARY } else { TEXT });
        let mut description = json!({ text: shown, "type": kind, "variablesReference": reference });
        if let Some(length) = value.as_table().map(Table::raw_len).filter(|&length| length > MAX_UNPAGED) {
            description["indexedVariables"] = length.into();
        }
        description
    }

    fn refer(&mut self, container: Container, call: Option<&Call>) -> usize {
        self.containers.push((container, call.cloned()));
        self.containers.len()
    }

    fn container(&self, arguments: &Arguments) -> std::result::Result<(Container, Option<Call>), String> {
        let reference = arguments.required("variablesReference", Arguments::number)?;
        self.containers
            .get(reference.wrapping_sub(1))
            .cloned()
            .ok_or_else(|| format!("there are no variables {reference}"))
    }

    /// What a container that is no table holds.
    fn members(&self, container: &Container, call: Option<&Call>) -> Vec<(String, Value)> {
        if let Container::Userdata(userdata) = container {
            let read = |name: String| {
                let value = userdata.get(name.as_str()).unwrap_or_else(|error| Value::Error(Box::new(error)));
                (name, value)
            };
            return userdata.field_names().into_iter().map(read).collect();
        }
        let belongs = |variable: &Variable| match variable.kind {
            VariableKind::Local(_) => matches!(container, Container::Locals),
            VariableKind::Upvalue(_) => matches!(container, Container::Upvalues) && variable.name != "_ENV",
        };
        let variables = call.into_iter().flat_map(|call| call.variables(self.session));
        variables.filter(belongs).map(|variable| (variable.name, variable.value)).collect()
    }
}

/// A page of a table: of its list if the `filter` is `indexed`, of the rest if it is `named`, and else of both.
fn entries(table: &Table, filter: Option<&str>, start: usize, count: usize) -> Result<Vec<(String, Value)>> {
    let length = table.raw_len();
    if filter == Some("indexed") {
        let items = (1..=length).skip(start).take(count);
        return items.map(|index| Ok((format!("[{index}]"), table.raw_get(index)?))).collect();
    }
    let is_wanted =
        |key: &Value| filter.is_none() || !key.as_usize().is_some_and(|index| (1..=length).contains(&index));
    let pairs = table.pairs::<Value, Value>().map_while(Result::ok).filter(|(key, _)| is_wanted(key));
    // They are taken before any label is made, since a `__tostring` may change the table.
    let pairs: Vec<_> = pairs.skip(start).take(count).collect();
    let metatable = table.metatable().filter(|_| start == 0).map(|it| (METATABLE.to_owned(), Value::Table(it)));
    Ok(pairs.into_iter().map(|(key, value)| (key.key_label(), value)).chain(metatable).take(count).collect())
}
