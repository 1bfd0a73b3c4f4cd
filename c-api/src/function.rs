//! C functions as Lua values, and the standard library's functions as C functions.

use std::ffi::c_int;

use parking_lot::Mutex;
use perilune_vm::Context;
use perilune_vm::exec::NativeBody;
use perilune_vm::native::{Call, NativeResult};
use perilune_vm::object::{Builtin, Foreign, Kind, Pending, Value};

use crate::abi::{lua_CFunction, lua_State};
use crate::api::Api;
use crate::arch::{ENTRY_SIZE, numbered_entries, stub};
use crate::gate::{Outcome, call_c};
use crate::state::{Global, State};

/// The body of every closure that stands for a C function.
struct CFunction(lua_CFunction);

impl Foreign for CFunction {}

impl NativeBody for CFunction {
    const IS_PLAIN: bool = true;

    #[inline(always)]
    fn run(&self, call: &mut Call) -> NativeResult {
        // SAFETY: it was given as a function that keeps to the rules.
        unsafe { Api::of(call).run_and_return(self.0 as usize, 0, 0) }
    }
}

impl Api<'_> {
    /// Runs C as the body of the running function, and returns its results.
    ///
    /// # Safety
    /// `function` takes the state and perhaps the two other arguments, and gives a count of results.
    #[inline(always)]
    pub unsafe fn run_and_return(&mut self, function: usize, second: usize, third: usize) -> NativeResult {
        let state = self.state;
        // SAFETY: as the caller promises.
        let count = unsafe { call_c(self, state, function, [state.as_ptr().addr(), second, third, 0]) }? as c_int;
        self.finish(count as usize)
    }

    /// Ends the running C function, which returns the `count` values on top.
    #[inline(always)]
    pub fn finish(&mut self, count: usize) -> NativeResult {
        let first = self.count().checked_sub(count).unwrap_or_else(|| self.misuse("not enough results in the stack"));
        self.check_halt()?;
        match count {
            _ if self.has_closing(1) => self.close_and_ret(count),
            1 => {
                let [result] = self.last();
                self.ret(result)
            }
            _ => self.ret_from(first),
        }
    }

    /// A closure of `function`, whose upvalues are the values from the place `first` on.
    pub fn new_closure(&mut self, function: lua_CFunction, first: usize) -> Value {
        let (global, upvalues) = (self.global(), self.values_from(first));
        if upvalues.is_empty() {
            return light_function(self, global, function);
        }
        self.objects.new_external(CFunction(function), &upvalues).into()
    }
}

fn light_function(context: &mut Context, global: &Global, function: lua_CFunction) -> Value {
    let address = function as usize;
    *global.functions.borrow_mut().entry(address).or_insert_with(|| {
        let number = address.wrapping_sub(builtin_entries as *const () as usize) / ENTRY_SIZE;
        let builtin = BUILTINS.lock().get(number).copied();
        builtin.map(Value::from).unwrap_or_else(|| {
            let closure = context.objects.new_external(CFunction(function), &[]).into();
            context.objects.roots.add(closure);
            closure
        })
    })
}

/// The Lua value of a C function. It is rooted for good.
///
/// # Safety
/// The function keeps to the rules of the API.
pub unsafe fn c_function(context: &mut Context, function: lua_CFunction) -> Value {
    let state = State::of(context, context.stack.thread());
    light_function(context, state.global(), function)
}

/// Runs `body` as a C function would be run, on the frame of the running native function. It may collect.
///
/// # Safety
/// It keeps to the rules of the API. The process aborts if it panics.
pub unsafe fn run_closure<F: FnOnce(*mut lua_State)>(context: &mut Context, body: F) -> Result<(), Pending> {
    extern "C" fn run<F: FnOnce(*mut lua_State)>(state: *mut lua_State, body: &mut Option<F>) {
        body.take().expect("it is run once")(state);
    }
    let (state, mut body) = (State::of(context, context.stack.thread()), Some(body));
    let arguments = [state.as_ptr().addr(), std::ptr::from_mut(&mut body).expose_provenance(), 0, 0];
    // SAFETY: the arguments are those of `run`, and the caller answers for the rest.
    unsafe { call_c(context, state, run::<F> as *const () as usize, arguments) }?;
    let mut lua = Api::of(Call::new(context));
    if lua.has_closing(1) { lua.close_nested(1) } else { Ok(()) }
}

/// The C function that does what `value` does, if that is a native function.
pub fn as_c_function(value: Value) -> Option<lua_CFunction> {
    /// An address cannot say which closure is meant.
    static RUST_CLOSURE: Builtin =
        Builtin::hidden("closure", |call| Err(call.error("a Rust closure cannot be called by its address")));
    match value.kind() {
        Kind::Builtin(builtin) => entry_of(builtin),
        Kind::Native(native) => {
            // SAFETY: this crate alone makes such functions.
            unsafe { native.external_body() }.map(|&CFunction(function)| function).or_else(|| entry_of(&RUST_CLOSURE))
        }
        _ => None,
    }
}

/// More than the standard library has.
const MAX_BUILTINS: usize = 256;

/// The builtins whose addresses C has asked for, by the numbers of their entries.
static BUILTINS: Mutex<Vec<&'static Builtin>> = Mutex::new(Vec::new());

fn entry_of(builtin: &'static Builtin) -> Option<lua_CFunction> {
    let mut builtins = BUILTINS.lock();
    let number = builtins.iter().position(|&known| std::ptr::eq(known, builtin)).unwrap_or_else(|| {
        builtins.push(builtin);
        builtins.len() - 1
    });
    let address = builtin_entries as *const () as usize + number * ENTRY_SIZE;
    // SAFETY: each entry is such a function.
    (number < MAX_BUILTINS).then(|| unsafe { std::mem::transmute::<usize, lua_CFunction>(address) })
}

#[unsafe(naked)]
unsafe extern "C" fn builtin_entries() {
    numbered_entries!(call_builtin, MAX_BUILTINS)
}

#[unsafe(naked)]
unsafe extern "C" fn call_builtin() {
    stub!(run_builtin)
}

unsafe extern "C" fn run_builtin(state: *mut lua_State, number: u32) -> Outcome {
    let builtin = BUILTINS.lock()[number as usize];
    // SAFETY: an entry is called as any C function is.
    unsafe { State::at(state) }.outcome(builtin.name, |lua| lua.call_with_all(builtin))
}

impl Api<'_> {
    /// Does what a C function would that is `builtin`: calls it with the whole stack, and gives the count of its results.
    pub fn call_with_all(&mut self, builtin: &'static Builtin) -> Result<c_int, Pending> {
        self.insert(0, builtin);
        self.call_nested(0, None, None)?;
        self.allow(0);
        Ok(self.count() as c_int)
    }
}
