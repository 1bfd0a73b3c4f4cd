//! Turning a type's members into a metatable, once for each runtime, and making userdata with it.
//!
//! A type with only methods has their table as its `__index`. With fields, `__index` is a function that finds either a
//! method or the number of a getter in one table, and runs the getter in its own frame.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

use perilune_vm::heap::Gc;
use perilune_vm::object::LuaStr;

use super::registry::{Callback, callback};
use super::store::{Instance, TypeKey};
use super::{AnyUserData, MetaMethod, UserData, UserDataRegistry};
use crate::boundary::{Outcome, arguments};
use crate::state::{Raw, Session};
use crate::{Error, IntoLua, IntoLuaMulti, Lua, MaybeSend, MaybeSync, Result, Table, Value};

const RECENT_NAMES: usize = 16;

/// A name, and its method or the index of its callback.
type Member = (Gc<LuaStr>, Raw);

/// The `'static` types that a runtime knows.
pub(crate) type HostTypes = RefCell<foldhash::HashMap<TypeId, Rc<HostType>>>;

/// A Rust type as one runtime knows it.
pub(crate) struct HostType {
    pub(crate) key: TypeKey,
    pub(crate) metatable: Table,
    pub(super) readers: Rc<Accessors>,
    pub(super) writers: Rc<Accessors>,
    /// The class at the root of its script classes, and the metatable of their objects.
    pub(super) extension: OnceCell<(Table, Table)>,
}

/// The members that one of `__index` and `__newindex` reaches.
pub(super) struct Accessors {
    /// Each name's method, or the index of its callback.
    pub(super) names: Table,
    /// Copies of the names that were found last, by their hashes. The table keeps them alive, and never changes them.
    recent: [Cell<Option<Member>>; RECENT_NAMES],
    callbacks: Vec<Callback>,
    is_for_writing: bool,
    /// The type's own metamethod, for other keys.
    fallback: OnceCell<Value>,
}

impl Accessors {
    fn new(lua: &Lua, members: Vec<(String, Callback)>, is_for_writing: bool) -> Result<Self> {
        let (names, callbacks): (Vec<_>, _) = members.into_iter().unzip();
        let names = lua.create_table_from(names.into_iter().zip(0_usize..))?;
        Ok(Self { names, recent: Default::default(), callbacks, is_for_writing, fallback: OnceCell::new() })
    }

    /// What the names have for the key of the running metamethod.
    #[inline(always)]
    pub(super) fn find(&self, session: &Session) -> Raw {
        let Some(name) = session.frame().arg(2).as_string() else { return Raw::NIL };
        match self.recent[name.hash.get() as usize % RECENT_NAMES].get() {
            Some((recent, member)) if recent == name => member,
            _ => self.find_in_table(session, name),
        }
    }

    #[inline(never)]
    fn find_in_table(&self, session: &Session, name: Gc<LuaStr>) -> Raw {
        let member = session.context().get(self.names.object(), name.into());
        // Only a short string that is found is the very one that the table holds.
        if name.is_short() && !member.is_nil() {
            self.recent[name.hash.get() as usize % RECENT_NAMES].set(Some((name, member)));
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
            None => session.check(session.frame().ret(member)),
        }
    }

    pub(super) fn has_fallback(&self) -> bool {
        self.fallback.get().is_some()
    }

    #[cold]
    pub(super) fn access_unknown(&self, session: &Session) -> Outcome {
        let (userdata, key, value): (Value, Value, Value) = arguments(session, 0, None)?;
        match (self.fallback.get(), self.is_for_writing) {
            (Some(Value::Function(handler)), false) => handler.call::<Value>((userdata, key))?.into_returned(session),
            (Some(Value::Function(handler)), true) => {
                handler.call::<()>((userdata, key, value))?.into_returned(session)
            }
            (Some(Value::Table(table)), false) => table.get::<Value>(key)?.into_returned(session),
            (Some(Value::Table(table)), true) => table.set(key, value)?.into_returned(session),
            _ => {
                let action = if self.is_for_writing { "set" } else { "get" };
                let message = format!("attempt to {action} an unknown field '{}'", key.to_string()?);
                session.check(Err(session.frame().error(message)))
            }
        }
    }

