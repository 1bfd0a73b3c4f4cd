//! What `--profile` and `--jit-stats` report when a run ends.

use std::io;

use inferno::flamegraph;
use perilune::{Error, Lua, Profile};

use crate::options::Options;
use crate::report;

/// Starts the profile that either report needs. A flame graph that cannot be written is refused before the script runs.
pub fn start(lua: &Lua, options: &Options) -> perilune::Result<()> {
    write_flame_graph(options, &Profile::default())?;
    if options.profile || options.jit_stats { lua.start_profile() } else { Ok(()) }
}

/// Writes the reports that were asked for.
pub fn finish(lua: &Lua, options: &Options) -> perilune::Result<()> {
    if options.jit_stats {
        report::note(format!("{}\n", lua.jit_stats()).as_bytes());
    }
    if options.profile {
        let profile = lua.stop_profile()?;
        report::note(format!("{profile}\n").as_bytes());
        write_flame_graph(options, &profile)?;
    }
    Ok(())
}

fn write_flame_graph(options: &Options, profile: &Profile) -> perilune::Result<()> {
    let Some(path) = &options.flame_graph else { return Ok(()) };
    let explain = |error: io::Error| Error::runtime(format!("cannot write {}: {error}", path.display()));
    let is_image = path.extension().is_some_and(|extension| extension == "svg");
    let contents = if is_image { draw(profile) } else { Ok(profile.folded_stacks().into_bytes()) };
    contents.and_then(|contents| std::fs::write(path, contents)).map_err(explain)
}

/// An SVG image that a browser can zoom and search.
fn draw(profile: &Profile) -> io::Result<Vec<u8>> {
    // Inferno refuses to draw nothing.
    if profile.total.is_zero() {
        return Ok(profile.flame_graph().into_bytes());
    }
    let (mut style, mut image) = (flamegraph::Options::default(), Vec::new());
    (style.count_name, style.deterministic) = ("µs".to_owned(), true);
    style.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
    flamegraph::from_lines(&mut style, profile.folded_stacks().lines(), &mut image)?;
    image.push(b'\n');
    Ok(image)
}
