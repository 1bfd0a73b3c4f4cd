-- A script may make garbage until a finalizer has run. That ends though the JIT optimises the garbage away.

local done, turns
local function waits()
  turns = turns + 1
  assert(turns < 3e6, "the collector never ran")
  return not done
end

local function by_tail_calls()
  local garbage = {}
  if waits() then return by_tail_calls() end
end

local function litter() local garbage = {} end
local function in_a_callee()
  local functions = { litter, function() local garbage = {} end, function() local garbage = { 1 } end }
  while waits() do functions[turns % 3 + 1]() end
end

local function under_a_builtin()
  local text = ("x"):rep(1000)
  while waits() do
    text:gsub(".", litter)
    turns = turns + 1000
  end
end

for _ = 1, 3 do
  for _, wait in ipairs { by_tail_calls, in_a_callee, under_a_builtin } do
    collectgarbage()
    done, turns = false, 0
    setmetatable({}, { __gc = function() done = true end })
    wait()
  end
end
