-- A closure whose tail call is inlined may be collected while its frame runs. An exit must not look at it.

local litter, steps = {}, {}

-- A list's first items lie in its own cell, so these put numbers where a closure had pointers.
local function overwrite_dead_cells()
  collectgarbage()
  for index = 1, 20000 do
    litter[index] = load("return 1") and { index, index + 1 }
    litter[index].first, litter[index].second = index, index
  end
end

local function double(box, step)
  step()
  return box[1] * 2
end

local function make(box)
  return function(step) return double(box, step) end
end

for index, step in ipairs { os.clock, os.time, math.random } do steps[index] = step end
for round = 1, 100000 do
  local is_last = round == 100000
  local item = is_last and 0.25 or 1
  assert(coroutine.wrap(make { item })(is_last and overwrite_dead_cells or steps[round % 3 + 1]) == item * 2)
end
