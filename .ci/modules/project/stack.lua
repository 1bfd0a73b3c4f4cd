--- A stack, for busted to test, luacheck to read and ldoc to describe.
-- @module stack
local stack = {}

--- Adds a value.
-- @tparam table list the stack
-- @param value anything but nil
-- @treturn integer the new height
function stack.push(list, value)
  list[#list + 1] = assert(value, "nothing to push")
  return #list
end

return stack
