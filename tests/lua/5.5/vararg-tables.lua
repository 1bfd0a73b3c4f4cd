local function at(key, ...rest) return rest[key] end
local function sum(...rest)
  local total = 0
  for index = 1, rest.n do total = total + (rest[index] or 0) end
  return total
end
local function stored(key, value, ...rest)
  rest[key] = value
  return ...
end
local function kept(...rest) return function() return rest end end

local keys, seen = { -1, 0, 1, 2, 3, 4, 2.0, 2.5, "n", "1", true, math.mininteger, math.maxinteger }, {}
for _ = 1, 3000 do
  for index, key in ipairs(keys) do
    seen[index] = tostring(at(key, "a", nil, "c")) .. "/" .. tostring(select(2, pcall(at, key, "x", "y")))
  end
end
print(table.concat(seen, " "))
print(at(nil), at("n"), sum(), sum(table.unpack({ 1, 2, 3 }, 1, 500)))

-- Reads alone make no table.
collectgarbage("stop")
local before, total = collectgarbage("count"), 0
for round = 1, 100000 do total = total + sum(round, nil, 0.5) end
print(total, collectgarbage("count") - before < 500)
collectgarbage("restart")

for _ = 1, 3000 do stored(1, 2, 3) end
print(stored(2, "new", "a", "b", "c"))
print(stored("n", 4, "a"))
print(pcall(stored, "n", 1.0))
print(pcall(stored, "n", -1))
print(pcall(stored, "n", 1e8 // 1 | 0))
local table_of = kept(1, nil)
print(table_of() == table_of(), table_of().n, table_of()[1])
print(load("return function(...rest) rest = 1 end", "=case"))

local function locals(first, ...)
  for _, item in ipairs { first } do
    for step = 1, 1 do
      for number = 1, 10 do io.write(debug.getlocal(1, number), ", ") end
      print(item, step)
    end
  end
end
locals("first")
