-- A new field can rebuild the hash part, which takes its integer keys to a new array.

local function touch(list)
  local first = list[1]
  list.added = true
  list[1] = first + 1
end

for round = 1, 5000 do
  local list = { 1, [tostring(round % 3)] = true }
  for index = 60, 46 - round % 20, -1 do list[index] = index end
  touch(list)
  assert(list[1] == 2)
end
