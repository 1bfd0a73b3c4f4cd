-- A weak table that does not escape still loses its dead entries.

local function forgets(collects)
  local weak = setmetatable({ {} }, { __mode = "v" })
  if collects then collectgarbage() end
  return weak[1] == nil
end

for round = 1, 5000 do
  local collects = round % 500 == 1
  assert(forgets(collects) or not collects)
end
