-- A reload that fails takes back what it did to hooks, so that none of its functions runs afterwards.
local path = os.tmpname()
package.path = path
local function save(text) assert(io.open(path, "w")):write(text):close() end
local hot = require "perilune.hot"

save "local M = {} return M"
hot.require "traced"

save "local M = {} debug.sethook(function() end, 'cr') error('typo') return M"
assert(not hot.reload "traced")
assert(debug.gethook() == nil)

local calls = 0
local function count() calls = calls + 1 end
debug.sethook(count, "c")
save "local M = {} debug.sethook() error('typo') return M"
assert(not hot.reload "traced")
calls = 0
local hook, mask = debug.gethook()
debug.sethook()
assert(hook == count and mask == "c" and calls == 2)
os.remove(path)
