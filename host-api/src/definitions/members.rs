//! What a userdata type keeps of its registration, for its definition.

use super::types::Signature;
use crate::{FromLuaMulti, IntoLuaMulti, UserDataRegistry};

/// What a member is. A method's signature leaves out its receiver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Getter,
    Setter,
    Method,
    Function,
    /// Or a value in the metatable that is not known to be a function.
    MetaMethod,
    MetaFunction,
}

pub(super) struct Member {
    pub name: String,
    pub role: Role,
    pub signature: &'static Signature,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Documentation {
    pub text: &'static str,
    pub parameters: &'static [&'static str],
}

/// See the module.
pub(crate) struct Members {
    /// The whole name in Rust, which tells apart types that have one name in Lua.
    pub(super) rust_name: &'static str,
    pub(super) text: &'static str,
    pub(super) all: Vec<Member>,
    documentation: Vec<(&'static str, Documentation)>,
}

impl Members {
    pub(crate) fn of<T>() -> Self {
        Self { rust_name: std::any::type_name::<T>(), text: "", all: Vec::new(), documentation: Vec::new() }
    }

    /// Gives the name back.
    pub(crate) fn add<A: FromLuaMulti, R: IntoLuaMulti>(&mut self, name: String, role: Role) -> String {
        self.all.push(Member { name: name.clone(), role, signature: Signature::of::<A, R>() });
        name
    }

    pub(super) fn documentation_of(&self, member: &str) -> Documentation {
        let entries = self.documentation.iter().filter(|entry| entry.0 == member).map(|entry| entry.1);
        // A getter and its setter share a name, and one of them may have no comment.
        entries.min_by_key(|documentation| documentation.text.is_empty()).unwrap_or_default()
    }
}

impl<T> UserDataRegistry<T> {
    /// Documents a member in the type's [definition](crate::Lua::write_definitions), and names its parameters. The macros do so
    /// from the source.
    pub fn document(&mut self, member: &'static str, text: &'static str, parameters: &'static [&'static str]) {
        self.members.documentation.push((member, Documentation { text, parameters }));
    }

    /// Documents the type itself.
    pub fn document_type(&mut self, text: &'static str) {
        self.members.text = text;
    }
}

#[cfg(feature = "debugger")]
impl crate::AnyUserData {
    /// The names of the fields that its type lets scripts read.
    pub(crate) fn field_names(&self) -> Vec<String> {
        let Some((_, host_type)) = super::survey::type_of(&self.0.lua().inspect(), self) else { return Vec::new() };
        let getters = host_type.members.all.iter().filter(|member| member.role == Role::Getter);
        getters.map(|member| member.name.clone()).collect()
    }
}
