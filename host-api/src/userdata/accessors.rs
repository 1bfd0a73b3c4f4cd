//! A host type's `__index` and `__newindex`.
//!
//! A type with only methods has their table as its `__index`. With fields, `__index` is a function that finds either a
//! method or the number of a getter in one table, and runs the getter in its own frame.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use perilune_vm::heap::Gc;
use perilune_vm::object::LuaStr;

use super::callback::{Callback, callback};
use crate::boundary::{Outcome, Results};
use crate::state::{Raw, Session};
use crate::types::operations::{ASSIGN, INDEX};
use crate::{Lua, Result, Table, Value};

const RECENT_NAMES: usize = 16;

/// A name, and its method or the index of its callback.
type Member = (Gc<LuaStr>, Raw);

/// The members that one of `__index` and `__newindex` reaches.
pub(super) struct Accessors {
    /// Each name's method, or the index of its callback.
    pub(super) names: Table,
    /// Copies of the names that were found last, by their hashes. The table keeps them alive, and never changes them.
    recent: [Cell<Option<Member>>; RECENT_NAMES],
    callbacks: Vec<Callback>,
    is_for_writing: bool,
    /// The names of the members that the other metamethod reaches.
    pub(super) other_names: OnceCell<Table>,
    /// Whether a key that is no member reads as nil, and is no error.
    pub(super) is_lenient: Cell<bool>,
    /// The type's own metamethod, for other keys.
    pub(super) fallback: OnceCell<Value>,
}

impl Accessors {
    pub(super) fn new(lua: &Lua, members: Vec<(String, Callback)>, is_for_writing: bool) -> Result<Self> {
        let (names, callbacks): (Vec<_>, _) = members.into_iter().unzip();
        let names = lua.create_table_from(names.into_iter().zip(0_usize..))?;
        Ok(Self {
            names,
            recent: Default::default(),
            callbacks,
            is_for_writing,
            other_names: OnceCell::new(),
            is_lenient: false.into(),
            fallback: OnceCell::new(),
        })
    }

    /// What the names have for the key of the running metamethod.
    #[inline(always)]
    pub(super) fn find(&self, session: &Session) -> Raw {
        let Some(name) = session.arg(2).as_string() else { return Raw::NIL };
        match self.recent[name.short_hash() as usize % RECENT_NAMES].get() {
            Some((recent, member)) if recent == name => member,
            _ => self.find_in_table(session, name),
        }
    }

    #[inline(never)]
    fn find_in_table(&self, session: &Session, name: Gc<LuaStr>) -> Raw {
        let member = session.with(|context| context.objects.get(self.names.object(), name.into()));
        // Only a short string that is found is the very one that the table holds.
        if name.is_short() && !member.is_nil() {
            self.recent[name.short_hash() as usize % RECENT_NAMES].set(Some((name, member)));
        }
        member
    }

    /// The callback that [`Accessors::find`] has found, if it found one.
    #[inline(always)]
    pub(super) fn callback(&self, member: Raw) -> Option<&Callback> {
        self.callbacks.get(member.as_integer()? as usize)
    }

    #[inline(always)]
    fn access(&self, session: &Session) -> Outcome {
        let member = self.find(session);
        match self.callback(member) {
            Some(callback) => callback.run(session),
            None if member.is_nil() => self.access_unknown(session),
            // SAFETY: the table of names keeps its members, and the running function keeps that.
            None => Ok(unsafe { Results::rooted(member) }),
        }
    }

    pub(super) fn has_fallback(&self) -> bool {
        self.fallback.get().is_some()
    }

    /// Reads or writes a key that is no member.
    #[inline(never)]
    pub(super) fn access_unknown(&self, session: &Session) -> Outcome {
        let handler = match self.fallback.get() {
            Some(Value::Function(handler)) => handler.0.raw(),
            Some(Value::Table(table)) if session.count() > 0 => {
                session.with_frame(|call| call.set_arg(1, table.0.raw()));
                (if self.is_for_writing { &ASSIGN } else { &INDEX }).into()
            }
            _ if self.is_lenient.get() => return Ok(Results::one(session, Raw::NIL)),
            _ => return self.refuse(session),
        };
        // SAFETY: these accessors keep their fallback, and the running function keeps them.
        Ok(unsafe { Results::forwarded(handler) })
    }

    #[cold]
    fn refuse(&self, session: &Session) -> Outcome {
        let key = Value::lift(session.arg(2), session);
        let is_member = self.other_names.get().map_or(Ok(false), |names| names.contains_key(&key))?;
        let action = match (self.is_for_writing, is_member) {
            (true, true) => "set a read-only",
            (true, false) => "set an unknown",
            (false, true) => "get a write-only",
            (false, false) => "get an unknown",
        };
        let message = format!("attempt to {action} field '{}'", key.to_string()?);
        session.check(Err(session.with_frame(|call| call.error(message))))
    }

    /// The value of the metamethod that leads to these members.
    pub(super) fn metamethod(self: &Rc<Self>, session: &Session, has_fields: bool) -> Result<Value> {
        let fallback = self.fallback.get();
        if self.names.is_empty() && (fallback.is_some() || self.is_for_writing && !has_fields) {
            return Ok(fallback.cloned().unwrap_or_default());
        }
        if self.callbacks.is_empty() && fallback.is_none() && !self.is_for_writing {
            // A copy, since the host can reach the metatable and change it.
            return session
                .lua()
                .create_table_from(self.names.pairs::<Value, Value>().collect::<Result<Vec<_>>>()?)
                .map(Value::Table);
        }
        let accessors = self.clone();
        Ok(Value::Function(callback(move |session| accessors.access(session)).into_function(session)))
    }
}
