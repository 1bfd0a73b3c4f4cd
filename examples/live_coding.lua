-- Edit this file while `cargo run --example live_coding` runs. The ball keeps its place and its count.

local WIDTH <const> = 50

local game = {
  look = { ball = "o", floor = "." },
  ball = { x = 0, direction = 1, bounces = 0 },
}

local speed = 20

function game.update(seconds)
  local ball = game.ball
  ball.x = ball.x + ball.direction * speed * seconds
  if ball.x < 0 or ball.x > WIDTH then
    ball.x = math.max(0, math.min(WIDTH, ball.x))
    ball.direction, ball.bounces = -ball.direction, ball.bounces + 1
  end
end

function game.draw()
  local look, x = game.look, math.floor(game.ball.x)
  return ("|%s%s%s| %d bounces"):format(look.floor:rep(x), look.ball, look.floor:rep(WIDTH - x), game.ball.bounces)
end

return game
