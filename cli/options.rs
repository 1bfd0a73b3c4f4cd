//! The command line, read as `lua` reads it: options end at the script, and single letters do not combine.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use perilune::{Debugger, JitMode, LuaVersion};

use crate::limits::Limits;

/// Follows `usage: NAME`.
pub const USAGE: &str = "\
[options] [script [args]]

Runs a Lua script. Without one, reads standard input, interactively if that is a terminal.

  -e stat        run the statement 'stat'
  -l mod         require 'mod' into the global 'mod'
  -l g=mod       require 'mod' into the global 'g'
  -i             go interactive after the script
  -v, --version  show the version
  -E             ignore LUA_INIT, LUA_PATH and LUA_CPATH
  -W             turn warnings on
  --             stop reading options
  -              stop reading options, and run standard input
  --lua VERSION  speak Lua 5.4 (the default) or 5.5
  --watch        apply edits to the script and its modules while it runs, and wait for one after an error;
                 with -i, the prompt works meanwhile
  --dap          speak the Debug Adapter Protocol on the standard streams, for an editor to debug a script
  --definitions DIR
                 write definitions of Perilune's own modules for lua-language-server, and run nothing
  --profile      at the end, report the time by function and by line
  --profile=FILE the same, and write a flame graph: FILE.svg for a browser, or FILE.folded for other viewers
  --help         show this text

  -jit           compile hot code to machine code (the default, where there is a JIT)
  -no-jit        only interpret
  -jit=eager     compile each function before its first call
  --jit-stats    at the end, report what time was spent outside compiled code, and why
  --dump STAGE   'bytecode': list the script instead of running it
                 'ir' or 'asm': print each compilation as the script runs

  --timeout SECONDS    end the run after this long, with status 124; with -i, end each entry
  --memory-limit SIZE  let scripts hold no more than this, such as 256M
  --sandbox            no files, processes, environment, modules or debug; 256M and 10 seconds unless set
";

/// An option that takes effect in its turn, before the script.
pub enum Action {
    Execute(Vec<u8>),
    /// `module` or `global=module`.
    Require(Vec<u8>),
    EnableWarnings,
}

/// What `--dump` prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dump {
    Bytecode,
    Ir,
    Asm,
}

/// The script among the arguments.
pub struct Script {
    pub index: usize,
    /// `None` for standard input.
    pub path: Option<Vec<u8>>,
}

/// What the user asked for. [`USAGE`] describes each field.
#[derive(Default)]
pub struct Options {
    pub actions: Vec<Action>,
    pub script: Option<Script>,
    pub interactive: bool,
    pub version: bool,
    pub ignore_environment: bool,
    pub lua: LuaVersion,
    pub watch: bool,
    pub dap: bool,
    /// That of `--dap`, in the options of the run that its client launches.
    pub debugger: Option<Debugger>,
    pub definitions: Option<PathBuf>,
    pub help: bool,
    pub jit_mode: Option<JitMode>,
    pub jit_stats: bool,
    pub profile: bool,
    pub flame_graph: Option<PathBuf>,
    pub dump: Option<Dump>,
    pub limits: Limits,
}

impl Options {
    /// Reads all of a process's arguments, the program's name included.
    pub fn parse(arguments: &[OsString]) -> Result<Self, String> {
        let mut options = Self::default();
        let mut rest = arguments.iter().map(|argument| argument.as_encoded_bytes()).enumerate().skip(1);
        while let Some((index, argument)) = rest.next() {
            let (name, attached) = split_option(argument);
            let shown = || String::from_utf8_lossy(name);
            let mut value = || {
                // What looks like an option is more likely a mistake than a value.
                let following = || rest.next().map(|(_, value)| value).filter(|value| !value.starts_with(b"-"));
                attached.or_else(following).ok_or_else(|| format!("'{}' needs argument", shown()))
            };
            match (name, attached) {
                (b"-e", _) => options.actions.push(Action::Execute(value()?.to_vec())),
                (b"-l", _) => options.actions.push(Action::Require(value()?.to_vec())),
                (b"-W", None) => options.actions.push(Action::EnableWarnings),
                (b"-i", None) => (options.interactive, options.version) = (true, true),
                (b"-v" | b"--version", None) => options.version = true,
                (b"-E", None) => options.ignore_environment = true,
                (b"--lua", _) => options.lua = parse_version(value()?)?,
                (b"--watch", None) => options.watch = true,
                (b"--dap", None) => options.dap = true,
                (b"--definitions", _) => options.definitions = Some(parse_folder(value()?)?),
                (b"--help", None) => options.help = true,
                (b"-jit", None) => options.jit_mode = Some(JitMode::Tiered),
                (b"-jit", Some(b"eager")) => options.jit_mode = Some(JitMode::Eager),
                (b"-no-jit", None) => options.jit_mode = Some(JitMode::Off),
                (b"--jit-stats", None) => options.jit_stats = true,
                (b"--profile", path) => {
                    (options.profile, options.flame_graph) = (true, path.map(parse_image).transpose()?)
                }
                (b"--dump", _) => options.dump = Some(parse_stage(value()?)?),
                (b"--timeout", _) => options.limits.timeout = Some(parse_seconds(value()?)?),
                (b"--memory-limit", _) => options.limits.memory = Some(parse_size(value()?)?),
                (b"--sandbox", None) => (options.limits.is_sandbox, options.ignore_environment) = (true, true),
                (b"--", None) => {
                    options.script = rest.next().map(|(index, path)| Script { index, path: Some(path.to_vec()) });
                    break;
                }
                _ if argument == b"-" || !argument.starts_with(b"-") => {
                    options.script = Some(Script { index, path: (argument != b"-").then(|| argument.to_vec()) });
                    break;
                }
                _ => return Err(format!("unrecognized option '{}'", String::from_utf8_lossy(argument))),
            }
        }
        if options.jit_mode == Some(JitMode::Off) && matches!(options.dump, Some(Dump::Ir | Dump::Asm)) {
            return Err("'-no-jit' compiles nothing for '--dump' to print".to_owned());
        }
        if options.watch && !options.help && !options.dap {
            if options.script.as_ref().is_none_or(|script| script.path.is_none()) {
                return Err("'--watch' needs the file of a script".to_owned());
            }
            if options.dump == Some(Dump::Bytecode) {
                return Err("'--dump bytecode' runs nothing for '--watch' to reload".to_owned());
            }
            if options.limits.is_sandbox {
                return Err("'--sandbox' has no modules for '--watch' to reload".to_owned());
            }
        }
        if options.limits.is_sandbox && options.actions.iter().any(|action| matches!(action, Action::Require(_))) {
            return Err("'--sandbox' has no modules for '-l' to require".to_owned());
        }
        Ok(options)
    }

