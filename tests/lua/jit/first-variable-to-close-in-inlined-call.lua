-- A function that has never had anything to close is inlined under `pcall`, and then has something, and throws.

local closed = 0
local closer = setmetatable({}, { __close = function() closed = closed + 1 end })

local function throw(value)
  local _ <close> = value
  error(false)
end

local function guarded(value) return (pcall(throw, value)) end

-- Each join sends `guarded` back to the compiler, which in the end compiles even what has never run.
for _ = 1, 10 do
  debug.upvaluejoin(guarded, 1, guarded, 1)
  for _ = 1, 40000 do guarded(nil) end
end
guarded(closer)
assert(closed == 1)