    /// The value of the metamethod that leads to these members.
    fn metamethod(self: &Rc<Self>, session: &Session) -> Result<Value> {
        let fallback = self.fallback.get();
        if self.names.is_empty() && (fallback.is_some() || self.is_for_writing) {
            return Ok(fallback.cloned().unwrap_or_default());
        }
        if self.callbacks.is_empty() && fallback.is_none() {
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

impl HostType {
    /// `publish` gets the type before its constants are made, since they may be of that type.
    fn build<T>(session: &Session, registry: UserDataRegistry<T>, publish: impl FnOnce(&Rc<Self>)) -> Result<Rc<Self>> {
        let lua = session.lua();
        let UserDataRegistry { key, type_name, functions, mut getters, setters, constants, meta_fields, .. } = registry;
        let mut unmade = Vec::new();
        for (name, make) in constants {
            let constant = Rc::new(OnceCell::<Value>::new());
            unmade.push((constant.clone(), make));
            getters.push((name, callback(move |session| constant.get().into_returned(session))));
        }
        let host_type = Rc::new(Self {
            key,
            metatable: lua.create_table()?,
            readers: Rc::new(Accessors::new(lua, getters, false)?),
            writers: Rc::new(Accessors::new(lua, setters, true)?),
            extension: OnceCell::new(),
        });
        publish(&host_type);
        let Self { metatable, readers, writers, .. } = &*host_type;
        for (name, make) in functions {
            if !readers.names.contains_key(name.as_str())? {
                readers.names.raw_set(name, make(lua)?)?;
            }
        }
        for (constant, make) in unmade {
            _ = constant.set(make(lua)?);
        }
        metatable.raw_set("__name", type_name)?;
        metatable.raw_set("__metatable", false)?;
        for (name, make) in meta_fields {
            metatable.raw_set(MetaMethod::validate(&name)?, make(lua)?)?;
        }
        for (name, accessors) in [("__index", readers), ("__newindex", writers)] {
            match metatable.raw_get(name)? {
                Value::Nil => {}
                fallback @ (Value::Function(_) | Value::Table(_)) => _ = accessors.fallback.set(fallback),
                other => {
                    let message = Some("expected a function or a table".into());
                    return Err(Error::MetaMethodTypeError {
                        method: name.into(),
                        type_name: other.type_name(),
                        message,
                    });
                }
            }
            metatable.raw_set(name, accessors.metamethod(session)?)?;
        }
        Ok(host_type)
    }
}

/// What a proxy holds.
pub(super) struct Proxy<T>(PhantomData<fn() -> T>);

impl Session {
    fn known_type<T: 'static>(&self) -> Option<Rc<HostType>> {
        self.shared().types.borrow().get(&TypeId::of::<T>()).cloned()
    }

    /// The type `T`, which `register` describes if the runtime does not know it yet.
    pub(crate) fn host_type<T: 'static>(
        &self,
        register: impl FnOnce(&mut UserDataRegistry<T>),
    ) -> Result<Rc<HostType>> {
        self.known_type::<T>().map_or_else(|| self.define_type(register), Ok)
    }

    fn define_type<T: 'static>(&self, register: impl FnOnce(&mut UserDataRegistry<T>)) -> Result<Rc<HostType>> {
        let (types, old) = (&self.shared().types, self.known_type::<T>());
        let mut registry = UserDataRegistry::new(old.as_ref().map_or_else(TypeKey::unique, |old| old.key));
        register(&mut registry);
        let replace = |new: Option<Rc<HostType>>| {
            let replaced = types.borrow_mut().remove(&TypeId::of::<T>());
            types.borrow_mut().extend(new.map(|new| (TypeId::of::<T>(), new)));
            drop(replaced);
        };
        HostType::build(self, registry, |new| replace(Some(new.clone()))).inspect_err(|_| replace(old))
    }

    /// A type for one value, which need not be `'static`.
    pub(crate) fn single_type<T>(&self, register: impl FnOnce(&mut UserDataRegistry<T>)) -> Result<Rc<HostType>> {
        let mut registry = UserDataRegistry::new(TypeKey::unique());
        register(&mut registry);
        HostType::build(self, registry, |_| {})
    }
}

impl Lua {
    /// A userdata that owns `value`.
    pub fn create_userdata<T: UserData + MaybeSend + MaybeSync + 'static>(&self, value: T) -> Result<AnyUserData> {
        self.new_userdata(value.heap_size(), value, T::register, None)
    }

    /// A userdata that owns a value of any type. It has the members that [`Lua::register_userdata_type`] gave the type.
    pub fn create_any_userdata<T: MaybeSend + MaybeSync + 'static>(&self, value: T) -> Result<AnyUserData> {
        self.new_userdata(0, value, |_| {}, None)
    }

    pub(crate) fn new_userdata<T: MaybeSend + MaybeSync + 'static>(
        &self,
        heap_size: usize,
        value: T,
        register: fn(&mut UserDataRegistry<T>),
        flatten: Option<super::store::Flatten>,
    ) -> Result<AnyUserData> {
        let session = self.0.enter()?;
        let host_type = session.host_type(register)?;
        let mut instance = Instance::owning(host_type.key, value);
        instance.flatten = flatten;
        Ok(instance.into_userdata(&session, host_type.metatable.object(), heap_size.saturating_add(size_of::<T>())))
    }

    /// Gives members to a type that does not implement [`UserData`], such as one from another crate. They apply to the
    /// userdata that are made from now on.
    pub fn register_userdata_type<T: 'static>(&self, register: impl FnOnce(&mut UserDataRegistry<T>)) -> Result<()> {
        self.0.enter()?.define_type(register).map(drop)
    }

    /// A userdata that has the functions and constants of `T` but no value, so that scripts can call `T.new`.
    pub fn create_proxy<T: UserData + 'static>(&self) -> Result<AnyUserData> {
        let session = self.0.enter()?;
        let host_type = session.host_type(T::register)?;
        let instance = Instance::owning(TypeKey::unique(), Proxy::<T>(PhantomData));
        Ok(instance.into_userdata(&session, host_type.metatable.object(), 0))
    }
}

impl<T: UserData + MaybeSend + MaybeSync + 'static> IntoLua for T {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_userdata(self).map(Value::UserData)
    }
}
