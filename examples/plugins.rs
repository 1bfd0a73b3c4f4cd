//! A plugin host. Each plugin has globals of its own and edits a document that it is lent. One that fails is reported, and
//! the others still run.

use std::fmt;

use perilune::{Error, Function, Lua, Result, UserData, UserDataFields, UserDataMethods};

const PLUGINS: [(&str, &str); 3] = [
    (
        "number",
        r#"function edit(document)
             for index = 1, document.length do
               document:replace(index, index .. ". " .. document:line(index))
             end
           end"#,
    ),
    ("careless", r#"function edit(document) document:replace(99, "?") end"#),
    (
        "careful",
        r#"function edit(document)
             local found, error = pcall(document.line, document, 3)
             if not found and error.kind == "no such line" then document:append("3. (to be written)") end
           end"#,
    ),
];

#[derive(Debug)]
struct NoSuchLine(usize);

impl fmt::Display for NoSuchLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the document has no line {}", self.0)
    }
}

impl std::error::Error for NoSuchLine {}

struct Document(Vec<String>);

impl Document {
    fn index(&self, number: usize) -> Result<usize> {
        if (1..=self.0.len()).contains(&number) { Ok(number - 1) } else { Err(Error::external(NoSuchLine(number))) }
    }
}

impl UserData for Document {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("length", |_, document| Ok(document.0.len()));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("line", |_, document, number| Ok(document.0[document.index(number)?].clone()));
        methods.add_method_mut("replace", |_, document, (number, text)| {
            let index = document.index(number)?;
            Ok(std::mem::replace(&mut document.0[index], text))
        });
        methods.add_method_mut("append", |_, document, text| {
            document.0.push(text);
            Ok(())
        });
    }
}

/// Runs a plugin's source, and gives its `edit` function.
fn load(lua: &Lua, name: &str, source: &str) -> Result<Function> {
    let globals = lua.create_table()?;
    globals.set_metatable(Some(lua.create_table_from([("__index", lua.globals())])?))?;
    lua.load(source).set_name(format!("={name}")).set_environment(globals.clone()).exec()?;
    globals.get("edit")
}

fn main() -> Result<()> {
    let lua = Lua::new();
    lua.set_error_kind(|_: &NoSuchLine| "no such line");
    let mut document = Document(vec!["Launch".into(), "Orbit".into()]);

    for (name, source) in PLUGINS {
        let edit = load(&lua, name, source)?;
        let Err(error) = lua.scope(|scope| edit.call::<()>(scope.create_userdata_ref_mut(&mut document)?)) else {
            continue;
        };
        match error.downcast_ref() {
            Some(NoSuchLine(number)) => println!("plugin {name} asked for line {number}, which does not exist"),
            None => println!("plugin {name} failed: {error}"),
        }
    }
    println!("{}", document.0.join("\n"));
    Ok(())
}
