print(_VERSION, math.pow, math.log10, debug.setcstacklimit, math.frexp(8))
print(package.path:find("5.4", 1, true))

local texts
for _ = 1, 3000 do
  texts = { 0.1 + 0.2 .. "", tostring(1 / 3), ("%s"):format(2 ^ 53), table.concat { 1e15, " ", 1e14 }, 0.1 .. "" }
end
print(table.unpack(texts))
print(1e100, 5e-324, 123456.789, -2 ^ 63, 1e-5, 100 / 7, 1e15 + 0.5)
io.write(1.0, " ", 2 / 3, "\n")

local list = table.create(100, 100)
for index = 1, 3 do list[#list + 1], list["k" .. index] = index, index end
print(#list, list.k2, next(table.create(5, 5)))
print(pcall(table.create, -1))
print(pcall(table.create, 0, 0x7fffffff))

print(utf8.offset("a\u{e9}\u{4e16}", 3))
print(utf8.offset("a\u{e9}", 0, 3))
print(utf8.offset("a", 2))
print(utf8.offset("a", 3))

local count
for _ = 1, 3000 do count = select("#", pairs {}) end
print(count)
local closer = setmetatable({}, { __close = function() print("closed") end })
for _ in pairs(setmetatable({}, { __pairs = function() return next, { 1 }, nil, closer end })) do break end

collectgarbage("param", "pause", 400)
print(collectgarbage("param", "pause"), collectgarbage("param", "minormul"))
print(pcall(collectgarbage, "setpause"))
print(pcall(collectgarbage, "param", "speed"))
print(pcall(load, "", "", "B"))
print(pcall(string.dump, print))
