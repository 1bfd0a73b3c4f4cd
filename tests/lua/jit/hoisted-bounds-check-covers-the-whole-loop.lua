local list = {}
for i = 1, 50 do list[i] = i end
local function sum(first, last, offset)
  local total = 0
  for i = first, last do total = total + (list[i + offset] or 1000) + (list[51 - i] or 1000) end
  return total
end
local function warm() for _ = 1, 5000 do assert(sum(1, 40, 10) == 40 * 61) end end
warm()
assert(sum(1, 41, 10) == 40 * 61 + 1010)
warm()
assert(sum(-1, 3, 10) == 9 + 10 + 2000 + 3 * 61)
