-- A string that compiled code has put off making is the same whenever it is made: at an exit, or after a collection.
local function label(name, n, check)
  local text = ("%s#%d"):format(name, n) .. "/" .. n / 2
  if check then collectgarbage() return text, #text end
  return name .. n == "item7", #(name .. name)
end
for n = 1, 100000 do
  local is_seventh, length = label("item", n % 10)
  assert(is_seventh == (n % 10 == 7) and length == 8)
end
assert(label("item", 3, true) == "item#3/1.5")
assert(select(2, label(("x"):rep(1000), 4.0, true)) == 1006)
assert(not pcall(label, "item", 1.5))

local function show(value) return ("<%s>"):format(value) .. tostring(value) end
for _ = 1, 100000 do assert(show("a") == "<a>a") end
getmetatable("").__tostring = function() return "text" end
local shown = show("a")
getmetatable("").__tostring = nil
assert(shown == "<text>text")

local function report(n, keep)
  local line = ("%6.2f%% of %s, %#x"):format(n / 8, n, n)
  return keep and line
end
for n = 1, 100000 do assert(not report(n)) end
assert(report(255, true) == " 31.88% of 255, 0xff" and not pcall(report, 0.5))
