//! Native code that uses Lua's C API: modules, single functions, and the host's own.

use perilune_c_api::ffi::{lua_CFunction, lua_State};
use perilune_vm::native::{Call, NativeResult};

use crate::state::{Handle, Raw};
use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, Result};

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("the feature `c-modules` needs Linux on x86-64 or AArch64");

/// The body of [`Lua::exec_raw`], with its type hidden.
type RawBody<'a> = &'a mut dyn FnMut(&mut Call) -> NativeResult;

impl Lua {
    /// # Safety
    /// Scripts can then run any native code.
    pub(super) unsafe fn allow_c_modules(&self) {
        perilune_c_api::set_state_setup(super::jit::set_default_mode);
        // SAFETY: as the caller promises.
        self.0.inspect().with(|context| unsafe { perilune_c_api::allow_libraries(context) });
    }

    /// A function that is written against Lua's C API, such as the `luaopen_` of a module that is linked in.
    ///
    /// ```
    /// use perilune::{Lua, ffi, lua_State};
    ///
    /// unsafe extern "C-unwind" fn twice(state: *mut lua_State) -> std::ffi::c_int {
    ///     unsafe { ffi::lua_pushinteger(state, ffi::luaL_checkinteger(state, 1) * 2) };
    ///     1
    /// }
    ///
    /// let lua = Lua::new();
    /// assert_eq!(unsafe { lua.create_c_function(twice) }?.call::<i64>(21)?, 42);
    /// # perilune::Result::Ok(())
    /// ```
    ///
    /// # Safety
    /// The function follows Lua's manual, and does not unwind. An error skips its frames, so nothing in them needs `Drop`.
    pub unsafe fn create_c_function(&self, function: lua_CFunction) -> Result<Function> {
        let session = self.0.enter()?;
        session.with(|context| perilune_c_api::check_version(context)).map_err(Error::runtime)?;
        // SAFETY: as the caller promises.
        let function = session.with(|context| unsafe { perilune_c_api::c_function(context, function) });
        Ok(Function(Handle::new(&session, function)))
    }

    /// Runs `body` in a protected call, on a stack that holds `arguments`. The results are all that it leaves there.
    ///
    /// ```
    /// use perilune::{Lua, ffi};
    ///
    /// let joined: String = unsafe { Lua::new().exec_raw(("moon", 5), |state| ffi::lua_concat(state, 2)) }?;
    /// assert_eq!(joined, "moon5");
    /// # perilune::Result::Ok(())
    /// ```
    ///
    /// # Safety
    /// As for [`Lua::create_c_function`]. The state is not used afterwards.
    pub unsafe fn exec_raw<R: FromLuaMulti>(
        &self,
        arguments: impl IntoLuaMulti,
        body: impl FnOnce(*mut lua_State),
    ) -> Result<R> {
        let (session, mut body) = (self.0.enter()?, Some(body));
        session.with(|context| perilune_c_api::check_version(context)).map_err(Error::runtime)?;
        let mut run: RawBody = &mut |call| {
            let body = body.take().expect("it is called once");
            // SAFETY: as the caller promises.
            let outcome = session.contain(|| unsafe { perilune_c_api::run_closure(call, body) });
            outcome.expect("the process aborts if it panics")?;
            call.ret_from(0)
        };
        let address = Raw::light_userdata((&raw mut run).expose_provenance());
        let function = session.with(|context| context.objects.new_native(run_raw_body, &[address], None));
        let _kept = session.keep(function.into());
        session.call(function.into(), arguments)
    }
}

/// Its upvalue is the address of the body. It is taken away at once, since `debug` could keep the function for longer.
fn run_raw_body(call: &mut Call) -> NativeResult {
    let body = call.upvalue(0).to_pointer().ok_or_else(|| call.error("this function has already run"))?;
    call.closure().values()[0].set(Raw::NIL);
    // SAFETY: this is the call that `exec_raw` makes, which keeps the body meanwhile.
    unsafe { (*std::ptr::with_exposed_provenance_mut::<RawBody>(body))(call) }
}
