-- Any value can be thrown, and <close> runs on the way out.
local function burn(fuel)
  local _ <close> = setmetatable({}, {
    __close = function() print("valve closed") end,
  })
  if fuel < 10 then error { reason = "low fuel", left = fuel } end
end

local _, problem = pcall(burn, 3)
print("caught: " .. problem.reason .. ", " .. problem.left .. " left")

-- An error that nothing catches is marked at its line.
local lander = { legs = 4 }
print(lander.engine.thrust)
