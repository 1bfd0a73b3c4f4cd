-- string.format.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local format = string.format

gives("   42|42   |00042|+42| 42|-0042|  042", format("%5d|%-5d|%05d|%+d|% d|%05d|%5.3d", 42, 42, 42, 42, 42, -42, 42))
gives("ff|0XFF|010|ffffffffffffffff|0||A", format("%x|%#X|%#o|%x|%#x|%.0d|%c", 255, 255, 8, -1, 0, 0, 65))
gives("0.12|2|2.|1.500000e+00|1E-10", format("%.2f|%.0f|%#.0f|%e|%G", 0.125, 2.5, 2, 1.5, 1e-10))
gives("100000|1e+06|0.0001|1.00000|0.10000000000000001", format("%g|%g|%g|%#g|%.17g", 1e5, 1e6, 1e-4, 1, 0.1))
gives("  inf|-INF|-0.0", format("%05f|%E|%.1f", math.huge, -math.huge, -0.0))
gives("0x1p+0|0x1.8p+1|0x2p+0|0x0.0000000000001p-1022", format("%a|%a|%.0a|%a", 1, 3, 1.5, 5e-324))
gives("  a|a  |ab|nil|1.0|%", format("%3s|%-3s|%.2s|%s|%s|%%", "a", "a", "abc", nil, 1.0))
gives("3|10", format("%d|%d", 3.0, "10"))
gives([["a\"\\\0001\13"|0x8000000000000000|0x1p-1|1e9999|true]],
  format("%q|%q|%q|%q|%q", 'a"\\\0001\r', math.mininteger, 0.5, math.huge, true))
gives("(null)", format("%p", 1))
assert(tostring(format) == format("function: %p", format))

local shown = setmetatable({}, { __tostring = function() return format("<%d>", 7) end })
gives("1 <7>   <7> 2", format("%d %s %5s %d", 1, shown, shown, 2))
assert(format("%s", setmetatable({}, { __name = "Point" })):find("^Point: "))

fails("'__tostring' must return a string", format, "%s", setmetatable({}, { __tostring = function() end }))
fails("bad argument #3 to 'string.format' (no value)", format, "%d %d", 1)
fails("number has no integer representation", format, "%d", 1.5)
fails("invalid conversion '%y' to 'format'", format, "%y", 1)
fails("invalid conversion specification: '%100d'", format, "%100d", 1)
fails("string contains zeros", format, "%5s", "\0")
fails("value has no literal form", format, "%q", {})
