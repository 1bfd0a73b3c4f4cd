//! Warnings as `lua` treats them: off at first, and switched by `@on` and `@off`.

use parking_lot::Mutex;

use crate::{Lua, MaybeSend};

#[derive(Default)]
struct Warnings {
    are_on: bool,
    /// The pieces so far of a warning that continues.
    unfinished: Option<String>,
}

impl Warnings {
    /// Gives the line to show, if this piece ends one.
    fn receive(&mut self, piece: &str, continues: bool) -> Option<String> {
        match (self.unfinished.take(), piece) {
            (earlier, _) if continues => self.unfinished = Some(earlier.unwrap_or_default() + piece),
            (None, "@on") => self.are_on = true,
            (None, "@off") => self.are_on = false,
            (None, control) if control.starts_with('@') => {}
            (earlier, _) if self.are_on => {
                return Some(format!("Lua warning: {}{piece}\n", earlier.unwrap_or_default()));
            }
            _ => {}
        }
        None
    }
}

impl Lua {
    /// Treats warnings as the `lua` command does: between `warn("@on")` and `warn("@off")`, `write` gets each as a line that
    /// starts with `Lua warning:`.
    pub fn set_warning_writer(&self, write: impl Fn(&str) + MaybeSend + 'static) {
        let warnings = Mutex::new(Warnings::default());
        self.set_warning_function(move |_, piece, continues| {
            let line = warnings.lock().receive(piece, continues);
            line.inspect(|line| write(line));
            Ok(())
        });
    }
}
