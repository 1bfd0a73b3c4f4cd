-- Compiled code notices when the collector clears a field that nothing ever stored to again.

local weak = setmetatable({ kept = {} }, { __mode = "v" })
local holder = { weak.kept }
local function is_there() return weak.kept ~= nil end

for _ = 1, 5000 do assert(is_there()) end
holder[1] = nil
collectgarbage()
assert(not is_there())

-- The same, for a table that becomes weak only after it was compiled in.
local metatable = {}
local later = setmetatable({ held = {} }, metatable)
local function is_held() return later.held ~= nil end

for _ = 1, 5000 do assert(is_held()) end
metatable.__mode = "v"
collectgarbage()
assert(not is_held())
