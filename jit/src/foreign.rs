//! Functions of Rust's that compiled code calls, with what a calling convention needs to know of their types.

/// The size in bytes of each parameter, and of the result. Anything larger than a word is a pair of words.
#[derive(Clone, Copy)]
pub struct Signature {
    pub parameters: &'static [usize],
    pub result: usize,
}

#[derive(Clone, Copy)]
pub struct Foreign {
    pub address: *const (),
    pub signature: Signature,
}

/// Defines an `extern "C"` function, and gives it as a [`Foreign`].
macro_rules! foreign {
    (fn($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {{
        #[allow(improper_ctypes_definitions, reason = "compiled code only passes pointers on")]
        extern "C" fn function($($parameter: $type),*) $(-> $result)? $body
        const SIGNATURE: $crate::foreign::Signature =
            $crate::foreign::Signature { parameters: &[$(size_of::<$type>()),*], result: size_of::<($($result,)?)>() };
        $crate::foreign::Foreign { address: function as *const (), signature: SIGNATURE }
    }};
}
pub(crate) use foreign;
