//! A value is a tag and a payload. The payload of nil and of a boolean means nothing.

use std::fmt;

use super::{Builtin, Closure, LuaCell, LuaStr, NativeClosure, Proto, Table, Thread, Userdata};
use crate::heap::{Gc, Header};
use crate::number::{self, Number};

/// What a payload is. The order matters: false values first, the functions together, collectable ones last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Tag {
    Nil,
    False,
    True,
    Integer,
    Float,
    LightUserdata,
    Builtin,
    Native,
    Closure,
    String,
    Table,
    Userdata,
    Thread,
    /// A captured variable. Scripts never see one.
    Cell,
    /// A function's code. Scripts never see one.
    Proto,
}

impl Tag {
    /// Every tag, in order.
    pub const ALL: [Self; 15] = {
        use Tag::*;
        [
            Nil,
            False,
            True,
            Integer,
            Float,
            LightUserdata,
            Builtin,
            Native,
            Closure,
            String,
            Table,
            Userdata,
            Thread,
            Cell,
            Proto,
        ]
    };
    /// The first tag whose payload lies in the heap.
    pub const FIRST_COLLECTABLE: Self = Self::Native;

    /// What `type` answers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::False | Self::True => "boolean",
            Self::Integer | Self::Float => "number",
            Self::LightUserdata | Self::Userdata => "userdata",
            Self::Builtin | Self::Native | Self::Closure => "function",
            Self::String => "string",
            Self::Table => "table",
            Self::Thread => "thread",
            Self::Cell => "upvalue",
            Self::Proto => "proto",
        }
    }
}

/// A Lua value. One that holds an object follows the rule of [`Gc`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Value {
    pub(super) tag: Tag,
    pub(super) bits: u64,
}

/// A value, unpacked for matching.
#[derive(Clone, Copy)]
pub enum Kind {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    LightUserdata(usize),
    Builtin(&'static Builtin),
    Native(Gc<NativeClosure>),
    Closure(Gc<Closure>),
    String(Gc<LuaStr>),
    Table(Gc<Table>),
    Userdata(Gc<Userdata>),
    Thread(Gc<Thread>),
    Cell(Gc<LuaCell>),
    Proto(Gc<Proto>),
}

macro_rules! objects {
    ($($tag:ident $object:ident $accessor:ident;)*) => {
        $(impl From<Gc<$object>> for Value {
            #[inline(always)]
            fn from(object: Gc<$object>) -> Self {
                Self { tag: Tag::$tag, bits: object.address() as u64 }
            }
        })*

        impl Value {
            $(#[inline(always)]
            pub fn $accessor(self) -> Option<Gc<$object>> {
                // SAFETY: the tag says what the payload points to.
                (self.tag == Tag::$tag).then(|| unsafe { Gc::from_address(self.bits as usize) })
            })*

            #[cfg_attr(debug_build, inline)]
            #[cfg_attr(not(debug_build), inline(always))]
            pub fn kind(self) -> Kind {
                match self.tag {
                    Tag::Nil => Kind::Nil,
                    Tag::False => Kind::Boolean(false),
                    Tag::True => Kind::Boolean(true),
                    Tag::Integer => Kind::Integer(self.bits as i64),
                    Tag::Float => Kind::Float(f64::from_bits(self.bits)),
                    Tag::LightUserdata => Kind::LightUserdata(self.bits as usize),
                    // SAFETY: the payload came from a `&'static Builtin`.
                    Tag::Builtin => Kind::Builtin(unsafe { &*(self.bits as usize as *const Builtin) }),
                    // SAFETY: the tag says what the payload points to.
                    $(Tag::$tag => Kind::$tag(unsafe { Gc::from_address(self.bits as usize) }),)*
                }
            }
        }
    };
}

objects! {
    Native NativeClosure as_native;
    Closure Closure as_closure;
    String LuaStr as_string;
    Table Table as_table;
    Userdata Userdata as_userdata;
    Thread Thread as_thread;
    Cell LuaCell as_cell;
    Proto Proto as_proto;
}

impl Value {
    pub const NIL: Self = Self { tag: Tag::Nil, bits: 0 };
    pub const FALSE: Self = Self { tag: Tag::False, bits: 0 };
    pub const TRUE: Self = Self { tag: Tag::True, bits: 0 };

    /// # Safety
    /// `bits` is a valid payload for `tag`.
    #[inline(always)]
    pub const unsafe fn from_parts(tag: Tag, bits: u64) -> Self {
        Self { tag, bits }
    }

