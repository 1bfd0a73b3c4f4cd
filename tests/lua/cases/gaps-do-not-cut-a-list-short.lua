-- A list that is filled by stores keeps what follows a nil. Serialisers and argument wrappers unpack such lists.
local function map(f, ...)
  local results = {}
  for i = 1, select("#", ...) do results[i] = f((select(i, ...))) end
  return table.unpack(results)
end
local function same(x) return x end
for _ = 1, 3000 do map(same, 1, 2, nil, 4) end
print(map(same, "a", "b", nil, "d"))
print(map(same, "a", nil, "c", "d"))
print(#{ [1] = 1, [2] = 2, [4] = 4 })

-- A key that is far off is no part of the list.
local sparse = { "a", "b", "c" }
sparse[100] = "z"
print(#sparse)
