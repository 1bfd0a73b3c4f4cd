-- Constant variables.

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local function refused(message, source)
  local chunk, err = load(source, "=text")
  assert(not chunk and err:find(message, 1, true), err)
end

local width <const>, name <const>, list <const> = 6 * 7, "a" .. "b", {}
local depth <const> = 3
list[1] = width
gives("42|ab|42|4", width, name, list[1], (function() return depth + 1 end)())

do -- An inner variable of the same name is free to change.
  local depth = depth
  depth = depth + 1
  assert(depth == 4)
end

do -- A constant that is known when compiling is no upvalue.
  local function read() return depth end
  assert(debug.getupvalue(read, 1) == nil)
end

refused("attempt to assign to const variable 'x'", "local x <const> = 1 x = 2")
refused("attempt to assign to const variable 'x'", "local x <const> = {} return function () y, x = 1, 2 end")
refused("attempt to assign to const variable 'f'", "local f <const> = nil function f() end")
refused("attempt to assign to const variable 'x'", "local x <close> = nil x = 2")
refused("unknown attribute 'final'", "local x <final> = 1")
