-- The names that an entry sees: the variables of the calls that an error has stopped, then the top-level locals of the
-- script, then the globals.

local get_top_level, set_top_level = ...
local globals, debug, setmetatable, type = _G, debug, setmetatable, type

-- The level and the number of the innermost variable of this name in a file's function. Level 1 is the caller.
local function find(name)
  for level = 3, 200 do
    local call = debug.getinfo(level, "Sf")
    if not call then return end
    if call.source:sub(1, 1) == "@" then
      local found
      for number = 1, 255 do
        if debug.getlocal(level, number) == name then found = number end
      end
      if found then return level - 1, found end
      for number = 1, debug.getinfo(call.func, "u").nups do
        if debug.getupvalue(call.func, number) == name then return call.func, number end
      end
    end
  end
end

return function(is_held)
  local scope = {}

  function scope.__index(_, name)
    if type(name) ~= "string" then return globals[name] end
    local owner, number
    if is_held then owner, number = find(name) end
    local exists, value
    if type(owner) == "number" then
      exists, value = debug.getlocal(owner, number)
    elseif owner then
      exists, value = debug.getupvalue(owner, number)
    else
      exists, value = get_top_level(name)
    end
    if exists then return value end
    return globals[name]
  end

  function scope.__newindex(_, name, value)
    local owner, number
    if is_held then owner, number = find(name) end
    if type(owner) == "number" then
      debug.setlocal(owner, number, value)
    elseif owner then
      debug.setupvalue(owner, number, value)
    elseif type(name) ~= "string" or not set_top_level(name, value) then
      globals[name] = value
    end
  end

  return setmetatable({}, scope)
end
