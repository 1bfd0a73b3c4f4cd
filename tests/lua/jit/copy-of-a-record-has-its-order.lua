local function copy(source, target)
  for key, value in pairs(source) do target[key] = value end
  return target
end
local function keys(subject)
  local list = {}
  for key in pairs(subject) do list[#list + 1] = tostring(key) end
  return table.concat(list, " ")
end
local function first(source)
  local target = {}
  for key in pairs(source) do
    collectgarbage("step")
    target[key] = true
    break -- luacheck: ignore 512
  end
  return target
end

local map = {}
for _, key in ipairs {"x", "y"} do map[key] = 1 end
for round = 1, 5000 do
  local record, dictionary = copy({"item", x = 1, y = 2}, {[0.5] = true}), copy(map, {[0.5] = true})
  record.z, dictionary.z = 3, 3
  -- Fields come before the hash part.
  assert(keys(record) == "1 x y z 0.5" and keys(dictionary) == "0.5 x y z")
  assert(round % 100 > 0 or first({name = 1}).name)
end
