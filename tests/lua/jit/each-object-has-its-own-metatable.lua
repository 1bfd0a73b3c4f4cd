-- Compiled code shares the metatables that a constructor makes. No script may be able to tell.
local Class = { kind = "plain" }
local function new(n) return setmetatable({ n = n }, { __index = Class }) end
local objects = {}
local function fill() for i = 1, 100000 do objects[i % 50 + 1] = new(i) end end
local function kind(object) return object.kind end

fill()
collectgarbage()
for i = 1, 100000 do assert(kind(objects[i % 50 + 1]) == "plain") end
local first, second = getmetatable(objects[1]), debug.getmetatable(objects[2])
assert(first ~= second and first == getmetatable(objects[1]) and second == getmetatable(objects[2]))
assert(next(first) == "__index" and next(first, "__index") == nil and first.__index == Class)
first.__index = { kind = "changed" }
collectgarbage()
assert(kind(objects[1]) == "changed" and kind(objects[2]) == "plain" and kind(objects[3]) == "plain")
assert(kind(new(0)) == "plain")

-- Compiled code asks too.
fill()
local seen, count = {}, 0
for i = 1, 100000 do
  local metatable = getmetatable(objects[i % 50 + 1])
  if not seen[metatable] then seen[metatable], count = true, count + 1 end
end
assert(count == 50)
