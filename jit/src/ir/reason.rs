//! Why compiled code exits. Each reason stands for a kind of speculation, which is given up where it keeps failing.

macro_rules! reasons {
    ($($name:ident $text:literal $attempts:literal,)*) => {
        /// See the module.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Reason {
            $($name,)*
        }

        impl Reason {
            pub const COUNT: usize = [$($text),*].len();

            pub fn describe(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }

            /// How often the speculation may cost an instruction its code. One that follows feedback gets a second attempt,
            /// since the exits have added to that feedback.
            pub fn attempts(self) -> u8 {
                match self {
                    $(Self::$name => $attempts,)*
                }
            }
        }
    };
}

reasons! {
    Call "a call" 0,
    Poll "a finalizer, a hook, an interrupt or a deep stack needed the interpreter" 0,
    Unprofiled "the code had been compiled before it ever ran" 0,
    VeryHot "the code became hot enough to compile thoroughly" 0,
    Unreached "this code had not run before" 2,
    Type "a value had another type" 2,
    Shape "a table had other fields" 3,
    Bounds "an index was outside the array part" 1,
    Alias "a store went to a list of tables" 1,
    Absent "a value was nil" 1,
    Metatable "a table had a metatable" 1,
    Metamethod "a table had a metamethod" 1,
    Observed "a store went to what other code takes for a constant" 1,
    Callee "another function was called" 2,
    Receiver "a method was called on another object" 1,
    ResultCount "a call gave another number of results" 2,
    VarargCount "`...` had another number of values" 1,
    Number "a number was out of range" 1,
    Integers "a number that was often a float was an integer" 1,
    Length "a string was long" 1,
    Assertion "an assertion failed" 1,
    Argument "a library function had unusual arguments" 2,
    ArgumentKind "a library function had another kind of argument" 1,
    LoopEntry "a loop started with other types" 2,
    LoopValue "a loop started with other values" 1,
    LoopRange "a loop might have run past the end of a list" 1,
    SidePath "a loop kept taking a path that had been rare" 0,
    HostField "a field of a userdata needed its accessor" 1,
    Memory "a store or an allocation needed the interpreter" 2,
}

impl Reason {
    /// How often the speculation may cost a function its code, if a failure at one instruction foretells those at others.
    pub fn attempts_in_function(self) -> Option<u8> {
        match self {
            Self::Integers => Some(1),
            Self::Metatable | Self::LoopEntry => Some(2),
            _ => None,
        }
    }

    /// Whether it is about how an instruction is reached, and not about what that does.
    pub fn is_of_flow(self) -> bool {
        matches!(self, Self::Unreached | Self::SidePath) || self.is_of_entry()
    }

    /// Whether it is about how a function or a loop starts, so that the code is of no use to such a run.
    pub fn is_of_entry(self) -> bool {
        matches!(self, Self::Receiver | Self::LoopEntry | Self::LoopValue | Self::LoopRange)
    }
}
