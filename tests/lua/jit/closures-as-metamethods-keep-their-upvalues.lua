-- Objects whose metamethods are closures of one function share a class, but not their upvalues or their changes.
local function box(n)
  return setmetatable({}, {
    __index = function() return n end,
    __newindex = function(_, _, value) n = value end,
    __call = function(_, more) return n + more, more end,
    __len = function() return n end,
    __lt = function(_, other) return n < other.n end,
    __eq = function(_, other) return n % 2 == other.n % 2 end,
    __concat = function(_, text) return n .. text end,
    __mul = function(left, right) return n * (tonumber(left) or right) end,
  })
end
local boxes = {}
for i = 1, 20 do boxes[i] = box(i) end
local function use(i, key)
  local it, first = boxes[i], boxes[1]
  it[key] = it.n
  return it[key] + it(1) + #it + i * it + (first < it and 1 or 0) + (it == first and 1 or 0) + #(it .. "!")
end
local function expected(i) return 3 * i + 1 + i * i + (i > 1 and 1 or 0) + i % 2 + (i < 10 and 2 or 3) end
for round = 1, 100000 do assert(use(round % 20 + 1, round % 3) == expected(round % 20 + 1)) end

getmetatable(boxes[5]).__len = function() return 105 end
getmetatable(boxes[6]).__len = nil
getmetatable(boxes[7]).__len = getmetatable(boxes[8]).__len
for _ = 1, 3000 do
  assert(use(5, 1) == expected(5) + 100 and use(6, 1) == expected(6) - 6 and use(7, 1) == expected(7) + 1)
  assert(use(8, 1) == expected(8))
end
