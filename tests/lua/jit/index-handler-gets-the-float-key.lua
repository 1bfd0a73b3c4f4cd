-- A float that indexes a list reaches `__index` as the float that it was.

local list = setmetatable({ "integer", "integer" }, { __index = function(_, key) return math.type(key) end })
local function get(key) return list[key] end

for round = 1, 5000 do
  local key = ({ 1, 2, 3.0 })[round % 3 + 1]
  assert(get(key) == (key == 3 and "float" or "integer"))
end
