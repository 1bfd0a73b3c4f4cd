-- The table library, on plain arrays and through metamethods.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local function plain(...) return { ... } end

local function proxy(...)
  local items = { ... }
  return setmetatable({}, {
    __index = function(_, key) return items[key] end,
    __newindex = function(_, key, value) items[key] = value end,
    __len = function() return #items end,
  })
end

local function forwarding(...)
  local items = { ... }
  return setmetatable({}, { __index = items, __newindex = items, __len = function() return #items end })
end

for _, list in ipairs { plain, proxy, forwarding } do
  local t = list("b", "d")
  table.insert(t, "e")
  table.insert(t, 1, "a")
  table.insert(t, 3, "c")
  gives("a,b,c,d,e|bc|", table.concat(t, ","), table.concat(t, "", 2, 3), table.concat(t, ",", 3, 2))
  gives("e|a|c|nil", table.remove(t), table.remove(t, 1), table.remove(t, 2), table.remove(t, 3))
  gives("b|d", table.unpack(t))
  gives("nil|b|d|nil", table.unpack(t, 0, 3))
  gives("nil", table.remove(list()))
  gives("1 2.5", table.concat(list(1, 2.5), " "))
  gives("1|1|2|3", table.unpack(table.move(list(1, 2, 3), 1, 3, 2)))
  gives("2|3|3", table.unpack(table.move(list(1, 2, 3), 2, 3, 1)))
  gives("9|1|2", table.unpack(table.move(list(1, 2), 1, 2, 2, list(9))))
  fails("position out of bounds", table.insert, t, 4, "x")
  fails("position out of bounds", table.remove, t, 4)
  fails("invalid value (table) at index 2 in table for 'concat'", table.concat, list(1, {}))

  for _, size in ipairs { 0, 1, 2, 3, 4, 7, 50, 500 } do
    local numbers, mixed, words = list(), list(), list()
    for i = 1, size do
      numbers[i] = i * 7919 % 101
      mixed[i] = i % 2 == 0 and numbers[i] or numbers[i] / 3
      words[i] = tostring(numbers[i])
    end
    for _, items in ipairs { numbers, mixed, words } do
      table.sort(items)
      for i = 2, size do assert(items[i - 1] <= items[i]) end
      table.sort(items, function(a, b) return a > b end)
      for i = 2, size do assert(items[i - 1] >= items[i]) end
      assert(#items == size)
    end
  end
  fails("invalid order function for sorting", table.sort, list(1, 2, 3, 4, 5), function() return true end)
  fails("attempt to compare", table.sort, list(1, "a", 2))
end

gives("3|0", table.pack(1, nil, nil).n, table.pack().n)
fails("wrong number of arguments to 'insert'", table.insert, {})
fails("too many results to unpack", table.unpack, {}, 1, 1e7)
fails("destination wrap around", table.move, {}, 1, 2, math.maxinteger)
fails("table expected, got string", table.insert, "text", 1)
fails("object length is not an integer", table.concat, setmetatable({}, { __len = function() return "x" end }))
fails("attempt to yield across", coroutine.wrap(function() table.sort({ 1, 2 }, coroutine.yield) end))

-- Equal elements end in the order that Lua 5.4 leaves them in, and `__lt` serves as the order.
local ranked = { __lt = function(a, b) return a.rank < b.rank end }
local items = {}
for i = 1, 12 do items[i] = setmetatable({ rank = i % 3, id = i }, ranked) end
table.sort(items)
for i, item in ipairs(items) do items[i] = item.id end
gives("12 9 3 6 1 4 7 10 2 8 11 5", table.concat(items, " "))

-- An order function may shrink or grow the array under the sort.
local victim = {}
for i = 1, 200 do victim[i] = i * 31 % 200 end
pcall(table.sort, victim, function(a, b)
  victim[#victim + 1] = 0
  collectgarbage("step")
  return a < b
end)
assert(#victim > 200)

-- Lists that `==` calls equal are moved as if they overlap.
local shared, alias = { 1, 2, 3 }, { __eq = function() return true end }
alias.__index, alias.__newindex = shared, shared
table.move(setmetatable({}, alias), 1, 3, 2, setmetatable({}, alias))
gives("1|1|2|3", table.unpack(shared))

local large = {}
for i = 1, 70000 do large[i] = i * 7919 % 70001 end
table.sort(large)
table.insert(large, 1, 0)
assert(table.remove(large, 2) == 1)
for i = 2, #large do assert(large[i] == i) end
