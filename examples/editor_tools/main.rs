//! A host that gives its script authors completion and a debugger: see `docs/editors.md`.
//!
//!     cargo run --example editor_tools                        # lands, by scripts/mission.lua
//!     cargo run --example editor_tools -- --definitions DIR   # writes definitions for the language server
//!     cargo run --example editor_tools -- --debug 4711        # flies for ever, and lets an editor attach

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::thread;
use std::time::Duration;

use perilune::{Debugger, Error, Function, Lua, Result, Table, Typed, UserData, Variadic, userdata_impl};

const GRAVITY: f64 = 1.62;
const STEP_SECONDS: f64 = 0.25;

/// The craft that a mission steers.
#[derive(UserData)]
struct Lander {
    /// In metres.
    #[lua(get)]
    altitude: f64,
    /// Downwards, in metres a second.
    #[lua(get)]
    speed: f64,
    fuel: f64,
}

#[userdata_impl]
impl Lander {
    /// Fires the engine to lose this much speed, and says whether there was fuel for that.
    #[lua(infallible)]
    fn burn(&mut self, speed: f64) -> bool {
        let can_burn = (0.0..=self.fuel).contains(&speed);
        if can_burn {
            (self.speed, self.fuel) = (self.speed - speed, self.fuel - speed);
        }
        can_burn
    }
}

/// What a mission reports.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Message {
    text: String,
    #[serde(default)]
    urgent: bool,
}

fn set_up() -> Result<Lua> {
    let lua = Lua::new();
    let send = lua.create_function(|_, messages: Variadic<Typed<Message>>| {
        messages.iter().for_each(|message| println!("{}{}", message.text, if message.urgent { "!" } else { "" }));
        Ok(messages.len())
    })?;
    lua.register_module("radio", lua.create_table_from([("send", send)])?)?;
    lua.globals().set("GRAVITY", GRAVITY)?;
    Ok(lua)
}

fn fly(lua: &Lua, mission: &Table, pause: Duration) -> Result<()> {
    let craft = lua.create_userdata(Lander { altitude: 100.0, speed: 0.0, fuel: 60.0 })?;
    while craft.borrow::<Lander>()?.altitude > 0.0 {
        mission.get::<Function>("steer")?.call::<()>(&craft)?;
        let mut lander = craft.borrow_mut::<Lander>()?;
        lander.speed += GRAVITY * STEP_SECONDS;
        lander.altitude -= lander.speed * STEP_SECONDS;
        thread::sleep(pause);
    }
    mission.get::<Function>("landed")?.call(craft)
}

/// Whoever connects can run any script, so only this machine may.
fn listen(lua: &Lua, port: u16) -> Result<()> {
    let (debugger, listener) = (Debugger::new(), TcpListener::bind((Ipv4Addr::LOCALHOST, port))?);
    lua.attach_debugger(&debugger)?;
    println!("a debugger can attach at {}", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            if let Err(error) = stream.try_clone().and_then(|input| debugger.serve(input, stream)) {
                eprintln!("the debugger's client has gone: {error}");
            }
        }
    });
    Ok(())
}

fn main() -> Result<()> {
    let (lua, arguments) = (set_up()?, std::env::args().skip(1).collect::<Vec<_>>());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/editor_tools/scripts/mission.lua");
    match &arguments[..] {
        [] => fly(&lua, &lua.load(script).eval()?, Duration::ZERO),
        [option, folder] if option == "--definitions" => {
            let definitions = lua.definitions().with_userdata::<Lander>();
            definitions.document("radio.send", "Calls home, and says how many messages went.", &[]).write(folder)
        }
        [option, port] if option == "--debug" => {
            listen(&lua, port.parse().map_err(Error::external)?)?;
            let mission = lua.load(script).eval()?;
            loop {
                fly(&lua, &mission, Duration::from_millis(20))?;
            }
        }
        _ => Err(Error::runtime("the options are --definitions DIR and --debug PORT")),
    }
}
