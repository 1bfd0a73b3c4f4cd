-- A table that each turn of a loop replaces is still a new one each turn, to whatever gets to see it.

local kept, previous = {}, nil
local point = { x = 0 }
for turn = 1, 200000 do
  if turn > 150000 and turn % 10000 == 0 then kept[#kept + 1] = point end
  if turn == 199999 then previous = point end
  point = { x = point.x + 1 }
end
assert(point.x == 200000 and previous.x == 199998 and #kept == 5)
for index, old in ipairs(kept) do assert(old.x == 150000 + index * 10000 - 1) end

local function chain(length)
  local node = { depth = 0 }
  for turn = 1, length do node = { depth = node.depth + 1, below = turn % 2 == 0 and node or false } end
  return node
end
for _ = 1, 20000 do
  local top = chain(6)
  assert(top.depth == 6 and top.below.depth == 5 and top.below.below == false)
end
