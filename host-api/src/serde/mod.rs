//! Lua values to and from any type that serde knows.
//!
//! A struct or a map is a table, a list is a sequence, and an enum is its variant's name or a table with that one key.
//! `None` and `()` are [`Value::NULL`] by default, so that they keep their places in a table.

pub mod de;
mod inspect;
pub mod ser;
mod value;

use std::fmt::Display;

pub use de::{Deserializer, Options as DeserializeOptions};
use perilune_vm::heap::Gc;
pub use ser::{Options as SerializeOptions, Serializer};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use value::SerializableValue;

use crate::sealed::Sealed;
use crate::state::Handle;
use crate::{AnyUserData, Error, Lua, MaybeSend, MaybeSync, Result, Table, UserData, Value};

/// How deeply values may nest by default.
const RECURSION_LIMIT: usize = 128;

/// What a value that nests more deeply is refused with.
const TOO_DEEP: &str = "recursion limit exceeded";

/// It is made on first use, and rooted for good.
#[derive(Default)]
struct ArrayMetatable(Option<Gc<perilune_vm::object::Table>>);

/// Converts between Lua values and serde's types.
///
/// ```
/// use perilune::{Lua, LuaSerdeExt};
///
/// #[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
/// struct Window { title: String, size: (u32, u32) }
///
/// let lua = Lua::new();
/// let window: Window = lua.from_value(lua.load("{ title = 'Moon', size = { 640, 480 } }").eval()?)?;
/// assert_eq!(window, Window { title: "Moon".into(), size: (640, 480) });
/// assert_eq!(lua.load("return (...).size[2]").call::<u32>(lua.to_value(&window)?)?, 480);
/// # perilune::Result::Ok(())
/// ```
pub trait LuaSerdeExt: Sealed {
    /// [`Value::NULL`].
    fn null(&self) -> Value {
        Value::NULL
    }

    /// The metatable that marks a table as a list, even when it is empty.
    fn array_metatable(&self) -> Table;

    /// Converts to Lua.
    fn to_value<T: Serialize + ?Sized>(&self, value: &T) -> Result<Value> {
        self.to_value_with(value, ser::Options::new())
    }

    /// Converts to Lua, with options.
    fn to_value_with<T: Serialize + ?Sized>(&self, value: &T, options: ser::Options) -> Result<Value>;

    /// Converts from Lua. An error says where in the value it lies.
    #[allow(clippy::wrong_self_convention, reason = "it is mlua's name")]
    fn from_value<T: DeserializeOwned>(&self, value: Value) -> Result<T> {
        self.from_value_with(value, de::Options::new())
    }

    /// Converts from Lua, with options.
    #[allow(clippy::wrong_self_convention, reason = "it is mlua's name")]
    fn from_value_with<T: DeserializeOwned>(&self, value: Value, options: de::Options) -> Result<T> {
        T::deserialize(Deserializer::new_with_options(value, options))
    }
}

impl Sealed for Lua {}

impl LuaSerdeExt for Lua {
    fn array_metatable(&self) -> Table {
        let session = self.0.inspect();
        let table = session.with(|context| {
            *context.extensions.get::<ArrayMetatable>().0.get_or_insert_with(|| {
                let table = context.objects.new_table(0, 0);
                context.objects.roots.add(table.into());
                table
            })
        });
        Table(Handle::new(&session, table.into()))
    }

    fn to_value_with<T: Serialize + ?Sized>(&self, value: &T, options: ser::Options) -> Result<Value> {
        value.serialize(Serializer::new_with_options(self, options))
    }
}

impl Lua {
    /// [`Lua::create_userdata`] for a value that serde sees as the data that it serialises to.
    pub fn create_ser_userdata<T>(&self, value: T) -> Result<AnyUserData>
    where
        T: UserData + Serialize + MaybeSend + MaybeSync + 'static,
    {
        self.new_userdata(value.heap_size(), value, T::register, Some(flatten::<T>))
    }

    /// [`Lua::create_any_userdata`] for a value that serde sees as the data that it serialises to.
    pub fn create_ser_any_userdata<T: Serialize + MaybeSend + MaybeSync + 'static>(
        &self,
        value: T,
    ) -> Result<AnyUserData> {
        self.new_userdata(0, value, |_| {}, Some(flatten::<T>))
    }
}

impl AnyUserData {
    /// A value that converts as [`Lua::create_ser_any_userdata`] does, for where there is no `Lua` at hand.
    pub fn wrap_ser<T: Serialize + MaybeSend + MaybeSync + 'static>(value: T) -> impl crate::IntoLua {
        crate::Deferred(move |lua: &Lua| lua.create_ser_any_userdata(value).map(Value::UserData))
    }
}

fn flatten<T: Serialize + 'static>(userdata: &AnyUserData, lua: &Lua) -> Result<Value> {
    let options = ser::Options::new().detect_serde_json_arbitrary_precision(true);
    userdata.borrow_scoped(|value: &T| lua.to_value_with(value, options))?
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::SerializeError(message.to_string())
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::DeserializeError(message.to_string())
    }
}

/// Declares a struct of options, with a builder method for each.
macro_rules! options {
    ($(#[$about:meta])* { $($(#[$meaning:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub struct Options {
            $($(#[$meaning])* pub $field: $type,)*
        }

        impl Options {
            /// The defaults.
            pub const fn new() -> Self {
                Self { $($field: $default,)* }
            }

            $($(#[$meaning])*
            #[must_use]
            pub const fn $field(mut self, $field: $type) -> Self {
                self.$field = $field;
                self
            })*
        }

        impl Default for Options {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

use options;
