//! Turning a type's members into a metatable, once for each runtime, and making userdata with it.

use std::any::TypeId;
use std::cell::OnceCell;
use std::marker::PhantomData;
use std::rc::Rc;

use perilune_vm::object::Event;

use super::instance::{Flatten, Identity, Instance, TypeKey, charge};
use super::registry::Maker;
use super::{AnyUserData, MetaMethod, UserData, UserDataRegistry};
use crate::convert::{Converted, Deferred};
use crate::definitions::{Members, Type};
use crate::state::{Handle, Raw, Session};
use crate::{Error, IntoLua, Lua, MaybeSend, MaybeSync, Result, Table, Value};

/// A Rust type as one runtime knows it.
pub(crate) struct HostType {
    key: TypeKey,
    pub(crate) metatable: Table,
    /// Its getters and constants, its methods and its setters, by name.
    pub(super) fields: Table,
    pub(super) methods: Table,
    pub(super) setters: Table,
    /// Its own `__index`, or nil.
    pub(super) own_index: OnceCell<Value>,
    /// The class at the root of its script classes, and the metatable of their objects.
    pub(crate) extension: OnceCell<(Table, Table)>,
    pub(crate) members: Members,
}

impl HostType {
    #[inline(always)]
    pub(crate) fn identity(&self) -> Identity {
        Identity { key: self.key, metatable: self.metatable.object() }
    }

    /// `publish` gets the type before its constants are made, since they may be of that type.
    fn build<T>(session: &Session, registry: UserDataRegistry<T>, publish: impl FnOnce(&Rc<Self>)) -> Result<Rc<Self>> {
        let UserDataRegistry { key, type_name, functions, getters, setters, constants, meta_fields, members, .. } =
            registry;
        let host_type = Self::new(session.lua(), key, getters, functions, setters, members)?;
        publish(&host_type);
        host_type.finish(session, type_name, constants, meta_fields).map(|()| host_type)
    }

    fn new(
        lua: &Lua,
        key: TypeKey,
        getters: Makers,
        methods: Makers,
        setters: Makers,
        members: Members,
    ) -> Result<Rc<Self>> {
        let (fields, methods, setters) = (accessors(lua, getters)?, table_of(lua, methods)?, accessors(lua, setters)?);
        let (own_index, extension) = Default::default();
        Ok(Rc::new(Self {
            key,
            metatable: lua.create_table()?,
            fields,
            methods,
            setters,
            own_index,
            extension,
            members,
        }))
    }

    /// Makes the constants, and fills the metatable.
    fn finish(&self, session: &Session, type_name: String, constants: Makers, meta_fields: Makers) -> Result<()> {
        let (lua, Self { metatable, fields, methods, setters, .. }) = (session.lua(), self);
        // As in mlua, a type whose members are all getters refuses other keys.
        let (has_getters, is_lenient) = (!fields.is_empty(), !methods.is_empty() || !constants.is_empty());
        constants.into_iter().try_for_each(|(name, make)| fields.raw_set(name, make(lua)?))?;
        metatable.raw_set("__name", type_name)?;
        metatable.raw_set("__metatable", false)?;
        for (name, make) in meta_fields {
            metatable.raw_set(MetaMethod::validate(&name)?, make(lua)?)?;
        }
        let readable = lua.create_table()?;
        for members in [methods, fields] {
            members.for_each(|name: Value, member: Value| readable.raw_set(name, member))?;
        }
        let index = match self.own_index.get_or_init(|| metatable.raw_get("__index").unwrap_or_default()) {
            Value::Nil if !has_getters => Value::Table(readable.clone()),
            Value::Nil if !is_lenient => {
                directory(session, Event::Index, &readable, &refusal(session, Event::Index, setters))?
            }
            own => directory(session, Event::Index, &readable, own)?,
        };
        let new_index = match metatable.raw_get("__newindex")? {
            Value::Nil if !fields.is_empty() || !setters.is_empty() => refusal(session, Event::NewIndex, &readable),
            own => own,
        };
        metatable.raw_set("__index", index)?;
        metatable.raw_set("__newindex", directory(session, Event::NewIndex, setters, &new_index)?)
    }
}

type Makers = Vec<(String, Maker)>;

fn table_of(lua: &Lua, makers: Makers) -> Result<Table> {
    lua.create_table_from(makers.into_iter().map(|(name, make)| (name, Deferred(make))))
}

fn accessors(lua: &Lua, makers: Makers) -> Result<Table> {
    let accessors = table_of(lua, makers)?;
    accessors.for_each(|_: bool, Converted(function)| {
        function.as_native().expect("an accessor is a host function").make_accessor();
        Ok(())
    })?;
    Ok(accessors)
}

