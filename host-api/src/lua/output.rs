//! Where a script's warnings go.

use crate::{Lua, MaybeSend, Result};

impl Lua {
    /// Gives `handler` each piece of each warning, and whether more of that warning follows. Without one, warnings are
    /// dropped. An error from the handler is ignored, since warnings also arise where nothing could catch it.
    pub fn set_warning_function<F>(&self, handler: F)
    where
        F: Fn(&Lua, &str, bool) -> Result<()> + MaybeSend + 'static,
    {
        let Ok(session) = self.0.enter_to_call() else { return };
        let handler = session.lodge(handler);
        session.context().warn = Some(Box::new(move |piece, continues| {
            if let Some(handler) = handler.upgrade() {
                let session = handler.session();
                session.contain(|| drop(handler.data()(session.lua(), &String::from_utf8_lossy(piece), continues)));
            }
        }));
    }

    /// Drops warnings from now on.
    pub fn remove_warning_function(&self) {
        self.set_warning_function(|_, _, _| Ok(()));
    }

    /// Emits a piece of a warning, as `warn` does.
    pub fn warning(&self, piece: impl AsRef<str>, continues: bool) {
        let piece = piece.as_ref();
        if let Ok(session) = self.0.enter_to_call() {
            session.context().emit_warning(piece.as_bytes(), continues);
        }
    }
}
