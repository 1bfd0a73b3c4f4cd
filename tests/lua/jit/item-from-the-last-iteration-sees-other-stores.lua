-- `sums[i - 1]` is what the last iteration stored, unless a store through another name has replaced it.
local function prefix(sums, other, n)
  for i = 2, n do
    sums[i] = sums[i - 1] + i
    other[i] = 1
  end
  return sums[n]
end
local function list() local t = {} for i = 1, 100 do t[i] = 1 end return t end
local sums, other = list(), list()
for _ = 1, 3000 do assert(prefix(sums, other, 100) == 5050) end
assert(prefix(sums, sums, 100) == 1 and sums[99] == 1)
sums[1] = 0.5
assert(prefix(sums, other, 100) == 5049.5)

local function steps(t, n)
  for i = n - 1, 1, -1 do
    if i % 3 == 0 then t[i] = t[i + 1] + 2 elseif i % 3 == 1 then t[i] = t[i + 1] - 1 end
  end
  return t[1], t[3], t[6]
end
for _ = 1, 3000 do
  local first, third, sixth = steps(list(), 100)
  assert(first == 0 and third == 2 and sixth == 2)
end