/// The `__index` or `__newindex` that leads to `members`, and to the metamethod `fallback` for other keys.
pub(super) fn directory(session: &Session, event: Event, members: &Table, fallback: &Value) -> Result<Value> {
    if !matches!(fallback, Value::Nil | Value::Function(_) | Value::Table(_)) {
        let method = if event == Event::Index { "__index" } else { "__newindex" }.into();
        let message = Some("expected a function or a table".into());
        return Err(Error::MetaMethodTypeError { method, type_name: fallback.type_name(), message });
    }
    if members.is_empty() {
        return Ok(fallback.clone());
    }
    let fallback = fallback.to_raw(session)?;
    let directory = session.with(|context| context.objects.new_directory(event, members.object(), fallback));
    Ok(Value::lift(directory.into(), session))
}

/// A metamethod that refuses any key. `others` are the members that can be used in the other way.
fn refusal(session: &Session, event: Event, others: &Table) -> Value {
    let others = others.clone();
    let refuse = move |session: &Session| {
        let key = Value::lift(session.arg(2), session);
        let action = match (event == Event::NewIndex, others.contains_key(&key)?) {
            (true, true) => "set a read-only",
            (true, false) => "set an unknown",
            (false, true) => "get a write-only",
            (false, false) => "get an unknown",
        };
        let message = format!("attempt to {action} field '{}'", key.to_string()?);
        session.check(Err(session.with_frame(|call| call.error(message))))
    };
    Value::lift(session.new_callback(refuse), session)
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

    /// The identity of [`Session::host_type`].
    #[inline(always)]
    pub(crate) fn identity<T: 'static>(&self, register: fn(&mut UserDataRegistry<T>)) -> Result<Identity> {
        match self.known_identity(TypeId::of::<T>()) {
            Some(identity) => Ok(identity),
            None => self.define_type(register).map(|host_type| host_type.identity()),
        }
    }

    #[inline]
    fn known_identity(&self, type_id: TypeId) -> Option<Identity> {
        self.shared().types.borrow().get(&type_id)?.downcast_ref().map(HostType::identity)
    }

    /// A userdata that owns `value`, which itself owns `heap_size` bytes. It is not rooted.
    #[inline(always)]
    pub(super) fn new_userdata<T: MaybeSend + MaybeSync + 'static>(
        &self,
        heap_size: usize,
        value: T,
        register: fn(&mut UserDataRegistry<T>),
        flatten: Option<Flatten>,
    ) -> Result<Raw> {
        // SAFETY: the identity is that of `T`.
        let userdata = unsafe { Instance::owning(self, self.identity(register)?, value, flatten) };
        if heap_size > 0 {
            charge(self, userdata, heap_size.saturating_add(size_of::<T>()));
        }
        Ok(userdata.into())
    }

    #[cold]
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
    #[inline]
    pub fn create_userdata<T: UserData + MaybeSend + MaybeSync + 'static>(&self, value: T) -> Result<AnyUserData> {
        self.new_userdata(value.heap_size(), value, T::register, None)
    }

    /// A userdata that owns a value of any type. It has the members that [`Lua::register_userdata_type`] gave the type.
    #[inline]
    pub fn create_any_userdata<T: MaybeSend + MaybeSync + 'static>(&self, value: T) -> Result<AnyUserData> {
        self.new_userdata(0, value, |_| {}, None)
    }

    #[inline(always)]
    pub(crate) fn new_userdata<T: MaybeSend + MaybeSync + 'static>(
        &self,
        heap_size: usize,
        value: T,
        register: fn(&mut UserDataRegistry<T>),
        flatten: Option<Flatten>,
    ) -> Result<AnyUserData> {
        let session = self.0.enter()?;
        Ok(AnyUserData(Handle::new(&session, session.new_userdata(heap_size, value, register, flatten)?)))
    }

    /// Gives members to a type that does not implement [`UserData`], such as one from another crate. They apply to the
    /// userdata that are made from now on.
    pub fn register_userdata_type<T: 'static>(&self, register: impl FnOnce(&mut UserDataRegistry<T>)) -> Result<()> {
        self.0.enter()?.define_type(register).map(drop)
    }

    /// A userdata that has the functions and constants of `T` but no value, so that scripts can call `T.new`.
    pub fn create_proxy<T: UserData + 'static>(&self) -> Result<AnyUserData> {
        let session = self.0.enter()?;
        let identity = Identity { key: TypeKey::unique(), ..session.identity(T::register)? };
        // SAFETY: no type has the key.
        let proxy = unsafe { Instance::owning(&session, identity, Proxy::<T>(PhantomData), None) };
        Ok(AnyUserData(Handle::new(&session, proxy.into())))
    }
}

impl<T: UserData + MaybeSend + MaybeSync + 'static> IntoLua for T {
    const INTO_TYPE: &'static Type = &Type::own_userdata::<T>();

    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_userdata(self).map(Value::UserData)
    }

    #[inline(always)]
    fn into_raw(self, session: &Session) -> Result<Raw> {
        session.new_userdata(self.heap_size(), self, T::register, None)
    }
}
