-- A closure that moves to reloaded code in one call is not entered through its old code, by then freed, in the next.

local hot = require "perilune.hot"
local path, search_path = os.tmpname(), package.path
local function save(version)
  local file = assert(io.open(path, "w"))
  file:write("local M = {} function M.make(n) return function() return n + ", version, " end end return M")
  file:close()
end

package.path = path
save(1)
local module = hot.require "changing"
local first, last = module.make(1), module.make(2)
save(2)
assert(hot.reload "changing")
package.path = search_path
os.remove(path)

local function twice(call, between)
  local result = call()
  between()
  return result + call()
end

local calls = {}
for index = 1, 8 do calls[index] = load("return " .. index) end
for round = 1, 5000 do twice(calls[round % 8 + 1], calls[round % 7 + 1]) end

local litter = {}
local function churn()
  collectgarbage()
  for size = 41, 600, 8 do
    for _ = 1, 200 do litter[#litter + 1] = ("\1"):rep(size) end
  end
end

assert(twice(first, calls[1]) == 6)
assert(twice(last, churn) == 8)
