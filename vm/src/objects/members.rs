//! The members of a host's type, in a form that lets an access go straight to one.
//!
//! A **directory** is a native function that serves as `__index` or `__newindex`. Its upvalues are a table of members by name,
//! and a fallback for all other keys. A member that is an **accessor** is called in the directory's place, with its arguments.
//! Any other member, such as a method, is the result. So whoever knows the key need not call the directory at all.

use super::Objects;
use crate::heap::Gc;
use crate::object::{NativeClosure, Role, Table, Tag, Value};

/// What a call of a directory comes to.
#[derive(Clone, Copy)]
pub enum Member {
    Result(Value),
    /// A call of this native function, in the same frame.
    Call(Gc<NativeClosure>),
    /// What this other metamethod gives, in a frame of its own.
    Fallback(Value),
}

/// See the module.
#[derive(Clone, Copy)]
pub struct Directory {
    pub members: Gc<Table>,
    fallback: Value,
}

impl Directory {
    #[inline(always)]
    pub fn of(metamethod: Value) -> Option<Self> {
        let native = metamethod.as_native().filter(|native| native.has_role(Role::Directory))?;
        let [members, fallback] = native.values() else { return None };
        Some(Self { members: members.get().as_table()?, fallback: fallback.get() })
    }

    /// The outcome for a key under which the table of members has `member`.
    #[inline(always)]
    pub fn resolve(self, member: Value) -> Member {
        match (member.as_native(), self.fallback.as_native()) {
            (Some(native), _) if native.has_role(Role::Accessor) => Member::Call(native),
            _ if member.tag() != Tag::Nil || self.fallback.is_nil() => Member::Result(member),
            (_, Some(native)) => Member::Call(native),
            (_, None) => Member::Fallback(self.fallback),
        }
    }
}

impl Objects {
    /// What a metamethod would do for a key, if it is a directory.
    #[inline(always)]
    pub(crate) fn member(&mut self, metamethod: Value, key: Value) -> Option<Member> {
        Directory::of(metamethod).map(|directory| directory.resolve(self.get(directory.members, key)))
    }
}

impl NativeClosure {
    /// Makes this an accessor, before it becomes the member of any directory.
    pub fn make_accessor(&self) {
        self.header.aux.set(Role::Accessor as u8);
    }
}
