-- The basic functions.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

gives("1|2|nil", assert(1, 2, nil))
fails("assertion failed!", assert, false)
fails("value expected", assert)
gives("false|nil", pcall(assert, nil, nil))
gives("false|text:1: placed", pcall(load("assert(false, 'placed')", "=text")))
gives("false|12", pcall(load("assert(false, 12)", "=text")))

gives("false|nil", pcall(error))
gives("false|12", pcall(error, 12))
gives("false|bare", pcall(error, "bare", 0))
gives("false|text:1: one", pcall(load("error('one')", "=text")))
gives("false|text:2: two", pcall(load("local function f() error('two', 2) end\nf()", "=text")))
gives("false|far", pcall(error, "far", 1000))

gives("true|3|4", pcall(select, 2, 2, 3, 4))
gives("true|false|attempt to call a nil value", pcall(pcall, nil))
gives("true|b|a", xpcall(function(a, b) return b, a end, error, "a", "b"))
gives("false|handled x", xpcall(error, function(err) return "handled " .. err, "dropped" end, "x"))
fails("function expected, got no value", xpcall, print)

gives("3", select("#", nil, nil, nil))
gives("b|c", select(-2, "a", "b", "c"))
gives("", select(5, "a"))
fails("index out of range", select, 0)
fails("index out of range", select, -2, "a")

gives("255|35|-5|nil|nil", tonumber("ff", 16), tonumber("Z", 36), tonumber(" -101 ", 2), tonumber("2", 2), tonumber(""))
gives("16|100.0|nil|nil", tonumber("0x10"), tonumber(" 1e2 "), tonumber("1 2"), tonumber({}))
fails("base out of range", tonumber, "1", 37)
fails("string expected, got number", tonumber, 1, 10)

gives("nil|true|-0.0|1e+100", tostring(nil), tostring(true), tostring(-0.0), tostring(1e100))
assert(tostring(setmetatable({}, { __name = "Point" })):find("^Point: "))
gives("shown", tostring(setmetatable({}, { __tostring = function() return "shown" end })))
fails("'__tostring' must return a string", tostring, setmetatable({}, { __tostring = function() return {} end }))
gives("nil|number|function|thread", type(nil), type(1), type(type), type(coroutine.create(type)))

do -- Raw access ignores every metamethod.
  local trap = { __index = error, __newindex = error, __len = error, __eq = error }
  local a, b = setmetatable({ 1 }, trap), setmetatable({}, trap)
  gives("nil|1|false|3", rawget(a, "x"), rawlen(a), rawequal(a, b), rawlen("abc"))
  assert(rawequal(rawset(a, "x", 2), a) and a.x == 2)
  fails("table or string expected", rawlen, 1)
  fails("index is NaN", rawset, a, 0 / 0, 1)
end

do -- A protected metatable.
  local locked = setmetatable({}, { __metatable = false })
  gives("false", getmetatable(locked))
  fails("cannot change a protected metatable", setmetatable, locked, nil)
  fails("nil or table expected, got no value", setmetatable, {})
end

do -- Iteration.
  gives("nil", next({}))
  fails("invalid key to 'next'", next, {}, "absent")
  gives("1|2|3", pairs(setmetatable({}, { __pairs = function() return 1, 2, 3, 4 end })))
  local sum = 0
  for i, item in ipairs(setmetatable({ 10 }, { __index = function(_, i) return i < 4 and 1 or nil end })) do
    sum = sum + i * item
  end
  assert(sum == 15)
  local shrinking, seen = { 1, 2, 3, a = 4, b = 5, [2.5] = 6 }, 0
  for key, value in pairs(shrinking) do
    shrinking[key], seen = nil, seen + value
    collectgarbage()
  end
  assert(seen == 21 and next(shrinking) == nil)
end

do -- Loading.
  local pieces = { "return ", 4, "2", "", "never read" }
  gives("42", load(function() return table.remove(pieces, 1) end)())
  gives("7", load("return x", "text", "t", { x = 7 })())
  gives("nil", load("return _ENV", "text", "t", nil)())
  gives("nil|text:1: unexpected symbol near <eof>", load("x =", "=text"))
  gives("nil|attempt to load a text chunk (mode is 'b')", load("", "text", "b"))
  gives("nil|attempt to load a binary chunk (mode is 't')", load(string.dump(gives), "text", "t"))
  assert(select(2, load(function() return {} end)):find("reader function must return a string"))
end

fails("string expected, got no value", warn)
fails("bad argument #2 to 'warn' (string expected, got table)", warn, "a", {})
