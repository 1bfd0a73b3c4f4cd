-- Runaway recursion through a builtin ends early in a stack that has already grown, whatever else each level does.

local function deep(n) return n > 0 and deep(n - 1) or n end
local function fail() local _ <close> = setmetatable({}, { __close = deep }) error() end
local other = coroutine.wrap(function() while true do coroutine.yield() end end)
for _, meanwhile in ipairs({ math.random, coroutine.yield, other, function() pcall(fail) end }) do
  local depth = 0
  local function runaway()
    depth = depth + 1
    meanwhile()
    return (select(2, pcall(runaway)))
  end
  local run, err = coroutine.wrap(function() deep(150000) return runaway() end)
  collectgarbage("stop")
  repeat err = run() until err or meanwhile ~= coroutine.yield
  collectgarbage("restart")
  assert(depth >= 1000 and depth < 100000 and err:find("C stack overflow$"), depth)
end
