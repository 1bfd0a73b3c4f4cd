-- What generated programs call, besides the functions of `host.lua`. Blank lines part the definitions.
-- luacheck: globals emit pause drive peek poke replace join trace forgets reloadable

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

local MODULE = [[local M, step = {}, 1
function M.make()
  return function(turns, between)
    local sum = 0
    for turn = 1, turns do sum = sum + step * %d between(turn) end
    return sum
  end
end
return M]]

-- The last of `count` closures of a function in a module, and a function that reloads the module with other code.
function reloadable(count)
  local hot, path, version = require "perilune.hot", os.tmpname(), 0
  local function with_next_version(read)
    local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
    version, package.path = version + 1, path
    assert(io.open(path, "w")):write(MODULE:format(version)):close()
    return assert(read "module")
  end
  local make = with_next_version(hot.require).make
  for _ = 2, count do make() end
  return make(), function() with_next_version(hot.reload) end
end
