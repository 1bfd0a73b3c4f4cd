-- While no metatable has a metamethod, compiled code does not look for it.
local Class = {}
local function subjects() return { setmetatable({}, Class), setmetatable({ x = 1 }, Class), { y = 1 }, {} } end
local function store(t, key) t[key] = 1 t[key] = nil end
local function length(t) return #t end
local function same(a, b) return a == b end
local list = subjects()
for i = 1, 100000 do
  local t = list[i % 4 + 1]
  store(t, i % 3 + 1)
  assert(length(t) == 0 and same(t, list[1]) == (i % 4 == 0))
end

local stores = 0
Class.__newindex = function() stores = stores + 1 end
store(list[1], 1)
assert(stores == 2)
rawset(Class, "__len", function() return 5 end)
assert(length(list[2]) == 5)

-- In the middle of a compiled loop.
local equal = 0
for i = 1, 100000 do
  if i == 99991 then setmetatable(list[3], { __eq = function() return true end }) end
  if same(list[3], list[4]) then equal = equal + 1 end
end
assert(equal == 10)
