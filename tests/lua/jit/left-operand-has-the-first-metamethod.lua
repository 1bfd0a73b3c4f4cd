-- In `1 + object`, a metamethod of numbers comes before the object's.

local object = setmetatable({}, { __add = function() return "object" end })
local function add(value) return 1 + value end

for _ = 1, 5000 do assert(add(object) == "object") end
debug.setmetatable(0, { __add = function() return "number" end })
for _ = 1, 5000 do assert(add(object) == "number") end
debug.setmetatable(0, nil)
