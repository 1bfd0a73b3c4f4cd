-- What generated programs call, besides the functions of `host.lua`. Blank lines part the definitions.
-- luacheck: globals emit pause drive peek poke replace join trace forgets outdated

function pause(...)
  if coroutine.isyieldable() then coroutine.yield(...) end
end

-- Runs `body` as a coroutine, and `between` whenever it is suspended.
function drive(between, body, ...)
  local thread = coroutine.create(body)
  local function carry_on(...)
    if coroutine.status(thread) == "dead" then return ... end
    emit(...)
    between()
    return carry_on(coroutine.resume(thread))
  end
  return carry_on(coroutine.resume(thread, ...))
end

function peek(level)
  for index = 1, debug.getinfo(level, "l") and 255 or 0 do
    local name, value = debug.getlocal(level, index)
    if not name then break end
    if string.find(name, "^v%d") then emit(name, value) end
  end
end

function poke(wanted, value)
  for index = 1, 255 do
    local name = debug.getlocal(2, index)
    if not name then break end
    if name == wanted then debug.setlocal(2, index, value) end
  end
end

local function find_upvalue(closure, wanted)
  for index = 1, type(closure) == "function" and debug.getinfo(closure, "u").nups or 0 do
    if debug.getupvalue(closure, index) == wanted then return index end
  end
end

function replace(closure, name, value)
  local index = find_upvalue(closure, name)
  if index then debug.setupvalue(closure, index, value) end
end

function join(closure, name, other, other_name)
  local index, other_index = find_upvalue(closure, name), find_upvalue(other, other_name)
  if index and other_index then debug.upvaluejoin(closure, index, other, other_index) end
end

-- Shows the next few events of a hook.
function trace(mask, events)
  debug.sethook(function(event, line)
    emit(event, line, debug.getinfo(2, "l").currentline)
    events = events - 1
    if events <= 0 then debug.sethook() end
  end, mask, mask == "" and 7 or 0)
end

-- Whether the collector clears a weak entry.
function forgets()
  local weak = setmetatable({ {} }, { __mode = "v" })
  collectgarbage("step")
  for _ = 1, 3 do
    if weak[1] then collectgarbage() end
  end
  return weak[1] == nil
end

-- The last closure of a function that has been reloaded. It moves to the new code when it is first called.
function outdated()
  local hot, path = require "perilune.hot", os.tmpname()
  local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
  local function save(step)
    local file <close> = assert(io.open(path, "w"))
    file:write("local M = {} function M.make(n) return function() return n + ", step, " end end return M")
  end
  package.path = path
  save(1)
  local make = hot.require("outdated").make
  local closure = make(1) and make(2)
  save(2)
  assert(hot.reload "outdated")
  return closure
end
