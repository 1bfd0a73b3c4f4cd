//! What a host needs in order to behave as the `lua` command does.

use perilune_vm::limits::Halt;
use perilune_vm::stdlib::{package, streams};

use crate::state::Handle;
use crate::{IntoLua, Lua, Result, Table, Value};

impl Lua {
    /// Gives `package.path` and `package.cpath` the values that they have without `LUA_PATH` and `LUA_CPATH`.
    pub fn ignore_path_variables(&self) -> Result<()> {
        let session = self.0.enter()?;
        session.check(session.with(package::ignore_environment))
    }

    /// Makes a script's first write to any pipe that nobody reads an [`Error::Exit`](crate::Error::Exit) with the status 141,
    /// which is what `SIGPIPE` does to `lua`. By default that goes for standard output and error, but on a pipe that the script
    /// opened it is first told of the failure, and exits only if it writes on.
    pub fn exit_on_any_closed_pipe(&self) -> Result<()> {
        self.0.enter()?.with(streams::exit_on_any_closed_pipe);
        Ok(())
    }

    /// Flushes the files and the standard streams of every runtime in the process, even while their scripts run or are blocked.
    /// On Unix, [`std::process::exit`] does so by itself. It is for the other ways to end a process.
    pub fn flush_before_exit() {
        perilune_vm::platform::flush_before_exit();
    }

    /// The next line of the input that scripts read, without its line break, or `None` at the end. Reading the process's
    /// input directly would miss what `io.read` has buffered.
    pub fn read_input_line(&self) -> Result<Option<Vec<u8>>> {
        let session = self.0.enter()?;
        let mut line = session.with(|context| streams::read_line(context, usize::MAX));
        session.check_halt()?;
        let has_break = line.pop_if(|last| *last == b'\n').is_some();
        Ok((has_break || !line.is_empty()).then_some(line))
    }

    /// The metatable of a value of any type, even if `__metatable` hides it from scripts. It runs no script code.
    pub fn raw_metatable(&self, value: &Value) -> Option<Table> {
        let session = self.0.enter_to_call().ok()?;
        let value = value.into_raw(&session).ok()?;
        let metatable = session.with(|context| context.objects.metatable(value))?;
        Some(Table(Handle::new(&session, metatable.into())))
    }

    /// Runs every `__gc`, as closing the runtime does, but frees nothing. It is for a host that is about to exit: objects
    /// that get a `__gc` later are never finalized. Gives [`Error::Exit`](crate::Error::Exit) if one calls `os.exit`.
    pub fn run_last_finalizers(&self) -> Result<()> {
        let session = self.0.enter_to_call()?;
        let mut outcome = Ok(());
        loop {
            session.with(|context| context.finalize_all());
            // `os.exit(code, true)` still runs the remaining finalizers.
            let continues = session.with(|context| context.dispatchers.is_idle())
                && matches!(session.with(|context| context.limits.halt()), Some(Halt::Exit { close: true, .. }));
            outcome = session.check_halt().and(outcome);
            if !continues {
                return outcome;
            }
        }
    }
}
