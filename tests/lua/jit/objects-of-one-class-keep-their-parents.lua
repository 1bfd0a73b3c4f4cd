-- Objects whose `__index` is a record share a class, but each reads its own parent.
local function scope(parent, name, value) return setmetatable({ [name] = value }, { __index = parent }) end
local scopes = {}
for i = 1, 30 do
  local root = { depth = i }
  if i % 5 == 0 then for k = 1, 200 do root["k" .. k] = k end end
  scopes[i] = scope(scope(root, "middle", -i), "own", i)
end
local function read(it) return it.depth, it.middle, it.own, it.absent end
for round = 1, 100000 do
  local i = round % 30 + 1
  local depth, middle, own, absent = read(scopes[i])
  assert(depth == i and middle == -i and own == i and absent == nil)
end

getmetatable(scopes[10]).__index = { depth = "other" }
getmetatable(scopes[11]).__index = function(_, key) return key end
getmetatable(scopes[12]).__index = nil
getmetatable(scopes[13]).__index.absent = true
for _ = 1, 3000 do
  assert(read(scopes[10]) == "other" and read(scopes[11]) == "depth" and read(scopes[12]) == nil)
  assert(select(4, read(scopes[13])) == true and read(scopes[14]) == 14)
end
