//! Finding a host's API in a runtime: its globals and its modules, and the tables that those lead to.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::rc::Rc;

use super::Definitions;
use super::classes::{Classes, host_types};
use super::members::Documentation;
use super::syntax::{self, Class, Definition, Entry, Slot};
use crate::state::Session;
use crate::userdata::HostType;
use crate::{AnyUserData, Error, Function, Result, Table, Value};

/// The language server has these, so only what the host has added to them is defined.
const LIBRARIES: [&str; 9] = ["coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];
const STANDARD_GLOBALS: [&str; 3] = ["_G", "_VERSION", "arg"];
pub(super) const GLOBALS_FILE: &str = "globals.lua";
const HOT_MODULE: &str = "perilune.hot";
/// A table that lies deeper is only a `table`.
const MAX_DEPTH: usize = 16;

pub(super) fn files(session: &Session, definitions: &Definitions) -> Result<BTreeMap<String, String>> {
    let modules = modules(session)?;
    // A signature may bring in a type, whose members bring in more. Names are given out once all are known.
    loop {
        let known = host_types(session).len();
        let (classes, undocumented) = (Classes::new(session)?, definitions.documentation.keys().collect());
        let mut survey = Survey { session, definitions, classes, tables: BTreeMap::new(), undocumented };
        let files = survey.files(&modules)?;
        if host_types(session).len() == known {
            let unused = survey.undocumented.first();
            return unused.map_or(Ok(files), |path| Err(Error::runtime(format!("there is no '{path}' to document"))));
        }
    }
}

/// The type of a userdata, of a proxy, or of an object of a script's class.
pub(super) fn type_of(session: &Session, userdata: &AnyUserData) -> Option<(TypeId, Rc<HostType>)> {
    let metatable = session.lua().raw_metatable(&Value::UserData(userdata.clone()))?;
    let is_of =
        |it: &HostType| it.metatable == metatable || it.extension.get().is_some_and(|class| class.1 == metatable);
    host_types(session).into_iter().find(|(_, host_type)| is_of(host_type))
}

/// A table's entries under strings, in the order of those.
fn named_entries(table: &Table) -> Result<BTreeMap<Vec<u8>, Value>> {
    let named = |(key, value): (Value, Value)| Some((key.as_string()?.as_bytes().to_vec(), value));
    table.pairs().filter_map(|pair| pair.map(named).transpose()).collect()
}

fn is_hosts(value: &Value) -> bool {
    value.as_function().is_some_and(|function| function.signature().is_some())
}

fn is_script(value: &Value) -> bool {
    value.as_function().is_some_and(|function| function.0.raw().as_closure().is_some())
}

/// The modules that have no file of their own for the language server to read.
fn modules(session: &Session) -> Result<BTreeMap<String, Value>> {
    let listed = |name| {
        session.lua().named_registry_value::<Option<Table>>(name)?.as_ref().map_or(Ok(BTreeMap::new()), named_entries)
    };
    let mut modules = listed("_LOADED")?;
    for (name, loader) in listed("_PRELOAD")? {
        if let Some(loader) = loader.as_function().filter(|_| is_hosts(&loader) && !modules.contains_key(&name)) {
            let module = loader.call(bstr::BStr::new(&name))?;
            modules.insert(name, module);
        }
    }
    let is_wanted = |name: &String, module: &Value| {
        let members = module.as_table().and_then(|table| named_entries(table).ok()).unwrap_or_default();
        let has_source = is_script(module)
            || module.is_boolean()
            || members.values().any(is_script) && !members.values().any(is_hosts);
        !has_source && !LIBRARIES.contains(&&**name) && name != "_G" && name != HOT_MODULE
    };
    let named = modules.into_iter().filter_map(|(name, module)| Some((String::from_utf8(name).ok()?, module)));
    Ok(named.filter(|(name, module)| is_wanted(name, module)).collect())
}

/// The name of a module's file, and its header. `None` if the language server has no way to find it.
fn start_file(module: &str) -> Option<(String, String)> {
    let is_made_of =
        |text: &str, others: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it));
    if is_made_of(module, "_.-") && module.starts_with(|it: char| it.is_ascii_alphabetic()) {
        // Each module has another file, even where the system ignores case.
        let spell = |it: char| if it.is_ascii_uppercase() { format!("+{it}") } else { it.to_string() };
        return Some((format!("module.{}.lua", module.chars().map(spell).collect::<String>()), syntax::header(module)));
    }
    // A header cannot have such a name as `@host/clock`, so the file lies where `require` looks.
    let parts: Vec<_> = module.split(['.', '/']).collect();
    let is_path = parts.iter().all(|part| !part.is_empty() && is_made_of(part, "_-@"));
    is_path.then(|| (parts.join("/") + ".lua", syntax::header("")))
}

struct Survey<'a> {
    session: &'a Session,
    definitions: &'a Definitions<'a>,
    classes: Classes<'a>,
    /// The class of each table that has been met.
    tables: BTreeMap<*const c_void, String>,
    /// The documented paths that have not.
    undocumented: BTreeSet<&'a String>,
}

