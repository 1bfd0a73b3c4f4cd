//! What a reload tells its caller.

use std::fmt;

use super::Version;

/// How many entries of each list the text of a report shows.
const MAX_SHOWN: usize = 8;

/// What a reload did to one module. It displays as one line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The module's name.
    pub module: String,
    /// The functions whose closures now have new code.
    pub patched: Vec<Note>,
    /// The definitions and statements that ran.
    pub run: Vec<Note>,
    /// The definitions that were deleted, and the old statements that have been undone or whose functions no longer act.
    pub removed: Vec<Note>,
    /// What keeps its old code or its old value although the source has changed, and why.
    pub left: Vec<Note>,
    /// What could not be matched with certainty, and so was not.
    pub ambiguous: Vec<Note>,
}

/// An entry of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// A function, a place or a statement, such as `M.update`, `config.speed` or `events.on("tick")`.
    pub name: String,
    /// The module that it lies in, if that is not the report's own: constants follow an edit into other modules.
    pub module: Option<String>,
    /// Its line: in the old source if it has gone, and otherwise in the new.
    pub line: u32,
    /// Why it is left or ambiguous.
    pub reason: Option<String>,
}

impl Note {
    pub(super) fn new(name: String, line: u32) -> Self {
        Self { name, module: None, line, reason: None }
    }

    pub(super) fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }
}

impl Report {
    pub(super) fn of(version: &Version) -> Self {
        Self { module: String::from_utf8_lossy(version.name()).into_owned(), ..Self::default() }
    }

    /// Each list, with its name.
    pub fn lists(&self) -> [(&'static str, &[Note]); 5] {
        [
            ("patched", &self.patched),
            ("run", &self.run),
            ("removed", &self.removed),
            ("left", &self.left),
            ("ambiguous", &self.ambiguous),
        ]
    }

    /// Whether the new version differs in nothing but comments and layout.
    pub fn is_empty(&self) -> bool {
        self.lists().iter().all(|(_, notes)| notes.is_empty())
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.module.iter().try_for_each(|module| write!(formatter, " in {module}"))?;
        self.reason.iter().try_for_each(|reason| write!(formatter, " (line {}: {reason})", self.line))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:", self.module)?;
        if self.is_empty() {
            return formatter.write_str(" no change to the code");
        }
        for (index, (title, notes)) in self.lists().into_iter().filter(|(_, notes)| !notes.is_empty()).enumerate() {
            write!(formatter, "{} {title}", if index == 0 { "" } else { ";" })?;
            for (index, note) in notes.iter().take(MAX_SHOWN).enumerate() {
                write!(formatter, "{} {note}", if index == 0 { "" } else { "," })?;
            }
            if notes.len() > MAX_SHOWN {
                write!(formatter, " and {} more", notes.len() - MAX_SHOWN)?;
            }
        }
        Ok(())
    }
}
