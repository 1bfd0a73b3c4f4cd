-- A call of `math.random` with bad arguments moves the sequence on by one, as in PUC Lua.

math.randomseed(6)
math.random(0)
local second = math.random(0)

for _, arguments in ipairs { { -1 }, { 5, 1 }, { 1.5 }, { "text" }, { 1, 2, 3 } } do
  math.randomseed(6)
  assert(not pcall(math.random, table.unpack(arguments)))
  assert(math.random(0) == second)
end
