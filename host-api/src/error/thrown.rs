//! A value that a script threw, in a form that any thread may hold.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::Traceback;
use crate::state::{Pin, Raw, Session};

/// What a script threw, and from where.
#[derive(Clone)]
pub struct Thrown(Arc<Parts>);

struct Parts {
    /// `None` for a string, which is its text.
    value: Option<Pin>,
    type_name: &'static str,
    text: Option<Box<[u8]>>,
    traceback: Traceback,
}

impl Thrown {
    pub(crate) fn new(session: &Session, value: Raw, text: Option<Box<[u8]>>, traceback: Traceback) -> Self {
        let pin = value.as_string().is_none().then(|| Pin::new(session, value));
        Self(Arc::new(Parts { value: pin, type_name: value.type_name(), text, traceback }))
    }

    /// The value, which is not rooted, unless it belongs to another runtime.
    pub(crate) fn raw_in(&self, session: &Session) -> Option<Raw> {
        match &self.0.value {
            Some(pin) => pin.get(session),
            None => self.0.text.as_ref().map(|text| session.with(|context| context.objects.string(text)).into()),
        }
    }

    /// What `type` answers for the value.
    pub fn type_name(&self) -> &'static str {
        self.0.type_name
    }

    /// The bytes of a string or a number, or what the value's `__tostring` gave.
    pub fn text(&self) -> Option<&[u8]> {
        self.0.text.as_deref()
    }

    /// [`Thrown::text`] as a string, or else a phrase that names the value's type.
    pub fn message(&self) -> Cow<'_, str> {
        let unprintable = || format!("(error object is a {} value)", self.type_name()).into();
        self.text().map_or_else(unprintable, String::from_utf8_lossy)
    }

    /// The calls that were in progress.
    pub fn traceback(&self) -> &Traceback {
        &self.0.traceback
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message())?;
        if self.traceback().is_empty() { Ok(()) } else { write!(formatter, "\n{}", self.traceback()) }
    }
}

impl fmt::Debug for Thrown {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Thrown").field("message", &self.message()).field("traceback", self.traceback()).finish()
    }
}
