-- A generator: the coroutine pauses deep inside its recursion.
local function permute(list, count)
  if count <= 1 then return coroutine.yield(list) end
  for i = 1, count do
    list[i], list[count] = list[count], list[i]
    permute(list, count - 1)
    list[i], list[count] = list[count], list[i]
  end
end

local function permutations(list)
  return coroutine.wrap(function() permute(list, #list) end)
end

for order in permutations { "new", "half", "full" } do
  print(table.concat(order, " -> "))
end
