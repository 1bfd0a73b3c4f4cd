//! Why compiled code stops.

macro_rules! reasons {
    ($($name:ident $text:literal,)*) => {
        /// See the module.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Reason {
            $($name,)*
        }

        impl Reason {
            pub fn describe(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

reasons! {
    Call "a call",
    Poll "a finalizer, an interrupt or a deep stack needed the interpreter",
    Unprofiled "the code had been compiled before it ever ran",
    VeryHot "the code became hot enough to compile thoroughly",
    Unreached "this code had not run before",
    Type "a value had another type",
    Shape "a table had other fields",
    Bounds "an index was outside the array part",
    Absent "a value was nil",
    Metatable "a table had a metatable",
    Observed "a store went to what other code takes for a constant",
    Callee "another function was called",
    ResultCount "a call gave another number of results",
    VarargCount "`...` had another number of values",
    Number "a number was out of range",
    Argument "a library function had unusual arguments",
    LoopEntry "a loop started with other values",
    Memory "a store or an allocation needed the interpreter",
}
