//! Warnings as `lua` treats them: off at first, switched by `@on` and `@off`, and written to standard error.

use std::sync::{Mutex, PoisonError};

use perilune::Lua;

use crate::report;

#[derive(Default)]
struct Warnings {
    are_on: bool,
    /// The pieces so far of a warning that continues.
    unfinished: Option<String>,
}

impl Warnings {
    fn receive(&mut self, piece: &str, continues: bool) {
        match (self.unfinished.take(), piece) {
            (earlier, _) if continues => self.unfinished = Some(earlier.unwrap_or_default() + piece),
            (None, "@on") => self.are_on = true,
            (None, "@off") => self.are_on = false,
            (None, control) if control.starts_with('@') => {}
            (earlier, _) if self.are_on => {
                report::note(format!("Lua warning: {}{piece}\n", earlier.unwrap_or_default()).as_bytes());
            }
            _ => {}
        }
    }
}

/// Takes the runtime's warnings from now on.
pub fn install(lua: &Lua) {
    let warnings = Mutex::new(Warnings::default());
    lua.set_warning_function(move |_, piece, continues| {
        warnings.lock().unwrap_or_else(PoisonError::into_inner).receive(piece, continues);
        Ok(())
    });
}
