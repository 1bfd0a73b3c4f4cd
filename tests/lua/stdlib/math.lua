-- The math library.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local min, max = math.mininteger, math.maxinteger

gives("3|-4|4|-3|1e+100|5", math.floor(3.7), math.floor(-3.5), math.ceil(3.2), math.ceil(-3.5), math.floor(1e100),
  math.floor("5.5"))
gives("3|3.5|" .. min, math.abs(-3), math.abs(-3.5), math.abs(min))
gives("-1|1|-1.5|0", math.fmod(-7, 2), math.fmod(7, -2), math.fmod(-7.5, 2), math.fmod(min, -1))
gives("3|0.5", math.modf(3.5))
gives("-inf|0.0", math.modf(-math.huge))
gives("5|0.0", math.modf(5))
gives("2.5|1|1|" .. max, math.max(1, 2.5, 2), math.min(3, 1, 1.0), math.max(1), math.min(max, 2 ^ 63))
gives("b", math.max("a", "b"))
gives("3|nil|8|nil", math.tointeger(3.0), math.tointeger(3.5), math.tointeger("8"), math.tointeger({}))
gives("integer|float|nil", math.type(1), math.type(1.0), math.type("1"))
gives("true|false", math.ult(1, -1), math.ult(-1, 1))
gives("3.0|3.0|2.0|0.0|4.0|1.0", math.log(8, 2), math.log(1000, 10), math.log(9, 3), math.log(1), math.sqrt(16),
  math.exp(0))
gives("180.0|3.1415926535898|0.78539816339745", math.deg(math.pi), math.rad(180), math.atan(1))
gives("3.1415926535898|1.0|0.0", math.atan(0, -1), math.cos(0), math.tan(math.asin(math.sin(math.acos(1)))))
fails("bad argument #2 to 'math.fmod' (zero)", math.fmod, 1, 0)
fails("bad argument #2 to 'math.fmod' (number expected, got table)", math.fmod, {}, {})
fails("value expected", math.max)
fails("number expected, got table", math.floor, {})

-- A seed gives Lua 5.4's sequence.
gives("42|0", math.randomseed(42))
gives("50|0|-7059243630996204619|0.0096006865506838", math.random(100), math.random(-5, 5),
  math.random(0), math.random())
local first, second = math.randomseed()
local drawn = math.random(0)
math.randomseed(first, second)
assert(math.random(0) == drawn and math.random(7, 7) == 7 and math.random(min, max))
fails("interval is empty", math.random, 2, 1)
fails("wrong number of arguments", math.random, 1, 2, 3)

-- The functions that Lua 5.4 keeps for 5.3's sake.
gives("8.0|2.0|12.0|1.0|0.0|0.0|0.0", math.pow(2, 3), math.log10(100), math.ldexp(3, 2), math.cosh(0), math.sinh(0),
  math.tanh(0), math.atan2(0, 1))
gives("0.75|4", math.frexp(12))
gives("0.5|-1073", math.frexp(5e-324))
gives("4.9406564584125e-324|inf", math.ldexp(2 ^ 1000, -2074), math.ldexp(1, 5000))

-- `max` and `min` order anything that `<` does.
local ranked = { __lt = function(a, b) return a[1] < b[1] end }
local low, middle, high = setmetatable({ 1 }, ranked), setmetatable({ 2 }, ranked), setmetatable({ 3 }, ranked)
assert(math.max(low, high, middle) == high and math.min(middle, high, low) == low)
