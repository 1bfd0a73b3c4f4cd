//! Naming types, and defining those of userdata.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::members::{Documentation, Member, Role};
use super::syntax::{self, Class, Definition, Entry, Function, Slot};
use super::types::{Signature, Type, Types};
use crate::Result;
use crate::state::Session;
use crate::userdata::HostType;

/// The language server's own types, and the classes of the standard library.
const RESERVED: &str = "any boolean false fun function integer lightuserdata nil number self string table thread true unknown \
    userdata async file osdate debuginfo coroutinelib debuglib iolib mathlib oslib packagelib stringlib tablelib utf8lib";

/// The metamethods that the language server has `@operator` for, without their underscores.
const BINARY_OPERATORS: [&str; 13] =
    ["add", "sub", "mul", "div", "mod", "pow", "idiv", "band", "bor", "bxor", "shl", "shr", "concat"];
const UNARY_OPERATORS: [&str; 3] = ["unm", "bnot", "len"];

/// The userdata types that a runtime knows, in an order that is the same in every run.
pub(super) fn host_types(session: &Session) -> Vec<(TypeId, Rc<HostType>)> {
    let known = session.shared().types.borrow();
    let mut types: Vec<(_, Rc<HostType>)> =
        known.iter().filter_map(|(&id, known)| Some((id, known.clone().downcast().ok()?))).collect();
    types.sort_by_key(|(_, host_type)| host_type.members.rust_name);
    types
}

/// The names of all types, and the definitions that have been made.
pub(super) struct Classes<'a> {
    session: &'a Session,
    taken: BTreeSet<String>,
    userdata: BTreeMap<TypeId, String>,
    #[cfg(feature = "schemars")]
    pub schemas: super::schema::Schemas,
    /// The text of each, by its name.
    pub defined: BTreeMap<String, String>,
}

impl<'a> Classes<'a> {
    /// Names and defines the userdata types that the runtime knows now.
    pub fn new(session: &'a Session) -> Result<Self> {
        let mut classes = Self {
            session,
            taken: RESERVED.split(' ').map(str::to_owned).collect(),
            userdata: BTreeMap::new(),
            #[cfg(feature = "schemars")]
            schemas: Default::default(),
            defined: BTreeMap::new(),
        };
        let types = host_types(session);
        for (id, host_type) in &types {
            let name = classes.claim(&host_type.metatable.raw_get::<String>("__name").unwrap_or_default());
            classes.userdata.insert(*id, name);
        }
        types.iter().try_for_each(|(id, host_type)| classes.define_userdata(*id, host_type))?;
        Ok(classes)
    }

    /// A name like `wanted` that no other type has.
    pub fn claim(&mut self, wanted: &str) -> String {
        let wanted = syntax::type_name(wanted);
        let mut names = (1..).map(|number| if number == 1 { wanted.clone() } else { format!("{wanted}_{number}") });
        names.find(|name| self.taken.insert(name.clone())).expect("the numbers do not end")
    }

    pub fn define(&mut self, class: Class) {
        self.defined.insert(class.name.clone(), class.text());
    }

    pub fn name_of_userdata(&self, id: TypeId) -> String {
        self.userdata.get(&id).map_or("any", String::as_str).to_owned()
    }

    /// It makes the runtime know a userdata type, which is `any` until the next [`Classes::new`].
    pub fn name_of(&mut self, kind: &Type) -> Result<String> {
        Ok(match *kind {
            Type::Named(name) => name.to_owned(),
            Type::Optional(inner) => syntax::optional(&self.name_of(inner)?),
            Type::List(item) => format!("{}[]", syntax::grouped(&self.name_of(item)?)),
            Type::Map(key, value) => format!("table<{}, {}>", self.name_of(key)?, self.name_of(value)?),
            Type::Either(left, right) => syntax::union(&[self.name_of(left)?, self.name_of(right)?]),
            Type::Userdata(id, register) => {
                register.map_or(Ok(()), |register| register(self.session))?;
                self.name_of_userdata(id())
            }
            #[cfg(feature = "schemars")]
            Type::Schema(generate) => self.name_of_serde_type(generate),
        })
    }

