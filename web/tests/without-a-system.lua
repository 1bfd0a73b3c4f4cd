-- What WebAssembly lacks is a failure that a script can handle, and never a trap.

local function refuses(...)
  local ok, result, message = pcall(...)
  assert(not ok and type(result) == "string" or result == nil and type(message) == "string")
end

refuses(io.open, "no such file")
refuses(io.lines, "no such file")
refuses(io.tmpfile)
refuses(io.popen, "true")
refuses(os.execute, "true")
refuses(os.tmpname)
refuses(os.remove, "no such file")
refuses(os.rename, "no such file", "nor this")
refuses(dofile, "no such file")
refuses(loadfile, "no such file")
refuses(require, "no_such_module")
refuses(io.stdout.seek, io.stdout)
assert(os.execute() == false and os.getenv("NO SUCH") == nil)

-- Sizes that do not fit in 32 bits are not cut down to ones that do.
refuses(string.rep, "x", 1 << 32)
refuses(table.unpack, {}, 1, (1 << 32) + 1)
assert(("abc"):sub((1 << 32) + 1) == "" and ("abc"):byte((1 << 32) + 1) == nil)
assert(("abc"):find("a", (1 << 32) + 1) == nil and select("#", select((1 << 32) + 1, "a")) == 0)
local list = { "first" }
assert(list[(1 << 32) + 1] == nil and rawget(list, 1 - (1 << 32)) == nil)
list[(1 << 32) + 1] = "far"
assert(list[1] == "first" and #list == 1)

-- The host's clock.
assert(os.time() > 1700000000 and os.clock() >= 0 and os.date("%F %Z", 0):find("^1970%-01%-01"))
