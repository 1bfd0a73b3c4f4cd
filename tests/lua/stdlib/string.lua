-- Slicing, building and converting strings, and arithmetic on them.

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

gives("ell|llo|hello|||o", ("hello"):sub(2, 4), ("hello"):sub(-3), ("hello"):sub(min, max), ("hello"):sub(4, 2),
  ("hello"):sub(1, -9), ("hello"):sub(5.0, "9"))
gives("97|98|99", ("abc"):byte(1, -1))
gives("", ("abc"):byte(4))
gives("", ("abc"):byte(0))
gives("99", ("abc"):byte(-1))
gives("ab|", string.char(97, 98), string.char())
gives("3|23", string.len(123), string.sub(1234, 2, 3))
gives("A\0\233Z|a\0\201z|c\0a", ("a\0\233z"):upper(), ("A\0\201Z"):lower(), ("a\0c"):reverse())
gives("ababab|a, a, a|||--", ("ab"):rep(3), ("a"):rep(3, ", "), ("a"):rep(0), ("a"):rep(-1, "x"), (""):rep(3, "-"))
assert(#("abc"):rep(100001, "de") == 500003 and ("abc"):rep(100001, "de"):sub(-8) == "abcdeabc")
fails("resulting string too large", string.rep, "ab", max)
fails("bad argument #2 to 'string.char' (value out of range)", string.char, 1, 256)
fails("bad argument #1 to 'string.len' (string expected, got no value)", string.len)
fails("number has no integer representation", string.sub, "a", 1.5)
fails("string slice too long", string.byte, ("x"):rep(2000000), 1, -1)

-- Strings that are numerals take part in arithmetic.
gives("3|3.5|-16|8.0|1|3|0.5", "1" + "2", "1.5" + 2, -"0x10", "2" ^ "3", "7" % "2", "7" // 2, 1 / " 2 ")
fails("attempt to add a 'string' with a 'number'", function() return "x" + 1 end)
fails("attempt to mul a 'table' with a 'string'", function() return {} * "1" end)
fails("attempt to perform 'n%0'", function() return "1" % 0 end)
gives("right", "1" + setmetatable({}, { __add = function() return "right" end }))

-- A dumped function loads again.
gives("42", load(string.dump(function(n) return n * 2 end, true))(21))
fails("unable to dump given function", string.dump, print)
