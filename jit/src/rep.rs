//! How a variable, or the result of a helper, is represented.

/// Which kind of register a variable needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rep {
    Nothing,
    Word,
    Float,
}