    pub fn light_userdata(address: usize) -> Self {
        Self { tag: Tag::LightUserdata, bits: address as u64 }
    }

    #[inline(always)]
    pub fn tag(self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.bits
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self.tag == Tag::Nil
    }

    #[inline(always)]
    pub fn is_truthy(self) -> bool {
        self.tag as u8 > Tag::False as u8
    }

    #[inline(always)]
    pub fn is_function(self) -> bool {
        matches!(self.tag, Tag::Builtin | Tag::Native | Tag::Closure)
    }

    #[inline(always)]
    pub fn is_collectable(self) -> bool {
        self.tag as u8 >= Tag::FIRST_COLLECTABLE as u8
    }

    /// The header of the object, if this is one.
    #[inline(always)]
    pub fn header(self) -> Option<Gc<Header>> {
        // SAFETY: every object starts with a header.
        self.is_collectable().then(|| unsafe { Gc::from_address(self.bits as usize) })
    }

    #[inline(always)]
    pub fn as_integer(self) -> Option<i64> {
        (self.tag == Tag::Integer).then_some(self.bits as i64)
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        (self.tag == Tag::Float).then_some(f64::from_bits(self.bits))
    }

    #[inline(always)]
    pub fn as_builtin(self) -> Option<&'static Builtin> {
        // SAFETY: the payload came from a `&'static Builtin`.
        (self.tag == Tag::Builtin).then(|| unsafe { &*(self.bits as usize as *const Builtin) })
    }

    /// The number, without looking into strings.
    #[inline(always)]
    pub fn as_number(self) -> Option<Number> {
        self.as_integer().map(Number::Integer).or_else(|| self.as_float().map(Number::Float))
    }

    /// The number that this is, or that this string spells.
    #[inline]
    pub fn to_number(self) -> Option<Number> {
        self.as_number().or_else(|| number::parse(self.as_string()?.bytes()))
    }

    /// The integer that equals [`Value::to_number`].
    #[inline]
    pub fn to_integer(self) -> Option<i64> {
        self.to_number()?.to_integer()
    }

    /// The address that `%p` shows.
    pub fn to_pointer(self) -> Option<usize> {
        let block = self.as_userdata().and_then(|userdata| userdata.block()).map(|block| block.addr().get());
        block.or((self.tag >= Tag::LightUserdata).then_some(self.bits as usize))
    }

    /// What `type` answers.
    pub fn type_name(self) -> &'static str {
        self.tag.name()
    }

    /// Whether the two are the same down to the bit, which tells `0.0` from `-0.0` and `1` from `1.0`.
    #[inline(always)]
    pub fn is_identical(self, other: Self) -> bool {
        self.tag == other.tag && (self.bits == other.bits || self.tag <= Tag::True)
    }

    /// `==` without metamethods.
    #[inline]
    pub fn raw_equals(self, other: Self) -> bool {
        if let (Some(left), Some(right)) = (self.as_number(), other.as_number()) {
            number::equal(left, right)
        } else if let (Some(left), Some(right)) = (self.as_string(), other.as_string()) {
            left.equals(right)
        } else {
            self.is_identical(other)
        }
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(boolean: bool) -> Self {
        if boolean { Self::TRUE } else { Self::FALSE }
    }
}

impl From<i64> for Value {
    #[inline(always)]
    fn from(integer: i64) -> Self {
        Self { tag: Tag::Integer, bits: integer as u64 }
    }
}

impl From<f64> for Value {
    #[inline(always)]
    fn from(float: f64) -> Self {
        Self { tag: Tag::Float, bits: float.to_bits() }
    }
}

impl From<Number> for Value {
    #[inline(always)]
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(integer) => integer.into(),
            Number::Float(float) => float.into(),
        }
    }
}

impl From<&'static Builtin> for Value {
    #[inline(always)]
    fn from(builtin: &'static Builtin) -> Self {
        Self { tag: Tag::Builtin, bits: std::ptr::from_ref(builtin) as usize as u64 }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline(always)]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NIL, Into::into)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            Kind::Nil => formatter.write_str("nil"),
            Kind::Boolean(boolean) => boolean.fmt(formatter),
            Kind::Integer(integer) => integer.fmt(formatter),
            Kind::Float(float) => float.fmt(formatter),
            Kind::Builtin(builtin) => formatter.write_str(builtin.name),
            Kind::String(string) => write!(formatter, "\"{}\"", string.bytes().escape_ascii()),
            _ => formatter.write_str(self.type_name()),
        }
    }
}
