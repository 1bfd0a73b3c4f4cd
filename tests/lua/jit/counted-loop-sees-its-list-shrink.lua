-- A loop up to `#list` checks no bounds only while the list keeps its length, and only for indices within it.

local function sum(list, offset, shrink_at)
  local total = 0
  for index = 1, #list do
    if index == shrink_at then
      list[#list] = nil
      total = total + #list
    end
    total = total + (list[index] or 100) + (list[index - 1] or 1000) + (list[index + offset] or 10000)
  end
  return total
end

for _ = 1, 30000 do assert(sum({ 1, 2, 3 }, 1) == 6 + 1003 + 10005) end
for _ = 1, 30000 do assert(sum({ 1, 2, 3 }, 1, 2) == 2 + 103 + 1003 + 20002) end

-- The last turn is the last, though a step past it wraps around.
local turns = 0
for _ = 1, 30000 do
  for _ = math.maxinteger - 2, math.maxinteger do turns = turns + 1 end
  for _ = math.mininteger + 5, math.mininteger, -2 do turns = turns + 1 end
end
assert(turns == 30000 * 6)
