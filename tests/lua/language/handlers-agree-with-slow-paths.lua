-- The interpreter's leaves, fused pairs and checkpoints do what the slow paths do.

-- Code with no loop and no call takes no native stack, however long it is and wherever it jumps.
local straight = load("local x, yes = 0, true " .. ("x = x + 1 if not yes then x = 0 end "):rep(100000) .. "return x")
assert(straight() == 100000)

-- Nor does a long run of returns.
local function descend(depth) if depth > 0 then descend(depth - 1) end end
descend(150000)

-- When the second of a pair fails, the first has run once and the error is the second's.
local reads = 0
local counted = setmetatable({}, { __index = function() reads = reads + 1 end })
local function chain(t)
  return t.first
    .second
end
assert(chain { first = { second = 1 } } == 1)
for _, t in ipairs { counted, { first = 1 } } do
  local _, message = pcall(chain, t)
  assert(message:find(":16: attempt to index a %a+ value %(field 'first'%)"), message)
end
assert(reads == 1)

-- One store meets several shapes, a field that holds nil, and a __newindex.
local function store(t, value) t.x = value return t end
local log = {}
local logged = { __newindex = function(_, key, value) log[#log + 1] = key .. value end }
for round = 1, 3 do
  assert(store({ x = 0 }, round).x == round and store({ y = 0, x = 0 }, round).y == 0)
  assert(store({}, round).x == round and store({ x = nil }, round).x == round)
  assert(store(setmetatable({ x = 0 }, logged), round).x == round)
  assert(store(store(setmetatable({ x = 0 }, logged), nil), round).x == nil)
end
assert(table.concat(log, " ") == "x1 x2 x3")

-- A store in place is noticed when its table is a metatable.
local class = { __index = { kind = "old" } }
local object = setmetatable({}, class)
for _, kind in ipairs { "a", "b", "c" } do
  local key = "__index"
  class[key] = { kind = kind }
  assert(object.kind == kind)
end

-- A method lies further up than a leaf looks, and one call reaches different functions.
local deep = { name = function() return "deep" end }
for _ = 1, 12 do deep = setmetatable({}, { __index = deep }) end
local names = {}
for index, receiver in ipairs { deep, { name = function() return "own" end }, { name = type }, deep } do
  names[index] = receiver:name()
end
assert(table.concat(names, " ") == "deep own table deep")

-- An integer meets a float exactly, whatever its size.
for _, integer in ipairs { 3, -(1 << 31), 1 << 31, (1 << 53) + 1, math.maxinteger } do
  local float = integer + 0.0
  local is_exact = math.tointeger(float) == integer
  assert((integer == float) == is_exact and (integer <= float and float <= integer) == is_exact)
  assert(integer * 1.0 == float and not (integer < 0 / 0))
end
assert(999999999999999999 + 1 == 1000000000000000000 and math.type(9223372036854775808) == "float")
