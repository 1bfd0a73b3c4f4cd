//! How the functions of the API are written: with C's signature, and a body in safe Rust.
//!
//! A body sees its first argument as an [`Api`](crate::api::Api), and the others as [`Argument`] says. That is where the
//! caller's promise to follow the manual is taken on trust.

use std::ffi::{CStr, c_char, c_int, c_void};

use perilune_vm::object::Pending;

use crate::abi::*;
use crate::arch::VaList;
use crate::gate::{Outcome, escape};
use crate::state::State;

/// Defines functions that always return.
macro_rules! infallible {
    ($($(#[$meta:meta])* fn $name:ident($lua:ident: &mut $api:ident $(, $argument:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$meta])*
        #[doc = $crate::export::safety!()]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(state: *mut $crate::abi::lua_State $(, $argument: $type)*) $(-> $result)? {
            #[inline(always)]
            fn body($lua: &mut $api $(, $argument: <$type as $crate::export::Argument>::Trusted)*) $(-> $result)? $body
            // SAFETY: the caller follows the manual.
            let (state, $($argument,)*) = unsafe { ($crate::state::State::at(state), $($crate::export::Argument::trust($argument),)*) };
            state.with(stringify!($name), #[inline(always)] move |lua| body(lua $(, $argument)*))
        }
    )*};
}

/// Defines functions that may raise a signal.
macro_rules! fallible {
    ($($(#[$meta:meta])* fn $name:ident($lua:ident: &mut $api:ident $(, $argument:ident: $type:ty)* $(,)?) -> Result<$result:ty, Pending> $body:block)*) => {$(
        $crate::export::escaping! {
            $(#[$meta])*
            fn $name(state: *mut $crate::abi::lua_State $(, $argument: $type)*) -> $result {
                #[inline(always)]
                fn body($lua: &mut $api $(, $argument: <$type as $crate::export::Argument>::Trusted)*) -> Result<$result, Pending> $body
                state.outcome(stringify!($name), #[inline(always)] move |lua| body(lua $(, $argument)*))
            }
        }
    )*};
}

/// Defines functions whose bodies give an [`Outcome`] themselves, with [`State::outcome`].
macro_rules! escaping {
    ($($(#[$meta:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block)*) => {$(
        $(#[$meta])*
        #[doc = $crate::export::safety!()]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            $crate::arch::stub!($name::run)
        }

        mod $name {
            #[allow(unused_imports, reason = "most bodies use them")]
            use super::*;

            pub unsafe extern "C" fn run($($argument: $type),*) -> $crate::gate::Outcome {
                // SAFETY: the caller follows the manual.
                let ($($argument,)*) = unsafe { ($($crate::export::Argument::trust($argument),)*) };
                $body
            }
        }
    )*};
}

macro_rules! safety {
    () => {
        "\n\n# Safety\nThe call follows Lua 5.4's manual."
    };
}

pub(crate) use {escaping, fallible, infallible, safety};

impl State {
    /// Runs the body of a function that may raise a signal.
    #[inline(always)]
    pub fn outcome<T: Bits>(
        &self,
        name: &'static str,
        body: impl FnOnce(&mut crate::api::Api) -> Result<T, Pending>,
    ) -> Outcome {
        self.run(name, body, |state, outcome| match outcome {
            Ok(result) => Outcome { bits: result.bits(), landing: 0 },
            Err(pending) => escape(state, pending),
        })
    }
}

/// A result, as the registers hold it.
pub trait Bits {
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($type:ty: $value:pat => $bits:expr;)*) => {$(
        impl Bits for $type {
            #[inline(always)]
            fn bits(self) -> u64 {
                let $value = self;
                $bits
            }
        }
    )*};
}

bits! {
    (): () => 0;
    c_int: integer => integer.cast_unsigned().into();
    lua_Integer: integer => integer.cast_unsigned();
    lua_Number: float => float.to_bits();
    *const c_char: pointer => pointer as u64;
    *mut c_char: pointer => pointer as u64;
    *mut c_void: pointer => pointer as u64;
    *mut lua_State: pointer => pointer as u64;
}

/// A type that C passes.
pub trait Argument {
    /// What a body sees. It must not outlast the call.
    type Trusted;

    /// # Safety
    /// The argument is what the manual asks for in its place.
    unsafe fn trust(self) -> Self::Trusted;
}

macro_rules! arguments {
    ($($($type:ty),+ => $trusted:ty: |$raw:ident| $trust:expr;)*) => {$($(
        impl Argument for $type {
            type Trusted = $trusted;

            #[inline(always)]
            unsafe fn trust(self) -> Self::Trusted {
                let $raw = self;
                #[allow(unused_unsafe, reason = "not every type is a pointer")]
                // SAFETY: as the caller promises.
                unsafe { $trust }
            }
        }
    )+)*};
}

arguments! {
    c_int, usize, lua_Integer, lua_Number, lua_KContext, *mut c_void, *const c_void => Self: |raw| raw;
    lua_CFunction, lua_Reader, lua_Writer, lua_Alloc => Self: |raw| raw;
    Option<lua_KFunction>, Option<lua_Hook>, Option<lua_WarnFunction> => Self: |raw| raw;
    *const luaL_Reg, *const *const c_char => Self: |raw| raw;
    *const c_char => Text: |raw| Text(raw);
    *mut c_int => Out<c_int>: |raw| Out(raw);
    *mut usize => Out<usize>: |raw| Out(raw);
    *mut *mut c_void => Out<*mut c_void>: |raw| Out(raw);
    *mut lua_State => OtherState: |raw| OtherState(raw);
    *mut lua_Debug => &'static mut lua_Debug: |raw| &mut *raw;
    *const lua_Debug => Option<&'static lua_Debug>: |raw| raw.as_ref();
    *mut luaL_Buffer => &'static mut luaL_Buffer: |raw| &mut *raw;
    *mut VaList => &'static mut VaList: |raw| &mut *raw;
}

/// A state that C has passed. Those that nothing here needs may be null.
pub struct OtherState(*mut lua_State);

impl std::ops::Deref for OtherState {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        // SAFETY: it has been trusted.
        unsafe { State::at(self.0) }
    }
}

/// Text that C has passed, which may be null.
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    /// Its bytes up to the NUL, unless it is null.
    #[inline(always)]
    pub fn optional(&self) -> Option<&[u8]> {
        // SAFETY: it has been trusted, and only `prefix` is used for text without a NUL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.optional().unwrap_or_default()
    }

    /// The bytes of text that was passed with its `length`.
    #[inline(always)]
    pub fn prefix(&self, length: usize) -> &[u8] {
        // SAFETY: it has been trusted to have that many. Empty text may be null.
        if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0.cast(), length) } }
    }
}

/// Where C wants a result, which may be nowhere.
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NOWHERE: Self = Self(std::ptr::null_mut());

    #[inline(always)]
    pub fn set(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: it has been trusted.
            unsafe { self.0.write(value) };
        }
    }
}