    /// A receiver among the parameters has no name of its own, so `names` are those of the last ones.
    fn slots(&mut self, types: &'static Types, names: &[&str]) -> Result<Vec<Slot>> {
        let has_receiver = !names.is_empty() && types.iter().count() == names.len() + 1;
        let (mut slots, mut names) =
            (Vec::new(), has_receiver.then_some("self").into_iter().chain(names.iter().copied()));
        for (kind, is_repeated) in types.iter() {
            slots.push(Slot {
                name: syntax::parameter_name(names.next(), &slots),
                kind: self.name_of(kind)?,
                is_repeated,
            });
        }
        Ok(slots)
    }

    pub fn function(&mut self, signature: &Signature, documentation: Documentation) -> Result<Function> {
        let (parameters, results) =
            (self.slots(signature.parameters, documentation.parameters)?, self.slots(signature.results, &[])?);
        Ok(Function { parameters, results, is_method: false })
    }

    fn define_userdata(&mut self, id: TypeId, host_type: &HostType) -> Result<()> {
        let (members, name) = (&host_type.members, self.name_of_userdata(id));
        let mut class = Class { name, parent: Some("userdata"), comment: members.text.to_owned(), ..Class::default() };
        for member @ Member { name, role, signature } in &members.all {
            let documentation = members.documentation_of(name);
            let mut function = self.function(signature, documentation)?;
            let takes_self = function.parameters.first().is_some_and(|first| first.kind == class.name);
            // A method that takes its value, or waits, is registered as a function.
            let is_method = takes_self && function.parameters.len() > documentation.parameters.len();
            if *role == Role::MetaFunction && !function.parameters.is_empty() || *role == Role::Function && is_method {
                function.parameters.remove(0);
            }
            let definition = match role {
                Role::Getter => Definition::Value(first_of(&function.results)),
                Role::Setter => Definition::Value(first_of(&function.parameters)),
                Role::Method => Definition::Function(Function { is_method: true, ..function }),
                Role::Function => Definition::Function(Function { is_method, ..function }),
                Role::MetaMethod | Role::MetaFunction => {
                    class.annotations.extend(annotation(member, &function));
                    continue;
                }
            };
            match (class.entries.iter_mut().find(|entry| entry.key == name.as_bytes()), definition) {
                (Some(Entry { definition: Definition::Value(known), .. }), Definition::Value(more)) => {
                    *known = syntax::union(&[known.clone(), more]);
                }
                (Some(_), _) => {}
                (None, definition) => {
                    class.entries.push(Entry {
                        key: name.clone().into(),
                        comment: documentation.text.into(),
                        definition,
                    });
                }
            }
        }
        if host_type.extension.get().is_some() {
            class.entries.push(extend(&class.name));
        }
        // The order of a type's `impl` blocks is up to the linker.
        class.entries.sort_by(|left, right| left.key.cmp(&right.key));
        class.annotations.sort();
        self.define(class);
        Ok(())
    }
}

fn first_of(slots: &[Slot]) -> String {
    slots.first().map_or("any", |slot| &slot.kind).to_owned()
}

/// What the language server is told of a metamethod, whose first operand has been left out.
fn annotation(member: &Member, function: &Function) -> Option<String> {
    let (operand, result) = (first_of(&function.parameters), first_of(&function.results));
    match member.name.strip_prefix("__")? {
        "call" => Some(format!("overload {}", function.as_type())),
        "index" => Some(format!("field [{operand}] {result}")),
        name if BINARY_OPERATORS.contains(&name) => Some(format!("operator {name}({operand}): {result}")),
        name if UNARY_OPERATORS.contains(&name) => Some(format!("operator {name}: {result}")),
        _ => None,
    }
}

/// The method by which scripts derive a class.
fn extend(class: &str) -> Entry {
    let results = vec![Slot { name: String::new(), kind: "table".to_owned(), is_repeated: false }];
    Entry {
        key: b"extend".into(),
        comment: format!(
            "A class that derives from this one. Put `---@class Name: {class}` above it, to have its members checked."
        ),
        definition: Definition::Function(Function { results, is_method: true, ..Function::default() }),
    }
}
