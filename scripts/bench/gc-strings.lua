-- Keeps two million short strings alive while a frame loop makes new ones, of which a fifth replace old ones.
-- Prints the longest gap between two batches, in milliseconds.
local GROUPS, GROUP_SIZE, BATCHES = 2000, 1000, 100000

local live = {}
for group = 1, GROUPS do
  local members = {}
  for index = 1, GROUP_SIZE do members[index] = "member " .. group * GROUP_SIZE + index end
  live[group] = members
end
collectgarbage()

local recent, seed, worst = {}, 1, 0
local last = os.clock()
for _ = 1, BATCHES do
  for index = 1, 100 do
    seed = seed * 16807 % 2147483647
    recent[index] = "key " .. seed
    if index % 5 == 0 then live[seed % GROUPS + 1][seed % 997 + 1] = recent[index] end
  end
  local now = os.clock()
  worst, last = math.max(worst, now - last), now
end
assert(#live == GROUPS and #recent == 100)
print(string.format("%.2f", worst * 1000))
