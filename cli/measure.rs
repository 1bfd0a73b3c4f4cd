//! What `--profile` and `--jit-stats` report when a run ends.

use std::fs::File;
use std::io::{self, Write};

use perilune::{Error, Lua};

use crate::options::Options;
use crate::report;

/// Starts the profile, if one was asked for. A flame graph that cannot be written is refused before the script runs.
pub fn start(lua: &Lua, options: &Options) -> perilune::Result<()> {
    write_flame_graph(options, "")?;
    if options.profile { lua.start_profile() } else { Ok(()) }
}

/// Writes the reports that were asked for.
pub fn finish(lua: &Lua, options: &Options) -> perilune::Result<()> {
    if options.jit_stats {
        report::note(format!("{}\n", lua.jit_stats()).as_bytes());
    }
    if options.profile {
        let profile = lua.stop_profile()?;
        report::note(format!("{profile}\n").as_bytes());
        write_flame_graph(options, &profile.flame_graph())?;
    }
    Ok(())
}

fn write_flame_graph(options: &Options, image: &str) -> perilune::Result<()> {
    let Some(path) = &options.flame_graph else { return Ok(()) };
    let explain = |error: io::Error| Error::runtime(format!("cannot write {}: {error}", path.display()));
    File::create(path).and_then(|mut file| file.write_all(image.as_bytes())).map_err(explain)
}
