//! A Lua value of any type.

use std::cmp::Ordering;
use std::ffi::c_void;
use std::sync::Arc;

use perilune_vm::number;
use perilune_vm::object::Kind;

use super::operations::{EQUALS, TO_STRING};
use crate::boundary::HostError;
use crate::state::{Handle, Raw, Session};
use crate::{AnyUserData, Error, Function, LuaString, Result, Table, Thread, WeakLua};

/// Lua's integer.
pub type Integer = i64;
/// Lua's float.
pub type Number = f64;

/// An address that Lua carries and never follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LightUserData(pub *mut c_void);

// SAFETY: it is only an address.
unsafe impl Send for LightUserData {}
// SAFETY: as above.
unsafe impl Sync for LightUserData {}

/// The content of [`Value::Other`], of which there is none.
#[derive(Clone, Copy, Debug)]
pub enum NoValue {}

/// A Lua value of any type. `==` compares as `rawequal` does.
#[derive(Clone, Default)]
pub enum Value {
    /// `nil`.
    #[default]
    Nil,
    /// `true` or `false`.
    Boolean(bool),
    /// An address.
    LightUserData(LightUserData),
    /// An integer.
    Integer(Integer),
    /// A float.
    Number(Number),
    /// A string, which holds any bytes.
    String(LuaString),
    /// A table.
    Table(Table),
    /// A function of a script or of the host.
    Function(Function),
    /// A coroutine.
    Thread(Thread),
    /// A value of a host type.
    UserData(AnyUserData),
    /// A host's error that a script has caught or been given.
    Error(Box<Error>),
    /// Never made. It is here for `match`es that were written for mlua.
    Other(NoValue),
}

macro_rules! accessors {
    ($($variant:ident $is:ident $as:ident -> $type:ty, |$name:ident| $get:expr;)*) => {$(
        #[doc = concat!("Whether it is a [`Value::", stringify!($variant), "`].")]
        pub fn $is(&self) -> bool {
            matches!(self, Self::$variant(_))
        }

        #[doc = concat!("The content of a [`Value::", stringify!($variant), "`].")]
        pub fn $as(&self) -> Option<$type> {
            if let Self::$variant($name) = self { Some($get) } else { None }
        }
    )*};
}

macro_rules! narrowings {
    ($($as:ident $type:ty;)*) => {$(
        #[doc = concat!("The content of a [`Value::Integer`], if `", stringify!($type), "` holds it.")]
        pub fn $as(&self) -> Option<$type> {
            self.as_integer()?.try_into().ok()
        }
    )*};
}

impl Value {
    /// The null address, which stands for a missing value where nil cannot, as in a sequence.
    pub const NULL: Self = Self::LightUserData(LightUserData(std::ptr::null_mut()));

    accessors! {
        Boolean is_boolean as_boolean -> bool, |boolean| *boolean;
        LightUserData is_light_userdata as_light_userdata -> LightUserData, |address| *address;
        Integer is_integer as_integer -> Integer, |integer| *integer;
        Number is_number as_number -> Number, |float| *float;
        String is_string as_string -> &LuaString, |string| string;
        Table is_table as_table -> &Table, |table| table;
        Function is_function as_function -> &Function, |function| function;
        Thread is_thread as_thread -> &Thread, |thread| thread;
        UserData is_userdata as_userdata -> &AnyUserData, |userdata| userdata;
        Error is_error as_error -> &Error, |error| error;
    }

    narrowings! {
        as_i32 i32;
        as_u32 u32;
        as_u64 u64;
        as_isize isize;
        as_usize usize;
    }

    /// The content of a [`Value::Integer`].
    pub fn as_i64(&self) -> Option<i64> {
        self.as_integer()
    }

    /// The content of a [`Value::Number`], rounded to an `f32`.
    pub fn as_f32(&self) -> Option<f32> {
        self.as_number().map(|float| float as f32)
    }

    /// The content of a [`Value::Number`].
    pub fn as_f64(&self) -> Option<f64> {
        self.as_number()
    }

    /// Whether it is nil.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    /// Whether it is [`Value::NULL`].
    pub fn is_null(&self) -> bool {
        *self == Self::NULL
    }

