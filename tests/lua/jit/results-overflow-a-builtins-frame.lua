-- When results do not fit the stack, the builtin that waits for them holds only its own values while the handler runs.

local MANY = 900000
local many = coroutine.wrap(function() return table.unpack({}, 1, MANY) end)

local function fill(levels, ...)
  if levels > 0 then return (fill(levels - 1, ...)) end
  return select(2, xpcall(many, function(err) collectgarbage() return err end, 1, 2, 3))
end

assert(fill(3, table.unpack({}, 1, MANY)):find("stack overflow"))
