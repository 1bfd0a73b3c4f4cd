-- The code that made the objects of a class stays, and so does the metatable that they shared. The class must still go.
local watch = setmetatable({}, { __mode = "k" })
local function new() return setmetatable({}, { __index = Class }) end
Class = { value = 7 }
watch[Class] = true
local objects = {}
for i = 1, 100000 do objects[i % 8 + 1] = new() end
for i = 1, 8 do objects[i] = nil end
collectgarbage()
assert(new().value == 7)
Class = { value = 8 }
collectgarbage()
collectgarbage()
assert(next(watch) == nil and new().value == 8)
