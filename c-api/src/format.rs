//! The formats of `lua_pushfstring`, and the variadic functions that take them.

use std::ffi::{c_char, c_int};

use perilune_vm::number::{write_float, write_integer};
use perilune_vm::object::Pending;
use perilune_vm::text::{format::write_address, utf8};

use crate::abi::lua_State;
use crate::api::Api;
use crate::arch::{VaList, variadic_stub};
use crate::export::Argument;
use crate::gate::Outcome;
use crate::state::State;

/// # Safety
/// The arguments are those that the format asks for.
pub unsafe fn format(lua: &mut Api, mut rest: &[u8], arguments: &mut VaList) -> Result<Vec<u8>, Pending> {
    let mut text = Vec::with_capacity(rest.len() + 32);
    while let Some(mark) = memchr::memchr(b'%', rest) {
        text.extend_from_slice(&rest[..mark]);
        let conversion = rest.get(mark + 1).copied().unwrap_or(0);
        // SAFETY: as the caller promises.
        let mut next = || unsafe { arguments.next(conversion == b'f') };
        match conversion {
            b'%' => text.push(b'%'),
            // SAFETY: as the caller promises.
            b's' => text.extend(unsafe { (next() as *const c_char).trust() }.optional().unwrap_or(b"(null)")),
            b'c' => text.push(next() as u8),
            b'd' => write_integer(&mut text, (next() as c_int).into()),
            b'I' => write_integer(&mut text, next() as i64),
            b'f' => write_float(&mut text, f64::from_bits(next()), lua.objects.version),
            b'U' => utf8::encode(&mut text, next() as u32 & i32::MAX as u32),
            b'p' => match next() {
                0 => text.extend(b"(nil)"),
                address => write_address(&mut text, address as usize),
            },
            other => {
                return Err(
                    lua.runtime_error([b"invalid conversion '%", &[other][..], b"' to 'lua_pushfstring'"].concat())
                );
            }
        }
        rest = &rest[mark + 2..];
    }
    text.extend_from_slice(rest);
    Ok(text)
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn lua_pushfstring() {
    variadic_stub!(push_formatted)
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn luaL_error() {
    variadic_stub!(throw_formatted)
}

unsafe extern "C" fn push_formatted(state: *mut lua_State, text: *const c_char, arguments: &mut VaList) -> Outcome {
    // SAFETY: the caller follows the manual.
    unsafe {
        State::at(state).outcome("lua_pushfstring", |lua| {
            let text = format(lua, text.trust().bytes(), arguments)?;
            lua.push_text(&text)
        })
    }
}

unsafe extern "C" fn throw_formatted(state: *mut lua_State, text: *const c_char, arguments: &mut VaList) -> Outcome {
    // SAFETY: the caller follows the manual.
    unsafe {
        State::at(state).outcome::<()>("luaL_error", |lua| {
            let message = format(lua, text.trust().bytes(), arguments)?;
            Err(lua.error(message))
        })
    }
}
