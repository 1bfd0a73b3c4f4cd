-- After a reload that failed, compiled code does not run the rejected version of a function.
local path = os.tmpname()
package.path = path
local function save(text) local f = assert(io.open(path, "w")); f:write(text); f:close() end
local hot = require "perilune.hot"

save [[local M = {}  function M.price() return 1 end  return M]]
local M = hot.require "shop"

local function dispatch(handler) local result = handler(); return result end
dispatch(load "return 0")   -- this call site once saw a function that has since been collected
collectgarbage()

save [[local M = {}  function M.price() return 1000 end  error("typo")  return M]]
print("reload:", (hot.reload "shop"))   -- nil: it failed, so nothing may change

local seen = {}
for i = 1, 5000 do
  local price = dispatch(M.price)
  seen[price] = (seen[price] or 0) + 1
end
print("old code:", seen[1], "rejected code:", seen[1000])
os.remove(path)
