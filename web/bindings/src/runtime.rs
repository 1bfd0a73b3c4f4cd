//! What JavaScript calls.

use std::io::Write;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use js_sys::Array;
use perilune::{
    AsyncCallFuture, Budget, Error, Function, Lua, LuaOptions, LuaVersion, Module, MultiValue, StdLib, Value,
};
use wasm_bindgen::prelude::*;

use crate::bridge::Bridge;
use crate::host::{Host, Stream};

type Outcome<T> = Result<T, JsValue>;

/// A Lua runtime.
#[wasm_bindgen]
#[derive(Clone)]
pub struct Runtime {
    lua: Lua,
    bridge: Rc<Bridge>,
}

#[wasm_bindgen]
impl Runtime {
    /// A runtime whose clock, output and seed are the host's.
    #[wasm_bindgen(constructor)]
    pub fn new(host: Host, version: &str) -> Result<Runtime, JsError> {
        let version =
            LuaVersion::from_number(version).ok_or_else(|| JsError::new("there is no such version of Lua"))?;
        let lua = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().version(version))?;
        let clock = |host: Host| move || milliseconds(host.now());
        lua.set_os_clock(clock(host.clone()))?;
        lua.set_limit_clock(clock(host.clone()))?;
        lua.set_stdout(Stream(host.clone(), "stdout"))?;
        lua.set_stderr(Stream(host.clone(), "stderr"))?;
        let warned = host.clone();
        let weak = lua.weak();
        lua.set_warning_writer(move |line| {
            // What the script has printed comes first.
            weak.try_upgrade().map(|lua| lua.flush_output());
            _ = Stream(warned.clone(), "stderr").write_all(line.as_bytes());
        });
        lua.load("math.randomseed(...)").call::<()>((host.entropy() as i64, host.entropy() as i64))?;
        Ok(Self { bridge: Bridge::install(&lua, host)?, lua })
    }

    /// Limits the bytes that the runtime holds, and the milliseconds that each call takes.
    pub fn limit(&self, memory: Option<usize>, time: Option<f64>) -> Outcome<()> {
        self.attempt(|lua| {
            lua.set_memory_limit(memory.unwrap_or(0))?;
            lua.set_time_limit(time.map(milliseconds))
        })
    }

    /// The function that compiling a chunk gives.
    pub fn load(&self, source: &str, name: &str) -> Outcome<JsValue> {
        let function = self.attempt(|lua| lua.load(source).set_name(format!("={name}")).into_function())?;
        Ok(self.bridge.export(Value::Function(function)))
    }

    /// The function that scripts call to wait for a promise.
    pub fn awaiter(&self) -> Outcome<JsValue> {
        let bridge = self.bridge.clone();
        let function = self.attempt(|lua| lua.create_async_function(move |lua, it| bridge.clone().wait(lua, it)))?;
        Ok(self.bridge.export(Value::Function(function)))
    }

    /// Calls a function, and gives its results.
    pub fn call(&self, function: JsValue, arguments: &Array) -> Outcome<Array> {
        let (function, arguments) = self.import_call(function, arguments)?;
        self.attempt(|_| function.call(arguments)).map(|results| self.bridge.export_all(results))
    }

    /// Prepares a call that runs for `slice` milliseconds at a time.
    pub fn start(&self, function: JsValue, arguments: &Array, slice: f64) -> Outcome<Task> {
        let (function, arguments) = self.import_call(function, arguments)?;
        let future = function.call_async(arguments).time_slice(Budget::Time(milliseconds(slice)));
        Ok(Task { future, runtime: self.clone() })
    }

    /// The function that runs a reloadable module.
    pub fn loader(&self, name: &str, source: &str) -> Outcome<JsValue> {
        let function = self.attempt(|lua| Module::compile_for(lua.version(), name, source)?.loader(lua, None))?;
        Ok(self.bridge.export(Value::Function(function)))
    }

    /// Brings a module up to a new source within `time` milliseconds, and gives the report.
    pub fn reload(&self, name: &str, source: &str, time: Option<f64>) -> Outcome<String> {
        let report = self.attempt(|lua| {
            let module = Module::compile_for(lua.version(), name, source)?;
            time.map_or_else(
                || lua.reload(&module),
                |time| lua.with_timeout(milliseconds(time), || lua.reload(&module)),
            )
        });
        report.map(|report| report.to_string())
    }

    /// Lets go of the Lua value at an address.
    pub fn release(&self, address: usize) {
        self.bridge.release(address);
    }
}

impl Runtime {
    fn import_call(&self, function: JsValue, arguments: &Array) -> Outcome<(Function, MultiValue)> {
        let imported = || {
            Ok((
                self.lua.unpack(self.bridge.import(&self.lua, function)?)?,
                self.bridge.import_all(&self.lua, arguments)?,
            ))
        };
        imported().map_err(|error: Error| self.bridge.exception(&self.lua, &error))
    }

    /// Runs an action and hands over what it has printed.
    fn attempt<T>(&self, action: impl FnOnce(&Lua) -> perilune::Result<T>) -> Outcome<T> {
        let outcome = action(&self.lua);
        let flushed = self.lua.flush_output();
        outcome.and_then(|value| flushed.map(|()| value)).map_err(|error| self.bridge.exception(&self.lua, &error))
    }
}

/// A call that pauses. To free it is to cancel the call.
#[wasm_bindgen]
pub struct Task {
    future: AsyncCallFuture<MultiValue>,
    runtime: Runtime,
}

#[wasm_bindgen]
impl Task {
    /// Runs the call for a slice or until it waits, and gives its results if it has ended.
    pub fn poll(&mut self) -> Outcome<Option<Array>> {
        let results = self.runtime.attempt(|_| {
            match Pin::new(&mut self.future).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(results) => results.map(Some),
                Poll::Pending => Ok(None),
            }
        })?;
        Ok(results.map(|results| self.runtime.bridge.export_all(results)))
    }
}

fn milliseconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count / 1000.0).unwrap_or(Duration::MAX)
}
