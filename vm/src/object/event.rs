//! The keys of a metatable that mean something to the runtime.

macro_rules! events {
    ($($event:ident $name:literal)*) => {
        /// A metamethod or a metafield. The first 14 are in the order of `ArithOp`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Event {
            $($event,)*
        }

        impl Event {
            pub const ALL: &[Self] = &[$(Self::$event),*];

            /// The key, with its underscores.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$event => $name,)*
                }
            }
        }
    };
}

events! {
    Add "__add" Sub "__sub" Mul "__mul" Mod "__mod" Pow "__pow" Div "__div" FloorDiv "__idiv"
    BitAnd "__band" BitOr "__bor" BitXor "__bxor" Shl "__shl" Shr "__shr" Neg "__unm" BitNot "__bnot"
    Index "__index" NewIndex "__newindex" Call "__call" Len "__len" Eq "__eq" Lt "__lt" Le "__le" Concat "__concat"
    Close "__close" Gc "__gc" Mode "__mode" Name "__name" Metatable "__metatable" ToString "__tostring" Pairs "__pairs"
}

impl From<crate::number::ArithOp> for Event {
    fn from(op: crate::number::ArithOp) -> Self {
        Self::ALL[op as usize]
    }
}
