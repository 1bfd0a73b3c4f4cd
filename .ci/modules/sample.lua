-- The rock in `rock`, as LuaRocks has built it.
local sample = require "sample"

io.write("script, ")
sample.say("C, ")
print("script")
print(sample.spell(5), #sample.spell(5000), pcall(sample.spell, -1))
print(pcall(function(_, ...) sample.blame(...) end))
for item in coroutine.wrap(function() sample.each({ "a", "b", "c" }, coroutine.yield) end) do print(item) end

local file <close> = sample.scratch_file()
file:write("12 line\n", 3.5):seek("set")
print(io.type(file), file:read("n", "L", "a"))