impl Survey<'_> {
    fn files(&mut self, modules: &BTreeMap<String, Value>) -> Result<BTreeMap<String, String>> {
        let globals = self.session.lua().globals();
        self.tables.insert(globals.to_pointer(), "table".to_owned());
        let mut files = BTreeMap::from([(GLOBALS_FILE.to_owned(), syntax::header("_") + &self.globals(&globals)?)]);
        for (name, module) in modules {
            let Some((file, header)) = start_file(name) else { continue };
            let Entry { comment, definition, .. } = self.entry(name.clone().into(), name, module, 0)?;
            let statement = Entry { key: syntax::OWNER.into(), comment, definition }.statement(None);
            files
                .insert(file, format!("{header}\nlocal {owner}\n{statement}\nreturn {owner}\n", owner = syntax::OWNER));
        }
        if globals.raw_get::<Value>("package")?.is_table() {
            files.extend(start_file(HOT_MODULE).map(|(file, header)| (file, header + "\n" + include_str!("hot.lua"))));
        }
        self.definitions.types.iter().try_for_each(|kind| self.classes.name_of(kind).map(drop))?;
        let types: String = self.classes.defined.values().map(String::as_str).collect();
        files.insert("types.lua".to_owned(), syntax::header("_") + &types);
        Ok(files)
    }

    fn globals(&mut self, globals: &Table) -> Result<String> {
        let mut text = String::new();
        for (key, value) in named_entries(globals)? {
            let name = String::from_utf8_lossy(&key).into_owned();
            if let Some(library) = value.as_table().filter(|_| LIBRARIES.contains(&&*name)) {
                for (key, added) in named_entries(library)?.into_iter().filter(|(_, it)| is_hosts(it) || is_script(it))
                {
                    let path = format!("{name}.{}", String::from_utf8_lossy(&key));
                    text += &self.entry(key, &path, &added, 1)?.statement(Some(&name));
                }
            } else if !STANDARD_GLOBALS.contains(&&*name) && !is_standard_function(&name, &value) {
                text += &self.entry(key, &name, &value, 0)?.statement(None);
            }
        }
        Ok(text)
    }

    fn entry(&mut self, key: Vec<u8>, path: &String, value: &Value, depth: usize) -> Result<Entry> {
        self.undocumented.remove(path);
        let documentation = self.definitions.documentation.get(path).copied().unwrap_or_default();
        let definition = match value {
            Value::Function(function) => Definition::Function(self.function(function, documentation)?),
            Value::Table(table) => Definition::Value(self.table(table, path, depth)?),
            Value::UserData(userdata) => {
                let id = type_of(self.session, userdata).map(|found| found.0);
                Definition::Value(id.map_or("any".to_owned(), |id| self.classes.name_of_userdata(id)))
            }
            Value::Nil | Value::Error(_) => Definition::Value("any".to_owned()),
            _ => Definition::Value(value.type_name().to_owned()),
        };
        Ok(Entry { key, comment: documentation.text.to_owned(), definition })
    }

    fn function(&mut self, function: &Function, documentation: Documentation) -> Result<syntax::Function> {
        if let Some(signature) = function.signature() {
            return self.classes.function(signature, documentation);
        }
        let rest = Slot { name: String::new(), kind: "any".to_owned(), is_repeated: true };
        let prototype = function.0.raw().as_closure().map(|closure| closure.proto().prototype.clone());
        let mut parameters = Vec::new();
        for local in prototype.iter().flat_map(|it| it.locals.iter().take(it.parameters.into())) {
            let name =
                syntax::parameter_name(local.name.as_deref().and_then(|name| str::from_utf8(name).ok()), &parameters);
            parameters.push(Slot { name, is_repeated: false, ..rest.clone() });
        }
        parameters.extend(prototype.is_none_or(|prototype| prototype.is_vararg).then(|| rest.clone()));
        Ok(syntax::Function { parameters, results: vec![rest], is_method: false })
    }

    fn table(&mut self, table: &Table, path: &str, depth: usize) -> Result<String> {
        let is_class = |host_type: &HostType| host_type.extension.get().is_some_and(|class| class.0 == *table);
        if let Some((id, _)) = host_types(self.session).into_iter().find(|(_, host_type)| is_class(host_type)) {
            return Ok(self.classes.name_of_userdata(id));
        } else if let Some(name) = self.tables.get(&table.to_pointer()) {
            return Ok(name.clone());
        }
        let members = named_entries(table)?;
        if members.is_empty() || depth == MAX_DEPTH {
            return Ok("table".to_owned());
        }
        let mut class = Class { name: self.classes.claim(path), ..Class::default() };
        self.tables.insert(table.to_pointer(), class.name.clone());
        for (key, value) in members {
            let path = format!("{path}.{}", String::from_utf8_lossy(&key));
            class.entries.push(self.entry(key, &path, &value, depth + 1)?);
        }
        if let Some(metatable) = table.metatable() {
            class
                .annotations
                .extend((!metatable.raw_get::<Value>("__index")?.is_nil()).then(|| "field [any] any".into()));
            if let Value::Function(call) = metatable.raw_get("__call")? {
                let mut call = self.function(&call, Documentation::default())?;
                call.parameters.drain(..usize::from(call.parameters.first().is_some_and(|first| !first.is_repeated)));
                class.annotations.push(format!("overload {}", call.as_type()));
            }
        }
        let name = class.name.clone();
        self.classes.define(class);
        Ok(name)
    }
}

/// Whether a global is the standard library's own. Those that have state are known only by their names.
fn is_standard_function(name: &str, value: &Value) -> bool {
    let Some(function) = value.as_function().filter(|_| !is_hosts(value)) else { return false };
    function
        .0
        .raw()
        .as_builtin()
        .map_or(matches!(name, "require" | "load" | "loadfile" | "dofile"), |it| it.name == name)
}
