//! What Rust's types are in Lua, as constants that the conversion traits have.

use std::any::{Any, TypeId};

use crate::state::Session;
use crate::{FromLuaMulti, Function, IntoLuaMulti, Result, UserData};

/// The type of one value.
#[doc(hidden)]
pub enum Type {
    /// One of the language server's own, such as `integer`.
    Named(&'static str),
    Optional(&'static Type),
    List(&'static Type),
    Map(&'static Type, &'static Type),
    Either(&'static Type, &'static Type),
    /// A Rust type in a userdata, with the way to make the runtime know it, if there is one.
    Userdata(fn() -> TypeId, Option<fn(&Session) -> Result<()>>),
    #[cfg(feature = "schemars")]
    Schema(fn(&mut schemars::SchemaGenerator) -> schemars::Schema),
}

impl Type {
    pub const ANY: &Self = &Self::Named("any");
    pub const BOOLEAN: &Self = &Self::Named("boolean");
    pub const INTEGER: &Self = &Self::Named("integer");
    pub const NUMBER: &Self = &Self::Named("number");
    pub const STRING: &Self = &Self::Named("string");

    pub const fn userdata<T: 'static>() -> Self {
        Self::Userdata(TypeId::of::<T>, None)
    }

    pub(crate) const fn own_userdata<T: UserData + 'static>() -> Self {
        Self::Userdata(TypeId::of::<T>, Some(|session| session.host_type(T::register).map(drop)))
    }
}

/// The types of any number of values.
#[doc(hidden)]
pub enum Types {
    None,
    First(&'static Type, &'static Types),
    Repeated(&'static Type),
}

impl Types {
    pub const ANY: &Self = &Self::Repeated(Type::ANY);

    /// Each type, and whether it is repeated.
    pub(super) fn iter(&'static self) -> impl Iterator<Item = (&'static Type, bool)> {
        let lists =
            std::iter::successors(Some(self), |list| if let Self::First(_, rest) = list { Some(*rest) } else { None });
        lists.filter_map(|list| match *list {
            Self::None => None,
            Self::First(first, _) => Some((first, false)),
            Self::Repeated(each) => Some((each, true)),
        })
    }
}

/// What a host function takes and gives.
pub(crate) struct Signature {
    pub(super) parameters: &'static Types,
    pub(super) results: &'static Types,
}

impl Signature {
    pub(super) fn of<A: FromLuaMulti, R: IntoLuaMulti>() -> &'static Self {
        const { &Self { parameters: A::FROM_TYPES, results: R::INTO_TYPES } }
    }
}

impl Function {
    /// Notes the signature of a host function that has just been made.
    #[inline]
    pub(crate) fn with_signature<A: FromLuaMulti, R: IntoLuaMulti>(self) -> Self {
        let describe: fn() -> &'static dyn Any = || Signature::of::<A, R>();
        self.0.raw().as_native().inspect(|native| native.description.set(Some(describe)));
        self
    }

    pub(super) fn signature(&self) -> Option<&'static Signature> {
        self.0.raw().as_native()?.description.get()?().downcast_ref()
    }
}