    /// The name of its variant, in lower case.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::LightUserData(_) => "lightuserdata",
            Self::Integer(_) => "integer",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Table(_) => "table",
            Self::Function(_) => "function",
            Self::Thread(_) => "thread",
            Self::UserData(_) => "userdata",
            Self::Error(_) => "error",
            Self::Other(none) => match *none {},
        }
    }

    /// Lua's `==`, which may call `__eq`.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        match (self.weak_lua(), other.weak_lua()) {
            (Some(lua), Some(others)) if lua == others => lua.enter_to_call()?.call((&EQUALS).into(), (self, other)),
            _ => Ok(self == other),
        }
    }

    /// Lua's `tostring`, which may call `__tostring`. Bytes that are not UTF-8 are replaced. Under the `lua54` feature,
    /// floats, light userdata and errors show as in mlua: `1.0` is `1`, and [`Value::NULL`] is `null`.
    pub fn to_string(&self) -> Result<String> {
        if let Some(handle) = self.handle().filter(|_| !self.is_string()) {
            return Ok(handle.lua().enter_to_call()?.call::<LuaString>((&TO_STRING).into(), self)?.to_string_lossy());
        }
        Ok(match self {
            Self::Boolean(boolean) => boolean.to_string(),
            Self::Integer(integer) => integer.to_string(),
            Self::Number(float) if crate::LIKE_MLUA => float.to_string(),
            Self::Number(float) => {
                let mut text = Vec::new();
                Raw::from(*float).append_to(&mut text, crate::features::DEFAULT_VERSION);
                String::from_utf8_lossy(&text).into_owned()
            }
            Self::String(string) => string.to_string_lossy(),
            Self::LightUserData(_) if crate::LIKE_MLUA => format!("{self:#?}"),
            Self::LightUserData(address) => format!("userdata: {:p}", address.0),
            Self::Error(error) if crate::LIKE_MLUA => error.to_string(),
            Self::Error(error) => error.message(),
            _ => self.type_name().into(),
        })
    }

    /// The address of an object or of a light userdata, and otherwise null.
    pub fn to_pointer(&self) -> *const c_void {
        match self {
            Self::LightUserData(address) => address.0,
            _ => self.handle().map_or(std::ptr::null(), Handle::to_pointer),
        }
    }

    /// The runtime that an object belongs to.
    pub fn weak_lua(&self) -> Option<&WeakLua> {
        self.handle().map(Handle::lua)
    }

    /// The order in which keys are shown: by type, and then by content.
    pub(crate) fn compare_as_keys(&self, other: &Self) -> Ordering {
        let rank = |key: &Self| (if key.is_integer() { "number" } else { key.type_name() }, key.to_pointer());
        match (self, other) {
            (Self::Boolean(left), Self::Boolean(right)) => left.cmp(right),
            (Self::Integer(left), Self::Integer(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.total_cmp(right),
            (Self::Integer(left), Self::Number(right)) => (*left as f64).total_cmp(right).then(Ordering::Less),
            (Self::Number(_), Self::Integer(_)) => other.compare_as_keys(self).reverse(),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            _ => rank(self).cmp(&rank(other)),
        }
    }

    #[inline(always)]
    fn handle(&self) -> Option<&Handle> {
        match self {
            Self::String(LuaString(handle))
            | Self::Table(Table(handle))
            | Self::Function(Function(handle))
            | Self::Thread(Thread(handle))
            | Self::UserData(AnyUserData(handle)) => Some(handle),
            _ => None,
        }
    }

    /// Roots a raw value.
    #[inline(always)]
    pub(crate) fn lift(raw: Raw, session: &Session) -> Self {
        let handle = || Handle::new(session, raw);
        match raw.kind() {
            Kind::Nil | Kind::Cell(_) | Kind::Proto(_) => Self::Nil,
            Kind::Boolean(boolean) => Self::Boolean(boolean),
            Kind::Integer(integer) => Self::Integer(integer),
            Kind::Float(float) => Self::Number(float),
            Kind::LightUserdata(address) => Self::LightUserData(LightUserData(address as *mut c_void)),
            Kind::Builtin(_) | Kind::Native(_) | Kind::Closure(_) => Self::Function(Function(handle())),
            Kind::String(_) => Self::String(LuaString(handle())),
            Kind::Table(_) => Self::Table(Table(handle())),
            Kind::Thread(_) => Self::Thread(Thread(handle())),
            Kind::Userdata(_) => Self::error_in(raw).map_or_else(|| Self::UserData(AnyUserData(handle())), Self::Error),
        }
    }

    #[inline(never)]
    fn error_to_raw(error: &Error, session: &Session) -> Raw {
        session.error_value(error.clone())
    }

    #[inline(never)]
    fn error_in(raw: Raw) -> Option<Box<Error>> {
        HostError::of(raw).map(|error| Box::new(Arc::unwrap_or_clone(error)))
    }

    /// The value for use in `session`. It is rooted only if it is a handle's.
    #[inline(always)]
    pub(crate) fn to_raw(&self, session: &Session) -> Result<Raw> {
        Ok(match self {
            Self::Boolean(boolean) => (*boolean).into(),
            Self::Integer(integer) => (*integer).into(),
            Self::Number(float) => (*float).into(),
            Self::LightUserData(address) => Raw::light_userdata(address.0 as usize),
            Self::Error(error) => Self::error_to_raw(error, session),
            _ => return self.handle().map_or(Ok(Raw::NIL), |handle| handle.raw_in(session)),
        })
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Boolean(left), Self::Boolean(right)) => left == right,
            (Self::LightUserData(left), Self::LightUserData(right)) => left == right,
            (Self::Integer(left), Self::Integer(right)) => left == right,
            (Self::Number(left), Self::Number(right)) => left == right,
            (Self::Integer(integer), Self::Number(float)) | (Self::Number(float), Self::Integer(integer)) => {
                number::float_to_integer(*float) == Some(*integer)
            }
            (Self::String(left), Self::String(right)) => left == right,
            _ => self.handle().is_some() && self.handle() == other.handle(),
        }
    }
}
