-- Holes are shed once traversals have passed them eight times, and that decides the order of later keys.
-- A step that the interpreter takes again, after an exit, must not count twice.

local function count(map)
  local keys = 0
  for _ in pairs(map) do keys = keys + 1 end
  return keys
end

local record = { a = 1, b = 2 }
for _ = 1, 100000 do assert(count(record) == 2) end

local map = {}
for index = 1, 1000 do map[index] = index end
map[0.5] = true
for index = 1, 1000 do map[index] = nil end
for _ = 1, 7 do assert(count(map) == 1) end
map[500] = true
assert(next(map) == 500)
