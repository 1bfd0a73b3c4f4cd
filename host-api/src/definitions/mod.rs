//! Definitions of a host's API for lua-language-server: see [`Lua::write_definitions`].
//!
//! Nothing is worked out until they are asked for. Each conversion trait has a constant that says what it converts (`types`), a
//! host function points to the constants of its signature, and a userdata type keeps a list of its members (`members`). `survey`
//! follows those from the globals and the modules, and `syntax` is the only module that puts a host's text in a file.

mod classes;
mod members;
#[cfg(feature = "schemars")]
mod schema;
mod survey;
mod syntax;
mod types;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use members::{Members, Role};
#[cfg(feature = "schemars")]
pub use schema::Typed;
pub use types::{Type, Types};

use self::members::Documentation;
use crate::{Error, Lua, Result, UserData};

/// What [`Lua::write_definitions`] writes, with what it cannot find by itself.
///
/// ```
/// let lua = perilune::Lua::new();
/// lua.globals().set("area", lua.create_function(|_, (width, height): (f64, f64)| Ok(width * height))?)?;
/// let files = lua.definitions().document("area", "That of a rectangle.", &["width", "height"]).files()?;
/// assert!(files["globals.lua"].contains("---@return number\nfunction area(width, height) end"));
/// # perilune::Result::Ok(())
/// ```
#[must_use = "definitions do nothing until they are written"]
pub struct Definitions<'a> {
    lua: &'a Lua,
    types: Vec<&'static Type>,
    /// By path.
    documentation: BTreeMap<String, Documentation>,
}

impl Lua {
    /// Writes `---@meta` files into `folder`, with which an editor completes and checks scripts for this runtime. They have its
    /// globals, modules and userdata types as they are now, so call it once the API is set up and before scripts run.
    ///
    /// Types come from the Rust signatures, and one that has no name in Lua is `any`. The loaders of
    /// [preloaded](Lua::preload_module) modules are called, to see what they give. Files that an earlier call wrote are
    /// replaced or removed, and no other file is.
    pub fn write_definitions(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.definitions().write(folder)
    }

    /// [`Lua::write_definitions`] with more types, or with documentation for what no macro has seen.
    pub fn definitions(&self) -> Definitions<'_> {
        Definitions { lua: self, types: Vec::new(), documentation: BTreeMap::new() }
    }
}

impl Definitions<'_> {
    /// Adds a userdata type that no function returns, and of which the runtime has yet to see a value.
    pub fn with_userdata<T: UserData + 'static>(mut self) -> Self {
        self.types.push(const { &Type::own_userdata::<T>() });
        self
    }

    /// Adds a serde type that is in no signature, such as that of a script's result.
    #[cfg(feature = "schemars")]
    pub fn with_serde<T: schemars::JsonSchema>(mut self) -> Self {
        self.types.push(const { &Type::Schema(schemars::SchemaGenerator::subschema_for::<T>) });
        self
    }

    /// Documents a global or a member of a table or module, by a path such as `radio.send`, and names its parameters.
    pub fn document(
        mut self,
        path: impl Into<String>,
        text: &'static str,
        parameters: &'static [&'static str],
    ) -> Self {
        self.documentation.insert(path.into(), Documentation { text, parameters });
        self
    }

    /// The text of each file, by its path in the folder. It fails if a path that was documented leads nowhere.
    pub fn files(&self) -> Result<BTreeMap<String, String>> {
        survey::files(&*self.lua.0.enter()?, self)
    }

    /// Writes the files, as [`Lua::write_definitions`] does.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (folder, files) = (folder.as_ref(), self.files()?);
        let explain = |error: io::Error| Error::runtime(format!("cannot write to {}: {error}", folder.display()));
        replace_files(folder, &files).map_err(explain)
    }
}

fn replace_files(folder: &Path, files: &BTreeMap<String, String>) -> io::Result<()> {
    let paths: Vec<PathBuf> = files.keys().map(|name| folder.join(name)).collect();
    if let Some((name, _)) = files.keys().zip(&paths).find(|(_, path)| path.exists() && !is_generated(path)) {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("{name} is there, and was not generated")));
    }
    for (path, text) in paths.iter().zip(files.values()) {
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    remove_outdated(folder, &paths)
}

fn is_generated(path: &Path) -> bool {
    let is_script = path.extension().is_some_and(|extension| extension == "lua") && path.is_file();
    is_script && fs::read_to_string(path).is_ok_and(|text| syntax::is_generated(&text))
}

/// Removes the generated files but the `current` ones. A subfolder that has its own globals is another runtime's.
fn remove_outdated(folder: &Path, current: &[PathBuf]) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() && !is_generated(&path.join(survey::GLOBALS_FILE)) {
            remove_outdated(&path, current)?;
        } else if !current.contains(&path) && is_generated(&path) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
