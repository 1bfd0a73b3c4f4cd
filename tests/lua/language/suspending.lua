-- Yielding inside protected calls, metamethods, iterators and closing handlers.

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local yield = coroutine.yield

--- Runs a function, answering each yield with what it yielded. Gives the number of yields, then the results.
local function drive(body)
  local thread, yields = coroutine.create(body), -1
  local results = { n = 1 }
  repeat
    results = table.pack(assert(coroutine.resume(thread, table.unpack(results, 2, results.n))))
    yields = yields + 1
    collectgarbage("step")
  until coroutine.status(thread) == "dead"
  return yields, table.unpack(results, 2, results.n)
end

local function closer(action) return setmetatable({}, { __close = action }) end

gives("2|true|true|1|nil", drive(function() return pcall(xpcall, yield, error, yield(1, nil)) end))

-- After a resume, a throw reaches the innermost handler that is still in force.
gives("3|false|outer(inner(a)b)", drive(function()
  return xpcall(function()
    local _, err = xpcall(function() error(yield("a"), 0) end, function(err) return "inner(" .. err .. ")" end)
    pcall(yield)
    error(err .. yield("b"), 0)
  end, function(err) return "outer(" .. err .. ")" end)
end))

do -- A caught value is held across a yield, and rethrown as itself.
  local thrown = {}
  gives("1|true", drive(function()
    return thrown == select(2, pcall(function()
      local _, caught = pcall(error, thrown)
      yield()
      error(caught)
    end))
  end))
end

do -- Every metamethod.
  local metatable = {}
  for event in ("index add sub mul div mod pow idiv band bor bxor shl shr unm bnot len concat call"):gmatch("%a+") do
    metatable["__" .. event] = function() return yield(event) end
  end
  function metatable.__newindex(object, key, value) rawset(object, key, yield(value)) end
  function metatable.__eq() return yield(1) end
  function metatable.__lt() return yield(nil) end
  function metatable.__le() return yield(0) end
  local a, b = setmetatable({}, metatable), setmetatable({}, metatable)
  gives("7|add|sub|mul|div|mod|pow|idiv", drive(function() return a + 1, 1 - a, 2 * a, a / b, a % 2, a ^ 2, a // b end))
  gives("7|band|bor|bxor|shl|shr|unm|bnot", drive(function() return a & 1, 1 | a, a ~ b, a << 1, a >> b, -a, ~a end))
  gives("5|index|index|len|call|5", drive(function() a.stored = 5 return a.x, a[1], #a, a(), a.stored end))
  gives("2|<concat", drive(function() return "<" .. "" .. (a .. "x" .. b .. 1 .. 2) end))
  gives("5|true|false|false|true|true", drive(function() return a == b, a ~= b, a < b, a >= 1, not (1 > a) end))
end

gives("5|6", drive(function()
  local function step(limit, i) return yield(i < limit and i + 1 or nil) end
  local sum = 0
  for i in pairs(setmetatable({}, { __pairs = function() return step, yield(3), 0 end })) do sum = sum + i end
  return sum
end))

-- Results wait while a closing handler yields.
gives("2|1|nil|3", drive(function()
  local _ <close> = closer(function() yield("dropped") end)
  do local _ <close> = closer(yield) end
  return table.unpack({ 1, nil, 3 }, 1, 3)
end))

-- So does an error in flight, which the next handler gets, or its replacement.
gives("3|false|second|first|first|second", drive(function()
  local log = {}
  local ok, err = pcall(function()
    local _ <close> = closer(function(_, err) log[3] = yield(err) end)
    local _ <close> = closer(function(_, err) log[2] = yield(err) error("second", 0) end)
    local _ <close> = closer(function(_, err) pcall(error, "unrelated") log[1] = yield(err) end)
    error("first", 0)
  end)
  return ok, err, table.unpack(log)
end))
