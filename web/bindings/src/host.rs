//! What the bindings ask of JavaScript. `package/src/bridge.ts` implements it.

use std::io::{self, Write};

use js_sys::{Array, Function};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type Host;

    /// The stand-in for the Lua value at an address.
    #[wasm_bindgen(method)]
    pub fn wrap(this: &Host, address: usize, type_name: &str) -> JsValue;

    /// For a stand-in, its address. For any other object, a negative number that is its own.
    #[wasm_bindgen(method)]
    pub fn identify(this: &Host, object: &JsValue) -> f64;

    /// Calls a function on behalf of a script, and gives its results.
    #[wasm_bindgen(method, catch)]
    pub fn invoke(this: &Host, function: &JsValue, arguments: &Array) -> Result<Array, JsValue>;

    /// The function behind a metamethod of JavaScript's objects.
    #[wasm_bindgen(method)]
    pub fn metamethod(this: &Host, name: &str) -> JsValue;

    /// A function that gives nothing while a promise is pending, and then returns its value in an array or throws.
    #[wasm_bindgen(method)]
    pub fn watch(this: &Host, promise: &JsValue) -> Function;

    /// The exception for a Lua error.
    #[wasm_bindgen(method)]
    pub fn exception(
        this: &Host,
        kind: &str,
        message: &str,
        value: &JsValue,
        traceback: &str,
        chunk: Option<String>,
        line: Option<u32>,
        exit_status: Option<i32>,
    ) -> JsValue;

    #[wasm_bindgen(method, catch)]
    fn write(this: &Host, stream: &str, bytes: Vec<u8>) -> Result<(), JsValue>;

    /// A random whole number below 2^53.
    #[wasm_bindgen(method)]
    pub fn entropy(this: &Host) -> f64;

    /// Milliseconds since 1970, by a clock that never goes back.
    #[wasm_bindgen(method)]
    pub fn now(this: &Host) -> f64;
}

/// `stdout` or `stderr`.
pub struct Stream(pub Host, pub &'static str);

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(self.1, bytes.to_vec()).map_err(|_| io::Error::other("the host's output has failed"))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
