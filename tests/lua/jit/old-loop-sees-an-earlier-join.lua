-- A loop of old code, compiled after its closure was joined, does not take the upvalue from the enclosing function.

local hot = require "perilune.hot"
local path, search_path = os.tmpname(), package.path
-- A new parameter keeps the frame from moving to the new code.
local function save(factor)
  local file = assert(io.open(path, "w"))
  file:write([[
    local M, step = {}, 1
    function M.make()
      return function(between]], factor > 1 and ", new" or "", [[)
        local sum = 0
        for turn = 1, 20000 do sum = sum + step * ]], factor, [[ between(turn) end
        return sum
      end
    end
    return M]])
  file:close()
end

package.path = path
save(1)
local module = hot.require "joined_early"
local run, five = module.make() and module.make(), 5
local function reload_and_join()
  save(2)
  assert(hot.reload "joined_early")
  -- This moves the closure to the new code.
  debug.getinfo(run)
  debug.upvaluejoin(run, 1, function() return five end, 1)
end
local sum = run(function(turn)
  if turn == 1 then reload_and_join() end
end)
package.path = search_path
os.remove(path)
assert(sum == 1 + 19999 * 5)
