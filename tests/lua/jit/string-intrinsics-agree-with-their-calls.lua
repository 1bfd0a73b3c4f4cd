-- Each expression is compared with the same one in which no function can be an intrinsic.

local opaque = {}
for name, f in pairs(string) do
  opaque[name] = function(...) return f(table.unpack({ ... }, 1, select("#", ...))) end
end

local subjects = { "", "a", " ", "7", "\0", "ab", "a\0b", "Key = 12", "  two words ", "twelve bytes", "thirteen byte" }
for _, length in ipairs({ 15, 16, 17, 40, 41, 161 }) do
  subjects[#subjects + 1] = ("aZ 9=b"):rep(30):sub(1, length)
end
local positions = { 1, 2, 0, -1, -3, 5, 17, 200, -200, math.mininteger, math.maxinteger }

local function outcome(f, ...)
  local results = table.pack(pcall(f, ...))
  for i = 1, results.n do
    results[i] = results[1] == "false" and "error" or ("%q"):format(results[i])
  end
  return table.concat(results, " ")
end

local function compare(expression)
  local source = "local S = ... return function(s, i, j, t) return " .. expression .. " end"
  local compiled, called = assert(load(source))(string), assert(load(source))(opaque)
  -- The first rounds meet only short subjects, so that the code has speculations to lose.
  for round = 1, 900 do
    local most = round < 500 and 5 or #subjects
    local s, t = subjects[round % most + 1], subjects[round // 3 % most + 1]
    local i, j = positions[round // 2 % #positions + 1], positions[round // 7 % #positions + 1]
    assert(outcome(compiled, s, i, j, t) == outcome(called, s, i, j, t), expression)
  end
end

local patterns = {
  "%s", "^%a+$", "a", "[^%d]", "^%s*", "^%s*(.-)%s*$", "(%w+)%s*=%s*(%d+)", "()%d()", "((a)(.?))",
  "%f[%w]%w+", "(.)(.*)%1", "", "(", "a[", "%d+%", "(a)(.)(.)(.)(.)(.)(.)(.)(.)",
}
for _, pattern in ipairs(patterns) do
  for _, call in ipairs({ "S.match(s, %q)", "S.match(s, %q, i)", "S.find(s, %q)", "S.find(s, %q, i, j == 2)" }) do
    compare(call:format(pattern))
  end
end

for _, other in ipairs({ '""', '"a"', '"a\\0"', '"Key = 12"', '"twelve bytes"', "t", "S.sub(t, j)", "i" }) do
  compare("S.sub(s, i, j) == " .. other)
  compare("S.sub(s, 1, #t) ~= " .. other)
  compare("(function() local part = S.sub(s, -8) if part == " .. other .. " or j == 5 then return part end end)()")
end

compare("S.find(s, t, i, true)")
compare("S.lower(s), S.upper(s), S.reverse(s), S.rep(t, i % 20), s .. i .. t .. j % 100000, s < t, s <= t")
compare("S.char(i & 255, 0, j & 255), S.char(1, 2, 3, 4, 5, 6, 7, #s + 100), S.char(i, 65)")
compare("S.format('%-6s|%5.2s|%3s', s, t, i)")
compare("S.format('%02x %#06X %05d %.3d', #s, i, j, #t)")
compare("S.format('%q%c%3c', s, #t, i), S.format('%q', j == 5 and i or t)")

local function show(value) return tostring(value) end
for _ = 1, 1000 do
  assert(show(true) == "true" and show(false) == "false" and show(nil) == "nil")
end
debug.setmetatable(true, { __tostring = function() return "truth" end })
assert(show(false) == "truth" and show(nil) == "nil")
debug.setmetatable(true, nil)

-- A search that takes long is left to the call.
local long = ("a"):rep(3000)
for round = 1, 300 do
  assert(not (round % 100 == 0 and long or "aa"):match("a-a?%d"))
end
