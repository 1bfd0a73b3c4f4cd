-- A suspended frame keeps invalid code, but not the constants that it held. No later collection may look at them.

local function suspend()
  -- So large that the system takes its pages back.
  local constant = ("x"):rep(40 << 20)
  local compare = coroutine.wrap(function(other)
    while true do other = coroutine.yield(other == constant) end
  end)
  for _ = 1, 20000 do assert(not compare("small")) end
  constant = "small"
  return compare
end

local compare = suspend()
for _ = 1, 3 do collectgarbage() end
assert(compare("small"))
