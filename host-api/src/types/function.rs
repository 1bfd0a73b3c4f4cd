//! Functions.

use std::sync::Arc;

use perilune_vm::bytecode::{self, Prototype};
use perilune_vm::chunk::dump_metered;
use perilune_vm::object::Slot;
use perilune_vm::syntax::Meter;

#[cfg(feature = "async")]
pub use super::native_fn::LuaNativeAsyncFn;
pub use super::native_fn::{LuaNativeFn, LuaNativeFnMut};
use super::operations::call_bound;
use crate::boundary::Entry;
use crate::state::{Handle, Raw};
#[cfg(feature = "async")]
pub use crate::task::AsyncCallFuture;
use crate::{FromLuaMulti, IntoLuaMulti, Result, Table};

/// A function of a script or of the host.
///
/// ```
/// let lua = perilune::Lua::new();
/// let divide: perilune::Function = lua.load("function(a, b) return a // b, a % b end").eval()?;
/// assert_eq!(divide.call::<(i64, i64)>((17, 5))?, (3, 2));
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Function(pub(crate) Handle);

super::handle_methods!(Function);

/// What is known about a function. The fields are those of `debug.getinfo`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The name of a function of the standard library.
    pub name: Option<String>,
    /// What kind of variable that name is of. Only a call in progress has one, so it is `None`.
    pub name_what: Option<&'static str>,
    /// `Lua`, `main` for a whole chunk, or `C` for a function written in Rust.
    pub what: &'static str,
    /// The name of its chunk.
    pub source: Option<String>,
    /// The name of its chunk as messages show it.
    pub short_src: Option<String>,
    /// The line where its definition starts.
    pub line_defined: Option<usize>,
    /// The line where its definition ends.
    pub last_line_defined: Option<usize>,
    /// How many variables it captures.
    pub num_upvalues: u8,
    /// How many named parameters it has.
    pub num_params: u8,
    /// Whether it takes `...`.
    pub is_vararg: bool,
}

impl FunctionInfo {
    /// That of a script function's code, or of a function that is written in Rust.
    pub(crate) fn of(prototype: Option<&Prototype>) -> Self {
        let Some(prototype) = prototype else {
            let (source, short_src) = (Some("=[C]".into()), Some("[C]".into()));
            return Self { what: "C", source, short_src, is_vararg: true, ..Self::default() };
        };
        let text = |bytes: &[u8]| Some(String::from_utf8_lossy(bytes).into_owned());
        Self {
            name: None,
            name_what: None,
            what: if prototype.first_line == 0 { "main" } else { "Lua" },
            source: text(prototype.source.name()),
            short_src: text(&prototype.source.short_name()),
            line_defined: Some(prototype.first_line as usize),
            last_line_defined: Some(prototype.last_line as usize),
            num_upvalues: prototype.upvalues.len().try_into().unwrap_or(u8::MAX),
            num_params: prototype.parameters.try_into().unwrap_or(u8::MAX),
            is_vararg: prototype.is_vararg,
        }
    }
}

impl Function {
    /// Calls it. Several arguments or results are a tuple.
    #[inline]
    pub fn call<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<R> {
        self.0.lua().enter_to_call()?.call(self.0.raw(), arguments)
    }

    /// A function that calls this one with `arguments` before its own.
    pub fn bind(&self, arguments: impl IntoLuaMulti) -> Result<Function> {
        let session = self.0.lua().enter()?;
        let _entry = Entry::open(&session);
        (self, arguments).push_all(&session)?;
        let bound: Vec<Raw> = session.with(|context| context.stack.values().iter().map(Slot::get).collect());
        Ok(Self(Handle::new(
            &session,
            session.with(|context| context.objects.new_native(call_bound, &bound, None)).into(),
        )))
    }

    fn prototype(&self) -> Option<Arc<Prototype>> {
        let session = self.0.lua().inspect();
        Some(self.0.raw().as_closure().filter(|_| !session.is_closed())?.proto().prototype.clone())
    }

    fn environment_index(&self) -> Option<usize> {
        self.prototype()?.upvalues.iter().position(|upvalue| upvalue.name.as_deref() == Some(b"_ENV"))
    }

    /// The table in which a script function finds its globals, if it uses any.
    pub fn environment(&self) -> Option<Table> {
        let session = self.0.lua().inspect();
        let index = self.environment_index()?;
        let environment = self.0.raw().as_closure()?.cells()[index].get().get().as_table()?;
        Some(Table(Handle::new(&session, environment.into())))
    }

    /// Makes this function alone find its globals in `environment`. Says whether it is a script function that uses any.
    pub fn set_environment(&self, environment: Table) -> Result<bool> {
        let session = self.0.lua().enter()?;
        let Some((closure, index)) = self.0.raw().as_closure().zip(self.environment_index()) else { return Ok(false) };
        let environment = environment.0.raw_in(&session)?;
        let cell = session.with(|context| context.objects.new_cell(environment));
        session.with(|context| context.objects.join_upvalue(closure, index, cell));
        Ok(true)
    }

    /// Where it is defined, and what it takes.
    pub fn info(&self) -> FunctionInfo {
        let Some(prototype) = self.prototype() else {
            let name = self.0.raw().as_builtin().map(|builtin| builtin.name.into());
            return FunctionInfo { name, ..FunctionInfo::of(None) };
        };
        FunctionInfo::of(Some(&prototype))
    }

    /// A new script function with the same code, and copies of the variables that this one captures. Any other function is
    /// its own copy.
    pub fn deep_clone(&self) -> Result<Self> {
        let session = self.0.lua().enter()?;
        let Some(closure) = self.0.raw().as_closure() else { return Ok(self.clone()) };
        let copy = session.with(|context| {
            let proto = context.current_proto(closure);
            let cells: Vec<_> = closure.cells().iter().map(|cell| context.objects.new_cell(cell.get().get())).collect();
            context.objects.new_closure(proto, |index| cells[index])
        });
        Ok(Self(Handle::new(&session, copy.into())))
    }

    /// A script function as a binary chunk, as `string.dump` gives it. Any other gives no bytes, and so does one that nests
    /// too deeply for what is left of the thread's stack.
    pub fn dump(&self, strip: bool) -> Vec<u8> {
        self.prototype().and_then(|prototype| dump_metered(&prototype, strip, &Meter::default())).unwrap_or_default()
    }

    /// A listing of the bytecode of a script function and of all those inside it, for people to read.
    pub fn disassemble(&self) -> Option<String> {
        self.prototype().map(|prototype| bytecode::disassemble(&prototype))
    }
}
