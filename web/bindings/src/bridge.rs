//! Carries values and errors between Lua and JavaScript. An object that crosses and comes back is the same object.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use js_sys::{Array, Number, Uint8Array};
use perilune::{AnyUserData, Error, Function, Lua, MultiValue, Result, Table, UserDataMethods, Value};
use wasm_bindgen::prelude::*;

use crate::host::Host;

const METAMETHODS: [&str; 5] = ["__index", "__newindex", "__len", "__pairs", "__tostring"];

/// A JavaScript object, as the content of a userdata.
struct Foreign(JsValue);

/// What a runtime keeps for crossings.
pub struct Bridge {
    host: Host,
    /// The Lua values that JavaScript has stand-ins for, by address.
    held: RefCell<HashMap<usize, Value>>,
    /// The stand-ins for JavaScript's objects, by the numbers from `Host::identify`. Its values are weak.
    stand_ins: Table,
    /// For a function that stands in for one of JavaScript's, that one. Its keys are weak.
    originals: Table,
    error: Function,
}

impl Bridge {
    pub fn install(lua: &Lua, host: Host) -> Result<Rc<Self>> {
        let weak = |mode| lua.load("return setmetatable({}, { __mode = ... })").call(mode);
        let (stand_ins, originals, error) = (weak("v")?, weak("k")?, lua.globals().get("error")?);
        let bridge = Rc::new(Self { host, held: RefCell::default(), stand_ins, originals, error });
        lua.register_userdata_type::<Foreign>(|registry| {
            for name in METAMETHODS {
                let (bridge, function) = (bridge.clone(), bridge.host.metamethod(name));
                registry.add_meta_function(name, move |lua, arguments| bridge.invoke(lua, &function, arguments));
            }
        })?;
        Ok(bridge)
    }

    /// Lets go of a value whose stand-in has been collected.
    pub fn release(&self, address: usize) {
        self.held.borrow_mut().remove(&address);
    }

    pub fn export(&self, value: Value) -> JsValue {
        match value {
            Value::Nil => JsValue::UNDEFINED,
            Value::Boolean(boolean) => boolean.into(),
            Value::Integer(integer) if (integer as f64).abs() <= Number::MAX_SAFE_INTEGER => (integer as f64).into(),
            Value::Integer(integer) => integer.into(),
            Value::Number(number) => number.into(),
            Value::String(string) => match string.to_str() {
                Ok(text) => JsValue::from_str(&text),
                Err(_) => Uint8Array::from(&*string.as_bytes()).into(),
            },
            Value::Error(error) => self.exception_with(&error, &JsValue::UNDEFINED),
            value => self.original_of(&value).unwrap_or_else(|| {
                let (address, type_name) = (value.to_pointer().addr(), value.type_name());
                self.held.borrow_mut().insert(address, value);
                self.host.wrap(address, type_name)
            }),
        }
    }

    pub fn export_all(&self, values: MultiValue) -> Array {
        values.into_iter().map(|value| self.export(value)).collect()
    }

    pub fn import(self: &Rc<Self>, lua: &Lua, value: JsValue) -> Result<Value> {
        Ok(if value.is_null_or_undefined() {
            Value::Nil
        } else if let Some(number) = value.as_f64() {
            let is_integer =
                number.abs() <= Number::MAX_SAFE_INTEGER && (number as i64 as f64).total_cmp(&number).is_eq();
            if is_integer { Value::Integer(number as i64) } else { Value::Number(number) }
        } else if let Some(text) = value.as_string() {
            Value::String(lua.create_string(text)?)
        } else if let Some(boolean) = value.as_bool() {
            Value::Boolean(boolean)
        } else if value.is_bigint() {
            Value::Integer(value.try_into().map_err(|_| Error::runtime("a bigint must fit in 64 bits"))?)
        } else if value.is_symbol() {
            return Err(Error::runtime("a symbol cannot become a Lua value"));
        } else if let Some(bytes) = value.dyn_ref::<Uint8Array>() {
            Value::String(lua.create_string(bytes.to_vec())?)
        } else {
            self.import_object(lua, value)?
        })
    }

    pub fn import_all(self: &Rc<Self>, lua: &Lua, values: &Array) -> Result<MultiValue> {
        values.iter().map(|value| self.import(lua, value)).collect()
    }

    /// What JavaScript catches for an error: its own object, if that is what was thrown.
    pub fn exception(&self, lua: &Lua, error: &Error) -> JsValue {
        let value = error.thrown().and_then(|thrown| thrown.value(lua).ok()).unwrap_or_default();
        self.original_of(&value).unwrap_or_else(|| self.exception_with(error, &self.export(value)))
    }

    /// Waits for a promise. The caller of the script polls again once that has settled, so there is nothing to wake.
    pub async fn wait(self: Rc<Self>, lua: Lua, promise: Value) -> Result<MultiValue> {
        let outcome = self.host.watch(&self.export(promise));
        let settled = poll_fn(|_| match outcome.call0(&JsValue::UNDEFINED) {
            Ok(pending) if pending.is_undefined() => Poll::Pending,
            settled => Poll::Ready(settled.map(JsValue::unchecked_into)),
        });
        self.import_outcome(&lua, settled.await)
    }

    fn import_object(self: &Rc<Self>, lua: &Lua, object: JsValue) -> Result<Value> {
        let identity = self.host.identify(&object);
        if identity > 0.0 {
            return self.held.borrow().get(&(identity as usize)).cloned().ok_or(Error::MismatchedLua);
        }
        if let Some(known) = self.stand_ins.raw_get(identity)? {
            return Ok(known);
        }
        let userdata = lua.create_any_userdata(Foreign(object.clone()))?;
        let stand_in = if object.is_function() {
            let bridge = self.clone();
            let function = lua.create_function(move |lua, arguments| bridge.invoke(lua, &object, arguments))?;
            self.originals.raw_set(&function, userdata)?;
            Value::Function(function)
        } else {
            Value::UserData(userdata)
        };
        self.stand_ins.raw_set(identity, &stand_in)?;
        Ok(stand_in)
    }

    fn original_of(&self, value: &Value) -> Option<JsValue> {
        let userdata: AnyUserData = match value {
            Value::UserData(userdata) => userdata.clone(),
            Value::Function(function) => self.originals.raw_get::<Option<_>>(function).ok()??,
            _ => return None,
        };
        userdata.borrow::<Foreign>().ok().map(|foreign| foreign.0.clone())
    }

    fn invoke(self: &Rc<Self>, lua: &Lua, function: &JsValue, arguments: MultiValue) -> Result<MultiValue> {
        self.import_outcome(lua, self.host.invoke(function, &self.export_all(arguments)))
    }

    fn import_outcome(self: &Rc<Self>, lua: &Lua, outcome: std::result::Result<Array, JsValue>) -> Result<MultiValue> {
        match outcome {
            Ok(results) => self.import_all(lua, &results),
            // At level 0, `error` throws the value as it is.
            Err(exception) => self.error.call((self.import(lua, exception)?, 0)),
        }
    }

    fn exception_with(&self, error: &Error, value: &JsValue) -> JsValue {
        let traceback = error.traceback();
        let place = traceback.and_then(|traceback| traceback.frames().find(|frame| frame.line().is_some()));
        let (chunk, line) = place.map_or((None, None), |frame| (frame.chunk(), frame.line()));
        let traceback = traceback.map(ToString::to_string).unwrap_or_default();
        let exit_status = if let &Error::Exit { code, .. } = error { Some(code) } else { None };
        self.host.exception(error.kind(), &error.message(), value, &traceback, chunk, line, exit_status)
    }
}
