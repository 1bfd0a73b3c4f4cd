-- Keeps two million objects in a table with weak values and in one with weak keys, while a frame loop replaces some
-- of them and then drops half at once. Prints the longest gap between two batches, in milliseconds.
--
-- The table with weak keys gains none, since a hash part that grows is rebuilt in one piece, whether or not it is weak.
local GROUPS, GROUP_SIZE, BATCHES = 2000, 1000, 150000

local by_number = setmetatable({}, { __mode = "v" })
local notes = setmetatable({}, { __mode = "k" })

local live = {}
for group = 1, GROUPS do
  local members = {}
  for index = 1, GROUP_SIZE do
    local object = { x = index, y = group }
    members[index], by_number[(group - 1) * GROUP_SIZE + index], notes[object] = object, object, { owner = object }
  end
  live[group] = members
end
collectgarbage()

local recent, seed, worst = {}, 1, 0 -- luacheck: ignore 241
local last = os.clock()
for batch = 1, BATCHES do
  for index = 1, 100 do recent[index] = { x = index, y = batch } end
  for _ = 1, 40 do
    seed = seed * 16807 % 2147483647
    local group, index, object = seed % #live + 1, seed % 997 + 1, { x = batch, y = batch }
    live[group][index], by_number[(group - 1) * GROUP_SIZE + index] = object, object
  end
  if batch == BATCHES // 4 then
    for group = GROUPS, GROUPS // 2 + 1, -1 do live[group] = nil end
  end
  local now = os.clock()
  worst, last = math.max(worst, now - last), now
end
assert(by_number[1] == live[1][1] and notes[live[1][GROUP_SIZE]].owner.y == 1)
assert(by_number[GROUPS * GROUP_SIZE] == nil)
print(string.format("%.2f", worst * 1000))
