-- Shows that going far past each limit in docs/compatibility.md is refused soon, and in words that name the limit.
-- usage: perilune scripts/checks/refusals.lua

local function numbered(count, format, separator)
  local parts = {}
  for i = 1, count do parts[i] = format:gsub("#", i) end
  return table.concat(parts, separator)
end

local function loading(source) return function() assert(load(source, "=source")) end end
local function recursing(step)
  local function again() return (step(again)) end
  return again
end

local looped = {}
setmetatable(looped, { __index = looped })
local large = ("x"):rep(1 << 26)
local many_upvalues = numbered(150, "local a#", " ") .. " function f() " .. numbered(150, "local b#", " ")
  .. " function g() return " .. numbered(150, "a# + b#", " + ") .. " end end"

local attempts = {
  { "stack overflow", recursing(function(again) return again() end) },
  { "C stack overflow", recursing(function(again) return coroutine.wrap(again)() end) },
  { "C stack overflow", recursing(function(again) return assert(pcall(again)) end) },
  { "error in error handling", function() assert(xpcall(error, error)) end },
  { "too many results to unpack", function() return table.unpack({}, 1, 1e9) end },
  { "'__index' chain too long", function() return looped.x end },
  { "resulting string too large", function() return large:rep(1000) end },
  { "not enough memory", function() return load("local s = ... return s" .. (" .. s"):rep(100))(large) end },
  { "too many captures", function() return large:find(("()"):rep(1e6)) end },
  { "pattern too complex", function() return large:find(("x?"):rep(1e6)) end },
  { "too large", function() loading(large:rep(17))() end },
  { "C stack overflow", loading(("do "):rep(1e6)) },
  { "C stack overflow", loading("return a" .. (" .. a"):rep(1e6)) },
  { "too many local variables", loading(numbered(1e5, "local a#", " ")) },
  { "too many upvalues", loading(many_upvalues) },
  { "too many registers", loading("f(" .. numbered(1e5, "#", ", ") .. ")") },
}

print("seconds  refusal")
for _, attempt in ipairs(attempts) do
  collectgarbage()
  local started = os.clock()
  local is_accepted, message = pcall(attempt[2])
  assert(not is_accepted and message:find(attempt[1], 1, true), message)
  print(("%7.3f  %s"):format(os.clock() - started, message:gsub(".*:%d+: ", "")))
end
