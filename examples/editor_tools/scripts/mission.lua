local radio = require "radio"

local M = {}

--- Brakes whenever the fall is faster than is safe at this altitude.
---@param lander Lander
function M.steer(lander)
  local safe = 1 + math.sqrt(GRAVITY * lander.altitude)
  if lander.speed > safe and not lander:burn(lander.speed - safe) then
    radio.send { text = "out of fuel", urgent = true }
  end
end

---@param lander Lander
function M.landed(lander)
  radio.send { text = ("down at %.1f m/s"):format(lander.speed) }
end

return M
