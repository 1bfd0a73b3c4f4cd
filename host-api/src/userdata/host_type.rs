//! Turning a type's members into a metatable, once for each runtime, and making userdata with it.

use std::any::TypeId;
use std::cell::OnceCell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::accessors::Accessors;
use super::callback::callback;
use super::store::{Instance, TypeKey};
use super::{AnyUserData, MetaMethod, UserData, UserDataRegistry};
use crate::state::Session;
use crate::{Error, IntoLua, IntoLuaMulti, Lua, MaybeSend, MaybeSync, Result, Table, Value};

/// A Rust type as one runtime knows it.
pub(crate) struct HostType {
    pub(crate) key: TypeKey,
    pub(crate) metatable: Table,
    pub(super) readers: Rc<Accessors>,
    pub(super) writers: Rc<Accessors>,
    /// The class at the root of its script classes, and the metatable of their objects.
    pub(super) extension: OnceCell<(Table, Table)>,
}

impl HostType {
    /// `publish` gets the type before its constants are made, since they may be of that type.
    fn build<T>(session: &Session, registry: UserDataRegistry<T>, publish: impl FnOnce(&Rc<Self>)) -> Result<Rc<Self>> {
        let lua = session.lua();
        let UserDataRegistry { key, type_name, functions, mut getters, setters, constants, meta_fields, .. } = registry;
        // As in mlua, a type whose members are all getters refuses other keys.
        let is_lenient = !functions.is_empty() || !constants.is_empty();
        let has_fields = !getters.is_empty() || !constants.is_empty();
        let mut unmade = Vec::new();
        for (name, make) in constants {
            let constant = Rc::new(OnceCell::<Value>::new());
            unmade.push((constant.clone(), make));
            getters.push((name, callback(move |session| constant.get().into_results(session))));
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
        readers.is_lenient.set(is_lenient);
        _ = readers.other_names.set(writers.names.clone());
        _ = writers.other_names.set(readers.names.clone());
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
            metatable.raw_set(name, accessors.metamethod(session, has_fields)?)?;
        }
        Ok(host_type)
    }
}

/// What a proxy holds.
pub(super) struct Proxy<T>(PhantomData<fn() -> T>);

impl Session {
    fn known_type<T: 'static>(&self) -> Option<Rc<HostType>> {
        self.shared().types.borrow().get(&TypeId::of::<T>())?.clone().downcast().ok()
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
            types.borrow_mut().extend(new.map(|new| (TypeId::of::<T>(), new as _)));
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
