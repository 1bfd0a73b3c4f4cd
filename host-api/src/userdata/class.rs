//! Script classes that extend a host type.
//!
//! A class is a table whose metatable's `__index` is its parent. At the root is a table of the host type's own methods.
//! An object of a class is a userdata of the host type, with a table of its own that inherits from the class.

use std::fmt;
use std::marker::PhantomData;

use perilune_vm::object::Event;

use super::host_type::{HostType, directory};
use super::{AnyUserData, UserData};
use crate::definitions::Type;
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
        let session = self.table.0.lua().enter()?;
        let host_type = session.host_type(T::register)?;
        let (_, metatable) = extension(&session, &host_type)?;
        let object = session.lua().create_userdata(value)?;
        session.with(|context| context.objects.set_metatable(object.0.raw(), Some(metatable.object())));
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
    host_type.methods.for_each(|name: Value, method: Value| root.raw_set(name, method))?;
    let metatable = lua.create_table()?;
    host_type.metatable.for_each(|key: Value, value: Value| metatable.raw_set(key, value))?;
    // The host's fields come first, then the object's own, then its classes', and last the host's `__index`.
    let own_index = host_type.own_index.get().cloned().unwrap_or_default();
    let read = session.new_function(move |_, (object, key): (AnyUserData, Value)| {
        match (object.attachment::<Table>(true)?.get(&key)?, &own_index) {
            (Value::Nil, Value::Function(index)) => index.call((object, key)),
            (Value::Nil, Value::Table(index)) => index.get(key),
            (value, _) => Ok::<Value, _>(value),
        }
    });
    let write = session.new_function(|_, (object, key, value): (AnyUserData, Value, Value)| {
        object.attachment::<Table>(true)?.raw_set(key, value)
    });
    metatable.raw_set("__index", directory(session, Event::Index, &host_type.fields, &Value::Function(read))?)?;
    metatable
        .raw_set("__newindex", directory(session, Event::NewIndex, &host_type.setters, &Value::Function(write))?)?;
    Ok(host_type.extension.get_or_init(|| (root, metatable)).clone())
}

/// Checks that the value is a class that extends `T`.
impl<T: UserData + 'static> FromLua for Class<T> {
    const FROM_TYPE: &'static Type = &Type::own_userdata::<T>();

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
