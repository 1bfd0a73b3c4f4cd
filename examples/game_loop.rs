//! A game loop. Script classes extend the host's `Body`, and a coroutine directs the scene from frame to frame.

use perilune::{AnyUserData, Class, Lua, ObjectLike, Result, Table, UserData, userdata_impl};

const SCRIPT: &str = r#"
local Ball = Body:extend()

function Ball:update(seconds)
  self.speed = self.speed - 30 * seconds
  Body.update(self, seconds)
  if self.height < 0 then self.height, self.speed = 0, -self.speed * 0.8 end
end

local Balloon = Body:extend()

function Balloon:init() self.speed = 12 end

local function wait(frames)
  for _ = 1, frames do coroutine.yield() end
end

local function direct()
  coroutine.yield("Ball", "o", 36)
  wait(4)
  coroutine.yield("Balloon", "Q", 0)
  wait(24)
end

return { Ball = Ball, Balloon = Balloon, direct = direct }
"#;

const FRAME_SECONDS: f64 = 0.1;
const COLUMNS: usize = 40;

#[derive(UserData)]
struct Body {
    #[lua(get)]
    symbol: char,
    height: f64,
    speed: f64,
}

#[userdata_impl]
impl Body {
    #[lua(infallible)]
    fn update(&mut self, seconds: f64) {
        self.height += self.speed * seconds;
    }
}

fn main() -> Result<()> {
    let lua = Lua::new();
    lua.globals().set("Body", lua.class::<Body>()?)?;
    let scene: Table = lua.load(SCRIPT).set_name("=scene").eval()?;
    let director = lua.create_thread(scene.get("direct")?)?;
    let mut bodies: Vec<AnyUserData> = Vec::new();

    while director.is_resumable() {
        if let (Some::<String>(class), Some(symbol), Some(height)) = director.resume(())? {
            bodies.push(scene.get::<Class<Body>>(class)?.instantiate(Body { symbol, height, speed: 0.0 }, ())?);
        }
        let mut row = [' '; COLUMNS];
        for body in &bodies {
            body.call_method::<()>("update", FRAME_SECONDS)?;
            let body = body.borrow::<Body>()?;
            row[(body.height as usize).min(COLUMNS - 1)] = body.symbol;
        }
        println!("|{}|", String::from_iter(row));
    }
    Ok(())
}