    /// Whether there is nothing to do but read standard input.
    pub fn is_bare(&self) -> bool {
        self.script.is_none() && !self.version && !self.actions.iter().any(|it| matches!(it, Action::Execute(_)))
    }

    /// Whether there is nothing to do but read a terminal.
    pub fn is_idle_terminal(&self) -> bool {
        self.is_bare() && io::stdin().is_terminal()
    }
}

/// Separates the value that is written in one word with its option: `-eSTAT`, `-lMOD` or `-OPTION=VALUE`.
fn split_option(argument: &[u8]) -> (&[u8], Option<&[u8]>) {
    match (argument, argument.iter().position(|&byte| byte == b'=')) {
        ([b'-', b'e' | b'l', _, ..], _) => (&argument[..2], Some(&argument[2..])),
        (_, Some(equals)) => (&argument[..equals], Some(&argument[equals + 1..])),
        _ => (argument, None),
    }
}

/// Asking for the extension keeps a slip from overwriting a script.
fn parse_image(path: &[u8]) -> Result<PathBuf, String> {
    let path = str::from_utf8(path).ok().filter(|path| path.ends_with(".svg") || path.ends_with(".folded"));
    path.map(PathBuf::from).ok_or_else(|| "'--profile=' takes a name in UTF-8 that ends in .svg or .folded".to_owned())
}

fn parse_folder(path: &[u8]) -> Result<PathBuf, String> {
    str::from_utf8(path).map(PathBuf::from).map_err(|_| "'--definitions' takes a name in UTF-8".to_owned())
}

fn parse_version(text: &[u8]) -> Result<LuaVersion, String> {
    let text = String::from_utf8_lossy(text);
    LuaVersion::from_number(&text).ok_or_else(|| format!("'--lua' takes 5.4 or 5.5, not '{text}'"))
}

fn parse_stage(name: &[u8]) -> Result<Dump, String> {
    match name {
        b"bytecode" => Ok(Dump::Bytecode),
        b"ir" => Ok(Dump::Ir),
        b"asm" => Ok(Dump::Asm),
        _ => Err(format!("'--dump' takes bytecode, ir or asm, not '{}'", String::from_utf8_lossy(name))),
    }
}

/// Reads a positive number of seconds, which may have a fraction.
fn parse_seconds(text: &[u8]) -> Result<Duration, String> {
    let text = String::from_utf8_lossy(text);
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| format!("'--timeout' takes a positive number of seconds, such as 0.5, not '{text}'"))
}

/// Reads a positive number of bytes, or of KiB, MiB or GiB after a `K`, `M` or `G`.
fn parse_size(text: &[u8]) -> Result<usize, String> {
    let text = String::from_utf8_lossy(text);
    let scaled = |(unit, shift): (char, u32)| Some((text.strip_suffix([unit, unit.to_ascii_lowercase()])?, shift));
    let (number, shift) = [('K', 10), ('M', 20), ('G', 30)].into_iter().find_map(scaled).unwrap_or((&text, 0));
    let bytes = number.parse::<usize>().ok().and_then(|number| number.checked_mul(1 << shift));
    bytes
        .filter(|&bytes| bytes > 0)
        .ok_or_else(|| format!("'--memory-limit' takes a positive size, such as 4096, 64K, 256M or 2G, not '{text}'"))
}
