-- Weak tables and ephemerons, in both modes of the collector.

local function count(map)
  local total = 0
  for _ in pairs(map) do total = total + 1 end
  return total
end

local function weak(mode) return setmetatable({}, { __mode = mode }) end

for _, mode in ipairs({ "incremental", "generational" }) do
  collectgarbage(mode)
  local kept = {}

  do -- Objects go from every part of a table. Strings, numbers and builtins stay.
    local values = weak("v")
    values[1], values.field, values[2.5], values[kept] = {}, {}, function() return values end, {}
    values[2], values.text, values.number, values.builtin = kept, ("x"):rep(100), 1, print
    collectgarbage()
    assert(count(values) == 4 and values[2] == kept and values.text == ("x"):rep(100))
  end

  do -- A value does not keep its own key alive.
    local keys = weak("k")
    do
      local key = {}
      keys[key], keys[kept], keys.name = { key }, { "kept" }, { "named" }
    end
    collectgarbage()
    assert(count(keys) == 2 and keys[kept][1] == "kept" and keys.name[1] == "named")
  end

  do -- A chain of ephemerons lives exactly as long as its head.
    local links, head = weak("k"), {}
    for _ = 1, 300 do
      local earlier = {}
      links[earlier], head = head, earlier
    end
    collectgarbage()
    assert(count(links) == 300)
    head = nil
    collectgarbage()
    assert(count(links) == 0)
  end

  do -- With both weak, either end takes the entry away, and a long key goes with its value at once.
    local both = weak("kv")
    both[kept], both[{}], both[("a"):rep(50)] = {}, kept, kept
    collectgarbage()
    local before = collectgarbage("count")
    both[("b"):rep(1 << 20)] = {}
    collectgarbage()
    assert(count(both) == 1 and next(both) == ("a"):rep(50) and collectgarbage("count") < before + 512)
  end

  do -- A table follows changes of its mode.
    local metatable = {}
    local changing = setmetatable({ {} }, metatable)
    collectgarbage()
    assert(changing[1])
    metatable.__mode = "v"
    collectgarbage()
    assert(not changing[1])
    metatable.__mode, changing[1] = nil, {}
    collectgarbage()
    assert(changing[1])
  end

  do -- Allocation alone clears an entry.
    local values = weak("v")
    values[1] = {}
    repeat local _ = {} until not values[1]
  end
end

do -- A metamethod that a weak metatable has lost is gone, though a finalizer revives it.
  local metatable, revived = setmetatable({}, { __mode = "v" })
  local index = setmetatable({ x = 1 }, { __gc = function(self) revived = self end })
  metatable.__index = index
  local object = setmetatable({}, metatable)
  assert(object.x == index.x)
  index = nil
  collectgarbage()
  assert(revived and metatable.__index == nil and object.x == nil)
end
