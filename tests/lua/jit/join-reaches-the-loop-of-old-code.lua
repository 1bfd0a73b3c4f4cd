-- A loop that goes on in the code from before a reload notices when an upvalue of its function is joined.

local hot = require "perilune.hot"
local path, search_path = os.tmpname(), package.path
-- A new parameter keeps the frame from moving to the new code.
local function save(factor)
  local file = assert(io.open(path, "w"))
  file:write([[
    local M, step = {}, 1
    function M.run(between]], factor > 1 and ", new" or "", [[)
      local sum = 0
      for turn = 1, 20000 do sum = sum + step * ]], factor, [[ between(turn) end
      return sum
    end
    return M]])
  file:close()
end

package.path = path
save(1)
local module = hot.require "joining"
local five = 5
local events = {
  [1] = function() save(2) assert(hot.reload "joining") end,
  [15000] = function() debug.upvaluejoin(module.run, 1, function() return five end, 1) end,
}
local sum = module.run(function(turn)
  if events[turn] then events[turn]() end
end)
package.path = search_path
os.remove(path)
assert(sum == 15000 + 5000 * 5)
