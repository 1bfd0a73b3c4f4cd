//! Making tables of builtins.

use crate::Context;
use crate::heap::Gc;
use crate::object::{Builtin, Pending, Table};
use crate::objects::LOADED;

impl Context {
    /// Stores each builtin in `table` under its name.
    pub fn add_builtins(&mut self, table: Gc<Table>, builtins: &'static [Builtin]) -> Result<(), Pending> {
        builtins.iter().try_for_each(|builtin| self.set_named(table, builtin.name, builtin))
    }

    /// The table under `name` in the registry, which is made if there is none.
    pub fn registry_table(&mut self, name: &str) -> Result<Gc<Table>, Pending> {
        if let Some(table) = self.objects.get_named(self.objects.registry(), name).as_table() {
            return Ok(table);
        }
        let table = self.objects.new_dictionary(16);
        self.set_named(self.objects.registry(), name, table)?;
        Ok(table)
    }

    /// The same for a table with weak keys.
    pub fn weak_registry_table(&mut self, name: &str) -> Result<Gc<Table>, Pending> {
        let table = self.registry_table(name)?;
        if table.metatable.get().is_none() {
            let weak_keys = self.objects.string("k");
            self.set_named(table, "__mode", weak_keys)?;
            self.objects.set_metatable(table.into(), Some(table));
        }
        Ok(table)
    }

    /// Replaces the table of globals.
    pub fn set_globals(&mut self, globals: Gc<Table>) -> Result<(), Pending> {
        /// Lua's `LUA_RIDX_GLOBALS`.
        const KEY: i64 = 2;
        let registry = self.objects.registry();
        self.set_integer(registry, KEY, globals.into())?;
        self.objects.replace_environment(globals, registry);
        Ok(())
    }

    /// Makes a library of `builtins`, as a global and as a loaded module.
    pub fn new_library(&mut self, name: &str, builtins: &'static [Builtin]) -> Result<Gc<Table>, Pending> {
        let library = self.objects.new_dictionary(builtins.len());
        self.add_builtins(library, builtins)?;
        let loaded = self.registry_table(LOADED)?;
        self.set_named(loaded, name, library)?;
        self.set_named(self.objects.globals(), name, library)?;
        Ok(library)
    }
}
