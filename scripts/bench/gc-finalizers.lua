-- Keeps two million objects with finalizers alive while a frame loop replaces some, and then drops half of them at
-- once. Prints the longest gap between two batches, in milliseconds.
local GROUPS, GROUP_SIZE, BATCHES = 2000, 1000, 100000

local finalized = 0
local Resource = { __gc = function() finalized = finalized + 1 end }

local live = {}
for group = 1, GROUPS do
  local members = {}
  for index = 1, GROUP_SIZE do members[index] = setmetatable({ x = index, y = group }, Resource) end
  live[group] = members
end
collectgarbage()

local recent, seed, worst = {}, 1, 0 -- luacheck: ignore 241
local last = os.clock()
for batch = 1, BATCHES do
  for index = 1, 100 do recent[index] = { x = index, y = batch } end
  for _ = 1, 40 do
    seed = seed * 16807 % 2147483647
    live[seed % #live + 1][seed % 997 + 1] = setmetatable({ x = batch, y = batch }, Resource)
  end
  if batch == BATCHES // 4 then
    for group = GROUPS, GROUPS // 2 + 1, -1 do live[group] = nil end
  end
  local now = os.clock()
  worst, last = math.max(worst, now - last), now
end
assert(finalized > GROUPS * GROUP_SIZE // 2)
print(string.format("%.2f", worst * 1000))
