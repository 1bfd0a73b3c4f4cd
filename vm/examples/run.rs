//! Runs a script on the bare interpreter: `run SCRIPT [ARGUMENTS]`.

use std::process::ExitCode;

use perilune_vm::Context;
use perilune_vm::exec::Failure;
use perilune_vm::runtime::Halt;
use perilune_vm::stdlib::{LIBRARIES, base};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut context = Context::new();
    for (_, open) in LIBRARIES {
        open(&mut context).expect("there is no memory limit");
    }
    let mut settings = context.gc_settings();
    settings.stress = std::env::var_os("PERILUNE_GC_STRESS").is_some();
    context.set_gc_settings(settings);
    let table = context.new_table(0, 0);
    for (index, argument) in (0..).zip(&arguments) {
        let argument = context.string(argument);
        context.set_integer(table, index, argument.into()).expect("there is no memory limit");
    }
    context.set_named(context.globals, "arg", table).expect("there is no memory limit");
    let loaded = base::compile_file(&mut context, arguments.first().map(String::as_bytes), b"bt");
    let message = match loaded.expect("there are no limits") {
        Err(error) => error.into_message(),
        Ok(prototype) => {
            let main = context.instantiate(prototype, context.globals.into());
            match (context.call_protected(main.into(), &[]), context.take_halt()) {
                (Ok(_), _) => Vec::new(),
                (Err(Failure::Halt), Some(Halt::Exit { code, .. })) => return ExitCode::from(code as u8),
                (Err(failure), _) => base::plain_text(&mut context, failure.value()).bytes().to_vec(),
            }
        }
    };
    context.shut_down();
    if message.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("{}", String::from_utf8_lossy(&message));
    ExitCode::FAILURE
}
