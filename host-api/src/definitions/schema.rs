//! Serde types in definitions. One opts in by deriving `JsonSchema`, which knows what serde's attributes do to its shape.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use ::serde::Serialize;
use ::serde::de::DeserializeOwned;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value as Json;

use super::Type;
use super::classes::Classes;
use super::syntax::{self, Class, Definition, Entry};
use crate::{FromLua, IntoLua, Lua, LuaSerdeExt, Result, SerializeOptions, Value};

/// A parameter or a result that crosses by serde, and has its type in [definitions](Lua::write_definitions). `None` is nil.
///
/// ```
/// use perilune::{Lua, Typed};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Window {
///     /// In pixels.
///     width: u32,
/// }
///
/// let lua = Lua::new();
/// lua.globals().set("open", lua.create_function(|_, Typed(window): Typed<Window>| Ok(window.width))?)?;
/// assert_eq!(lua.load("open { width = 640 }").eval::<u32>()?, 640);
/// assert!(lua.definitions().files()?["types.lua"].contains("--- In pixels.\n---@field width integer"));
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Typed<T>(pub T);

impl<T: Serialize + JsonSchema> IntoLua for Typed<T> {
    const INTO_TYPE: &'static Type = &Type::Schema(SchemaGenerator::subschema_for::<T>);

    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.to_value_with(&self.0, SerializeOptions::new().serialize_none_to_null(false).serialize_unit_to_null(false))
    }
}

impl<T: DeserializeOwned + JsonSchema> FromLua for Typed<T> {
    const FROM_TYPE: &'static Type = &Type::Schema(SchemaGenerator::subschema_for::<T>);

    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        lua.from_value(value).map(Self)
    }
}

impl<T> Deref for Typed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Typed<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// The schemas that have been met.
#[derive(Default)]
pub(super) struct Schemas {
    generator: SchemaGenerator,
    /// The name in Lua of each that has a name, by the reference to it.
    names: BTreeMap<String, String>,
}

impl Classes<'_> {
    pub(super) fn name_of_serde_type(&mut self, generate: fn(&mut SchemaGenerator) -> Schema) -> String {
        let schema = generate(&mut self.schemas.generator);
        self.name_of_schema(schema.as_value(), "table")
    }

    /// A record that has no name of its own gets one like `place`.
    fn name_of_schema(&mut self, schema: &Json, place: &str) -> String {
        let choices = ["oneOf", "anyOf"].into_iter().find_map(|key| schema[key].as_array());
        let kinds: Vec<String> = if let Some(reference) = schema["$ref"].as_str() {
            // One that has fields besides is a variant with a tag, which its own class would refuse.
            return if schema["properties"].is_object() {
                "table".to_owned()
            } else {
                self.name_of_reference(reference)
            };
        } else if let Some(choices) = choices {
            let name =
                |(choice, number)| self.name_of_schema(&with_fields_of(schema, choice), &format!("{place}.{number}"));
            choices.iter().zip(1..).map(name).collect()
        } else if let Some(constant) = schema.get("const") {
            vec![literal(constant)]
        } else if let Some(constants) = schema["enum"].as_array() {
            constants.iter().map(literal).collect()
        } else {
            let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
            types.iter().map(|kind| self.name_of_plain(kind.as_str(), schema, place)).collect()
        };
        syntax::union(&kinds)
    }

    fn name_of_plain(&mut self, kind: Option<&str>, schema: &Json, place: &str) -> String {
        match kind {
            Some("null") => "nil".to_owned(),
            Some(name @ ("boolean" | "integer" | "number" | "string")) => name.to_owned(),
            Some("array") => match schema["prefixItems"].as_array() {
                Some(items) => {
                    format!(
                        "[{}]",
                        items.iter().map(|it| self.name_of_schema(it, place)).collect::<Vec<_>>().join(", ")
                    )
                }
                None => format!("{}[]", syntax::grouped(&self.name_of_schema(&schema["items"], place))),
            },
            Some("object") if schema["properties"].is_object() => {
                let name = self.claim(place);
                self.define_record(&name, schema);
                name
            }
            Some("object") if schema["additionalProperties"].is_object() => {
                format!("table<string, {}>", self.name_of_schema(&schema["additionalProperties"], place))
            }
            Some("object") => "table".to_owned(),
            _ => "any".to_owned(),
        }
    }

    fn name_of_reference(&mut self, reference: &str) -> String {
        if let Some(name) = self.schemas.names.get(reference) {
            return name.clone();
        }
        let key = reference.rsplit('/').next().unwrap_or(reference);
        let Some(schema) = self.schemas.generator.definitions().get(key).cloned() else { return "any".to_owned() };
        let name = self.claim(key);
        self.schemas.names.insert(reference.to_owned(), name.clone());
        if schema["properties"].is_object() && ["oneOf", "anyOf"].iter().all(|&key| schema[key].is_null()) {
            self.define_record(&name, &schema);
        } else {
            let text = format!(
                "\n{}---@alias {name} {}\n",
                syntax::comment(description(&schema)),
                self.name_of_schema(&schema, &name)
            );
            self.defined.insert(name.clone(), text);
        }
        name
    }

    fn define_record(&mut self, name: &str, schema: &Json) {
        let mut class = Class { name: name.to_owned(), comment: description(schema).to_owned(), ..Class::default() };
        // Whether a map keeps its order depends on the features that other crates ask of serde_json.
        let fields: BTreeMap<_, _> = schema["properties"].as_object().into_iter().flatten().collect();
        for (key, field) in fields {
            let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|name| name == key));
            let kind = self.name_of_schema(field, &format!("{name}.{key}"));
            let definition = Definition::Value(if is_required { kind } else { syntax::optional(&kind) });
            class.entries.push(Entry { key: key.clone().into(), comment: description(field).to_owned(), definition });
        }
        self.define(class);
    }
}

/// A variant, with the fields of the record that its enum is flattened into.
fn with_fields_of(record: &Json, variant: &Json) -> Json {
    let mut merged = variant.clone();
    if variant["properties"].is_object() {
        for (key, field) in record["properties"].as_object().into_iter().flatten() {
            merged["properties"][key] = field.clone();
        }
        let required = [record, variant].into_iter().filter_map(|schema| schema["required"].as_array()).flatten();
        merged["required"] = required.cloned().collect();
    }
    merged
}

fn description(schema: &Json) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn literal(constant: &Json) -> String {
    match constant {
        Json::Null => "nil".to_owned(),
        Json::String(text) if syntax::quoted(text.as_bytes()).contains('\\') => "string".to_owned(),
        Json::String(text) => syntax::quoted(text.as_bytes()),
        Json::Bool(_) => constant.to_string(),
        Json::Number(number) => number.as_i64().map_or("number".to_owned(), |integer| integer.to_string()),
        Json::Array(_) | Json::Object(_) => "table".to_owned(),
    }
}
