//! A game loop whose script can be edited while it runs.
//! Run `cargo run --example live_coding [FRAMES]`, and save `examples/live_coding.lua`.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use perilune::{Function, Lua, Registry, Watcher};

const FRAME: Duration = Duration::from_millis(40);

fn main() -> perilune::Result<()> {
    let frames =
        std::env::args().nth(1).map_or(Ok(u64::MAX), |count| count.parse()).map_err(perilune::Error::external)?;
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/live_coding.lua");

    let registry = Registry::new();
    let watcher = Watcher::new(&registry, |error| eprintln!("\n{error}"))?;
    let lua = Lua::new();
    lua.boot(&watcher.watch("game", &script)?)?;
    println!("Edit {} and save it.", script.display());

    // These handles stay good: a reload changes the code in the functions that they name.
    let (update, draw): (Function, Function) = (lua.export("game", "update")?, lua.export("game", "draw")?);
    for _ in 0..frames {
        // Between two frames, no script is halfway through anything.
        match lua.apply(&registry) {
            Ok(reports) => reports.iter().for_each(|report| println!("\n{report}")),
            Err(error) => eprintln!("\n{error}"),
        }
        // A faulty edit costs frames until it is mended, but not the game.
        let frame = update.call::<()>(FRAME.as_secs_f64()).and_then(|()| draw.call::<String>(()));
        print!("\r{:<78}", frame.unwrap_or_else(|error| error.message()));
        std::io::stdout().flush()?;
        std::thread::sleep(FRAME);
    }
    println!();
    Ok(())
}
