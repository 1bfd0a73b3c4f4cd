//! The command's runtime, and the ways in which code is given to it.
//!
//! Paths, arguments and messages stay bytes from the process to the script and back.

use std::ffi::OsString;

use perilune::{BString, Error, Function, JitMode, JitStage, Lua, LuaOptions, MultiValue, StdLib, Table, Value};

use crate::interrupt::CtrlC;
use crate::options::{Action, Dump, Options};
use crate::report::{self, Failure, Source};
use crate::{dap, measure};

/// A runtime with every library, set up as the options say.
pub struct Session {
    pub lua: Lua,
    /// As it was before any script could replace it.
    loadfile: Function,
    /// Calls its first argument. Scripts expect one native frame below their main chunk, as they have under `lua`.
    caller: Function,
    ctrl_c: CtrlC,
    lists_bytecode: bool,
}

impl Session {
    pub fn new(options: &Options, arguments: &[OsString]) -> perilune::Result<Self> {
        // SAFETY: the scripts are the user's own, and this host keeps nothing in the runtime that they could misuse.
        let lua =
            unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::new().version(options.lua).module_names(true)) };
        if let Some(mode) = options.jit_mode {
            lua.set_jit_mode(mode)?;
        }
        #[cfg(debug_assertions)]
        if let Ok(settings) = std::env::var("PERILUNE_STRESS") {
            lua.set_stress(&settings)?;
        }
        match options.dump {
            Some(Dump::Ir) => lua.set_jit_dump(JitStage::Ir, report::print)?,
            Some(Dump::Asm) => lua.set_jit_dump(JitStage::Asm, report::print)?,
            Some(Dump::Bytecode) | None => {}
        }
        if options.ignore_environment {
            lua.ignore_path_variables()?;
        }
        if let Some(debugger) = &options.debugger {
            dap::attach(&lua, debugger)?;
        }
        lua.set_warning_writer(|line| report::note(line.as_bytes()));
        lua.exit_on_any_closed_pipe()?;

        let script = options.script.as_ref().map_or(0, |script| script.index);
        let arg = lua.create_table_with_capacity(arguments.len().saturating_sub(script + 1), 0)?;
        for (index, argument) in (-(script as i64)..).zip(arguments) {
            arg.raw_set(index, lua.create_string(argument.as_encoded_bytes())?)?;
        }
        let globals = lua.globals();
        globals.raw_set("arg", arg)?;
        measure::start(&lua, options)?;
        let session = Self {
            loadfile: globals.raw_get("loadfile")?,
            caller: lua.create_function(|_, (function, arguments): (Function, MultiValue)| {
                function.call::<MultiValue>(arguments)
            })?,
            ctrl_c: CtrlC::new(&lua),
            lists_bytecode: options.dump == Some(Dump::Bytecode),
            lua,
        };
        options.limits.apply(&session.lua).map(|()| session)
    }

    /// Shows the version, and runs `LUA_INIT` and the options that take effect in order.
    pub fn run_before_script(&self, options: &Options) -> Result<(), Failure> {
        if options.version || options.is_idle_terminal() {
            let engine = if JitMode::default() == JitMode::Off { "interpreter" } else { "JIT" };
            report::print(&format!("Perilune {} ({}, {engine})\n", env!("CARGO_PKG_VERSION"), options.lua));
        }
        if !options.ignore_environment {
            self.run_init_variable()?;
        }
        for action in &options.actions {
            match action {
                Action::Execute(statement) => self.run_text(statement, "(command line)")?,
                Action::Require(module) => self.require(module)?,
                Action::EnableWarnings => self.lua.warning("@on", false),
            }
        }
        Ok(())
    }

    /// Runs `LUA_INIT`, which holds code, or `@` and a path.
    fn run_init_variable(&self) -> Result<(), Failure> {
        let own = self.lua.version().own_variable("LUA_INIT");
        let found = [&own, "LUA_INIT"].into_iter().find_map(|name| Some((name, std::env::var_os(name)?)));
        let Some((name, value)) = found.filter(|_| !self.lists_bytecode) else { return Ok(()) };
        match value.as_encoded_bytes() {
            [b'@', path @ ..] => self.run_file(Some(path), MultiValue::new()),
            code => self.run_text(code, name),
        }
    }

    /// Runs `code` as a chunk that messages call `name`.
    fn run_text(&self, code: &[u8], name: &str) -> Result<(), Failure> {
        self.run_chunk(&self.compile(code, name)?, MultiValue::new()).map(drop)
    }

    /// Compiles `code` as a chunk that messages call `name`.
    pub fn compile(&self, code: &[u8], name: &str) -> Result<Function, Failure> {
        let chunk = self.lua.load(code).set_name(format!("={name}"));
        chunk.into_function().map_err(|error| Failure::from(error).in_source(Source::Text(code.to_vec())))
    }

    /// Runs a file, or else standard input.
    pub fn run_file(&self, path: Option<&[u8]>, arguments: MultiValue) -> Result<(), Failure> {
        match self.loadfile.call::<(Option<Function>, Option<BString>)>(path.map(BString::from))? {
            (Some(chunk), _) => self.run_chunk(&chunk, arguments).map(drop),
            (None, message) => {
                let failure = Failure::from_message(message.unwrap_or_default());
                Err(match path.and_then(|path| str::from_utf8(path).ok()) {
                    Some(path) => failure.in_source(Source::File(path.into())),
                    None => failure,
                })
            }
        }
    }

    /// Runs a main chunk, or lists it if that was asked for.
    pub fn run_chunk(&self, chunk: &Function, arguments: MultiValue) -> Result<MultiValue, Failure> {
        if self.lists_bytecode {
            report::print(&chunk.disassemble().unwrap_or_default());
            return Ok(MultiValue::new());
        }
        Ok(self.call(chunk, arguments)?)
    }

    /// Calls a function that Ctrl-C can interrupt.
    pub fn call(&self, function: &Function, arguments: MultiValue) -> perilune::Result<MultiValue> {
        self.ctrl_c.during(|| self.caller.call((function, arguments)))
    }

    /// Does what `-l` asks. Without a name of its own, the global is the module's name up to any `-`.
    fn require(&self, request: &[u8]) -> perilune::Result<()> {
        if self.lists_bytecode {
            return Ok(());
        }
        let position = |mark| request.iter().position(|&byte| byte == mark);
        let (global, module) = match position(b'=') {
            Some(equals) => (&request[..equals], &request[equals + 1..]),
            None => (&request[..position(b'-').unwrap_or(request.len())], request),
        };
        let globals = self.lua.globals();
        let mut results = self.call(&globals.get("require")?, self.lua.pack_multi(BString::from(module))?)?;
        globals.set(BString::from(global), results.pop_front())
    }

    /// What the script gets as `...`: the list in `arg`, which earlier options may have changed.
    pub fn script_arguments(&self) -> perilune::Result<MultiValue> {
        let arg: Table = match self.lua.globals().get("arg")? {
            Value::Table(arg) => arg,
            _ => return Err(Error::runtime("'arg' is not a table")),
        };
        (1..=arg.raw_len()).map(|index| arg.raw_get::<Value>(index)).collect()
    }
}
