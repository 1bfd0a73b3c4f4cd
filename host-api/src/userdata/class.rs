//! Script classes that extend a host type.
//!
//! A class is a table whose metatable's `__index` is its parent. At the root is a table of the host type's own methods.
//! An object of a class is a userdata of the host type, with a table of its own that inherits from the class.

use std::fmt;
use std::marker::PhantomData;

use super::accessors::Accessors;
use super::callback::callback;
use super::host_type::HostType;
use super::store::Instance;
use super::{AnyUserData, UserData};
use crate::boundary::Outcome;
use crate::convert::arguments;
use crate::state::Session;
use crate::{Error, FromLua, Function, IntoLua, IntoLuaMulti, Lua, MaybeSend, MaybeSync, Result, Table, Value};

/// How many ancestors a class may have.
const MAX_ANCESTORS: usize = 1000;

/// The host type `T` as a class, or a script's class that extends it.
///
/// A script derives a class with `Parent:extend()`, overrides methods by defining them, and reaches the inherited ones as
/// `Parent.method(self)`. Its objects are userdata that hold a `T` and take any further fields.
///
/// ```
/// use perilune::{Class, Lua, ObjectLike, Table, UserData, UserDataMethods};
///
/// struct Monster(String);
///
/// impl UserData for Monster {
///     fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
///         methods.add_method("greet", |_, monster, ()| Ok(format!("I am {}", monster.0)));
///     }
/// }
///
/// let lua = Lua::new();
/// lua.globals().set("Monster", lua.class::<Monster>()?)?;
/// let module: Table = lua.load(r#"
///     local Goblin = Monster:extend()
///     function Goblin:init(cry) self.cry = cry end
///     function Goblin:greet() return Monster.greet(self) .. ", " .. self.cry end
///     return { Goblin = Goblin }
/// "#).eval()?;
/// let goblin = module.get::<Class<Monster>>("Goblin")?.instantiate(Monster("Snag".into()), "grr")?;
/// assert_eq!(goblin.call_method::<String>("greet", ())?, "I am Snag, grr");
/// # perilune::Result::Ok(())
/// ```
pub struct Class<T> {
    table: Table,
    host_type: PhantomData<fn() -> T>,
}

impl Lua {
    /// The class that scripts extend to build on `T`. It has the methods and functions of `T`.
    pub fn class<T: UserData + 'static>(&self) -> Result<Class<T>> {
        let session = self.0.enter()?;
        let (table, _) = extension(&session, &*session.host_type(T::register)?)?;
        Ok(Class { table, host_type: PhantomData })
    }
}

impl<T: UserData + MaybeSend + MaybeSync + 'static> Class<T> {
    /// Makes an object around `value`, and calls its `init` method with `arguments` if it has one.
    pub fn instantiate(&self, value: T, arguments: impl IntoLuaMulti) -> Result<AnyUserData> {
        let session = self.table.0.lua.enter()?;
        let host_type = session.host_type(T::register)?;
        let (_, metatable) = extension(&session, &host_type)?;
        let bytes = value.heap_size().saturating_add(size_of::<T>());
        let object = Instance::owning(host_type.key, value).into_userdata(&session, metatable.object(), bytes);
        object.ensure_attachments()?.raw_set(true, inheriting(session.lua(), &self.table)?)?;
        if let Some(init) = self.table.get::<Option<Function>>("init")? {
            init.call::<()>((&object, arguments))?;
        }
        Ok(object)
    }
}

impl<T> Class<T> {
    /// The class as scripts see it.
    pub fn table(&self) -> &Table {
        &self.table
    }
}

fn inheriting(lua: &Lua, parent: &Table) -> Result<Table> {
    let table = lua.create_table()?;
    table.set_metatable(Some(lua.create_table_from([("__index", parent)])?))?;
    Ok(table)
}

fn extension(session: &Session, host_type: &HostType) -> Result<(Table, Table)> {
    if let Some(extension) = host_type.extension.get() {
        return Ok(extension.clone());
    }
    let lua = session.lua();
    let root =
        lua.create_table_from([("extend", lua.create_function(|lua, parent: Table| inheriting(lua, &parent))?)])?;
    let copy_method =
        |name: Value, member: Value| if member.is_function() { root.raw_set(name, member) } else { Ok(()) };
    host_type.readers.names.for_each(copy_method)?;
    let metatable = lua.create_table()?;
    host_type.metatable.for_each(|key: Value, value: Value| metatable.raw_set(key, value))?;
    let (readers, writers) = (host_type.readers.clone(), host_type.writers.clone());
    metatable.raw_set("__index", callback(move |session| read(session, &readers)).into_function(session))?;
    metatable.raw_set("__newindex", callback(move |session| write(session, &writers)).into_function(session))?;
    Ok(host_type.extension.get_or_init(|| (root, metatable)).clone())
}

/// The host's fields come first, then the object's own, then its classes', and last the host's `__index`.
fn read(session: &Session, readers: &Accessors) -> Outcome {
    if let Some(getter) = readers.callback(readers.find(session)) {
        return getter.run(session);
    }
    let (object, key): (AnyUserData, Value) = arguments(session, 0, None)?;
    match object.attachment::<Table>(true)?.get::<Value>(key)? {
        Value::Nil if readers.has_fallback() => readers.access_unknown(session),
        value => value.into_results(session),
    }
}

fn write(session: &Session, writers: &Accessors) -> Outcome {
    if let Some(setter) = writers.callback(writers.find(session)) {
        return setter.run(session);
    }
    let (object, key, value): (AnyUserData, Value, Value) = arguments(session, 0, None)?;
    object.attachment::<Table>(true)?.raw_set(key, value)?.into_results(session)
}

/// Checks that the value is a class that extends `T`.
impl<T: UserData + 'static> FromLua for Class<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let root = lua.class::<T>()?.table;
        let parent = |class: &Table| class.metatable()?.raw_get("__index").ok();
        let mut lineage = std::iter::successors(value.as_table().cloned(), parent).take(MAX_ANCESTORS);
        match (lineage.any(|class| class == root), value) {
            (true, Value::Table(table)) => Ok(Self { table, host_type: PhantomData }),
            (_, other) => {
                let expected = format!("expected a class that extends {}", std::any::type_name::<T>());
                Err(Error::conversion(other.type_name(), "Class", Some(&expected)))
            }
        }
    }
}

impl<T> IntoLua for Class<T> {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Table(self.table))
    }
}

impl<T> Clone for Class<T> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), host_type: PhantomData }
    }
}

impl<T> fmt::Debug for Class<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Class").field(&self.table).finish()
    }
}
