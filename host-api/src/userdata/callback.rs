//! The code of a member, which runs as a function of its own or in the frame of `__index` or `__newindex`.

use crate::Function;
use crate::boundary::Outcome;
use crate::state::{Handle, Session};

pub(super) type Callback = Box<dyn Body>;

/// The body of a member.
pub(super) trait Body {
    fn run(&self, session: &Session) -> Outcome;

    /// A function that runs it, with no call through this trait.
    fn into_function(self: Box<Self>, session: &Session) -> Function;
}

impl<F: Fn(&Session) -> Outcome + 'static> Body for F {
    fn run(&self, session: &Session) -> Outcome {
        self(session)
    }

    fn into_function(self: Box<Self>, session: &Session) -> Function {
        Function(Handle::new(session, session.new_callback(&[], *self)))
    }
}

pub(super) fn callback(body: impl Fn(&Session) -> Outcome + 'static) -> Callback {
    Box::new(body)
}
