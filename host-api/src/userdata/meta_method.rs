//! The names of metamethods.

use std::fmt;

use crate::{Error, Result};

macro_rules! meta_methods {
    ($($variant:ident $name:literal $about:literal;)*) => {
        /// A metamethod that a host type may define. A value's `Drop` takes the place of `__gc`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum MetaMethod {
            $(#[doc = $about] $variant,)*
        }

        impl MetaMethod {
            /// Its key in a metatable.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

meta_methods! {
    Add "__add" "`+`.";
    Sub "__sub" "`-`.";
    Mul "__mul" "`*`.";
    Div "__div" "`/`.";
    Mod "__mod" "`%`.";
    Pow "__pow" "`^`.";
    Unm "__unm" "Unary `-`.";
    IDiv "__idiv" "`//`.";
    BAnd "__band" "`&`.";
    BOr "__bor" "`|`.";
    BXor "__bxor" "Binary `~`.";
    BNot "__bnot" "Unary `~`.";
    Shl "__shl" "`<<`.";
    Shr "__shr" "`>>`.";
    Concat "__concat" "`..`.";
    Len "__len" "`#`.";
    Eq "__eq" "`==`.";
    Lt "__lt" "`<`.";
    Le "__le" "`<=`.";
    Index "__index" "Reading a key that is not a member.";
    NewIndex "__newindex" "Writing a key that is not a field.";
    Call "__call" "A call.";
    ToString "__tostring" "`tostring`.";
    ToDebugString "__todebugstring" "What `{:#?}` shows, in place of `tostring`.";
    Pairs "__pairs" "`pairs`.";
    Close "__close" "The end of a `<close>` variable.";
    Type "__name" "The type's name in messages, which is a field and not a function.";
}

impl MetaMethod {
    /// Gives `name` back, unless it is `__gc` or `__metatable`.
    pub fn validate(name: &str) -> Result<&str> {
        if matches!(name, "__gc" | "__metatable") { Err(Error::MetaMethodRestricted(name.into())) } else { Ok(name) }
    }
}

impl AsRef<str> for MetaMethod {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl From<MetaMethod> for String {
    fn from(method: MetaMethod) -> Self {
        method.name().into()
    }
}

impl PartialEq<MetaMethod> for &str {
    fn eq(&self, method: &MetaMethod) -> bool {
        *self == method.name()
    }
}

impl PartialEq<MetaMethod> for String {
    fn eq(&self, method: &MetaMethod) -> bool {
        self == method.name()
    }
}

impl fmt::Display for MetaMethod {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
