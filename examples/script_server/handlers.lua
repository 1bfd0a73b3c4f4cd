-- The server's handlers. Each takes the request's argument and returns the reply.
-- luacheck: read globals host

local handlers = {}
local listeners = 0

-- Counts a listener until it is closed, however its request ends.
local function join()
  local guard = setmetatable({}, { __close = function() listeners = listeners - 1 end })
  -- A request can be cancelled at any call, so there must be none between counting it and declaring its guard.
  listeners = listeners + 1
  return guard
end

function handlers.greet(name)
  host.sleep(10)
  return "hello, " .. (name or "stranger")
end

-- Waits for the next message, and puts it in place of each "*".
function handlers.listen(template)
  local _ <close> = join()
  return (string.gsub(template or "*", "%*", function() return host.next_message() end))
end

-- Waits for the next message, and fails unless it is this one.
function handlers.expect(wanted)
  local _ <close> = join()
  local message = host.next_message()
  if message ~= wanted then error(("wanted %s, not %s"):format(wanted, message), 0) end
  return message
end

function handlers.publish(message)
  host.publish(message or "")
  return listeners
end

function handlers.count()
  return listeners
end

function handlers.spin()
  local _ <close> = join()
  while true do pcall(function() while true do end end) end
end

return handlers
