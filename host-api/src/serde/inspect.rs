//! A Lua value as serde's data model sees it. Serialising and deserialising one both start here.

use std::ffi::c_void;
use std::rc::Rc;

use perilune_vm::platform::native_stack;

use super::LuaSerdeExt;
use super::de::Options;
use crate::state::Session;
use crate::{Error, LuaString, Result, Table, Value};

pub(super) enum Data {
    Nothing,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(LuaString),
    Table(Table),
}

/// The tables that a walk is inside, innermost first.
#[derive(Clone, Debug)]
pub(super) struct Walk {
    pub(super) options: Options,
    inside: Option<Rc<Step>>,
    depth: usize,
}

#[derive(Debug)]
struct Step {
    table: *const c_void,
    outer: Option<Rc<Step>>,
}

fn refusal(message: impl Into<String>) -> Error {
    Error::DeserializeError(message.into())
}

impl Walk {
    pub(super) fn new(options: Options) -> Self {
        Self { options, inside: None, depth: 0 }
    }

    fn is_inside(&self, table: &Table) -> bool {
        std::iter::successors(self.inside.as_deref(), |step| step.outer.as_deref())
            .any(|step| step.table == table.to_pointer())
    }

    /// The walk one level further in, for what is no table.
    pub(super) fn deeper(&self) -> Result<Self> {
        if self.depth >= self.options.recursion_limit {
            return Err(refusal(super::TOO_DEEP));
        }
        if native_stack::is_exhausted() {
            return Err(refusal(native_stack::OVERFLOW));
        }
        Ok(Self { depth: self.depth + 1, ..self.clone() })
    }

    /// The walk inside `table`.
    pub(super) fn enter(&self, table: &Table) -> Result<Self> {
        if self.is_inside(table) {
            return Err(refusal("recursive table detected: it contains itself"));
        }
        let step = Step { table: table.to_pointer(), outer: self.inside.clone() };
        Ok(Self { inside: Some(Rc::new(step)), ..self.deeper()? })
    }

    #[inline(always)]
    pub(super) fn data(&self, value: Value) -> Result<Data> {
        Ok(match value {
            Value::Boolean(boolean) => Data::Boolean(boolean),
            Value::Integer(integer) => Data::Integer(integer),
            Value::Number(float) => Data::Float(float),
            Value::String(string) => Data::String(string),
            Value::Table(table) => Data::Table(table),
            other => return self.other_data(other),
        })
    }

    fn other_data(&self, value: Value) -> Result<Data> {
        Ok(match value {
            Value::UserData(userdata) if is_serializable(&userdata) => {
                let session = userdata.0.lua().enter()?;
                let flatten =
                    userdata.with_instance(|_, instance| instance.flatten.ok_or(Error::UserDataTypeMismatch))?;
                let _nested = Nested::enter(&session)?;
                return self.deeper()?.data(flatten(&userdata, session.lua())?);
            }
            other if other.is_nil() || other.is_null() || !self.options.deny_unsupported_types => Data::Nothing,
            other => return Err(refusal(format!("unsupported value type `{}`", other.type_name()))),
        })
    }

    /// Whether the options say to leave a value out.
    fn skips(&self, value: &Value) -> bool {
        match value {
            Value::Table(table) => !self.options.deny_recursive_tables && self.is_inside(table),
            _ => !self.options.deny_unsupported_types && is_unsupported(value),
        }
    }

    /// Whether the type of a value makes it an error.
    pub(super) fn refuses(&self, value: &Value) -> bool {
        self.options.deny_unsupported_types && is_unsupported(value)
    }

    /// The length of a table that is a list, where no type says what to expect.
    pub(super) fn list_length(&self, table: &Table) -> Result<Option<usize>> {
        let marker = table.0.lua().enter()?.lua().array_metatable();
        Ok(if table.metatable() == Some(marker) {
            Some(table.raw_len())
        } else if table.is_empty() {
            self.options.encode_empty_tables_as_array.then_some(0)
        } else if self.options.detect_mixed_tables {
            last_position(table)?
        } else {
            Some(table.raw_len()).filter(|&length| length > 0)
        })
    }

    /// The first `length` items of the table that the walk has entered. A hole is nil.
    pub(super) fn items(&self, table: &Table, length: usize) -> Result<Vec<Value>> {
        // A few keys can make `#` huge.
        if length > MAX_HOLES && length - MAX_HOLES > table.pairs::<bool, bool>().count().saturating_mul(2) {
            return Err(refusal("the table has too many holes for a list"));
        }
        let mut items = Vec::with_capacity(length);
        for index in 1..=length {
            items.push(table.raw_get(index)?);
        }
        if self.may_skip() {
            items.retain(|item| !self.skips(item));
        }
        Ok(items)
    }

    fn may_skip(&self) -> bool {
        !self.options.deny_unsupported_types || !self.options.deny_recursive_tables
    }

    /// The keys and values of the table that the walk has entered.
    pub(super) fn entries(&self, table: &Table) -> Result<Vec<(Value, Value)>> {
        let mut entries = Vec::with_capacity(table.most_keys());
        table.for_each(|key: Value, value: Value| {
            entries.push((key, value));
            Ok(())
        })?;
        // Null stands for a missing value, and is an unsupported key.
        let skips_key = |key: &Value| self.skips(key) || key.is_null() && !self.options.deny_unsupported_types;
        if self.may_skip() {
            entries.retain(|(key, value)| !skips_key(key) && !self.skips(value));
        }
        if self.options.sort_keys {
            entries.sort_by(|(left, _), (right, _)| left.compare_as_keys(right));
        }
        Ok(entries)
    }
}

/// The largest key of a table whose keys are all positions, unless it is long and mostly holes.
fn last_position(table: &Table) -> Result<Option<usize>> {
    let (mut last, mut count) = (0, 0);
    for pair in table.pairs::<Value, bool>() {
        let Some(position @ 1..) = pair?.0.as_usize() else { return Ok(None) };
        (last, count) = (last.max(position), count + 1);
    }
    Ok((last <= SHORT_LIST || last <= 2 * count).then_some(last))
}

const SHORT_LIST: usize = 9;
const MAX_HOLES: usize = 1024;
const MAX_NESTED_USERDATA: u32 = 8;

/// How many userdata are being read. One may hold others in turn, and their walks know nothing of its own.
#[derive(Default)]
struct UserDataDepth(u32);

/// Counts in the [`UserDataDepth`] until it is dropped.
struct Nested<'a>(&'a Session);

impl<'a> Nested<'a> {
    fn enter(session: &'a Session) -> Result<Self> {
        session.with(|context| {
            let UserDataDepth(depth) = context.extensions.get();
            if *depth >= MAX_NESTED_USERDATA {
                return Err(refusal("userdata are nested too deeply, or contain themselves"));
            }
            *depth += 1;
            Ok(Self(session))
        })
    }
}

impl Drop for Nested<'_> {
    fn drop(&mut self) {
        self.0.with(|context| context.extensions.get::<UserDataDepth>().0 -= 1);
    }
}

fn is_unsupported(value: &Value) -> bool {
    match value {
        Value::UserData(userdata) => !is_serializable(userdata),
        Value::LightUserData(_) => !value.is_null(),
        _ => matches!(value, Value::Function(_) | Value::Thread(_) | Value::Error(_)),
    }
}

fn is_serializable(userdata: &crate::AnyUserData) -> bool {
    userdata.with_instance(|_, instance| Ok(instance.flatten.is_some() && !instance.is_gone())).unwrap_or(false)
}
