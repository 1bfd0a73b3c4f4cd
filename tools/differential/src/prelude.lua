-- What generated programs call, besides the functions of `host.lua`. Blank lines part the definitions.
-- luacheck: globals emit pause drive peek poke replace join trace forgets reloadable
-- luacheck: globals rejects in_reload holes churn scratch_prefix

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
  return function(turns, between%s)
    local sum = 0
    for turn = 1, turns do sum = sum + step * %d between(turn) end
    return sum
  end
end
return M]]

local paths = {}

local function read_module(read, name, text)
  local path = paths[name] or scratch_prefix and scratch_prefix .. name or os.tmpname()
  paths[name], package.path = path, path
  local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
  assert(io.open(path, "w")):write(text):close()
  return require("perilune.hot")[read](name)
end

-- The last of `count` closures of a function in a module, and a function that reloads the module with other code.
function reloadable(count)
  local version, blocks_moves = 1, math.random(2) == 1
  -- A frame cannot move to code that has a new parameter.
  local function text() return MODULE:format(blocks_moves and (", _"):rep(version % 8) or "", version) end
  local make = assert(read_module("require", "module", text())).make
  for _ = 2, count do make() end
  return make(), function()
    version = version + 1
    assert(read_module("reload", "module", text()))
  end
end

-- Runs `body` in a reload that fails. Gives the module's one function, which must be as it was.
function rejects(body)
  local text = "local M = {} function M.get(n) return n, %q end %s return M"
  local module = read_module("require", "kept", text:format("kept", ""))
  in_reload = body
  assert(not read_module("reload", "kept", text:format("rejected", "M.get() in_reload() error()")))
  return module.get
end

-- Shows `#` of a list of up to 32 items, with a hole wherever `bits` and `more` both lack a bit.
function holes(list, count, bits, more, is_downwards)
  for step = 1, count do
    local key = is_downwards and count + 1 - step or step
    list[key] = (bits | more) >> key & 1 == 1 or nil
  end
  emit("border", #list)
end

-- Adds and removes many keys, with traversals between. Gives a sum of the keys, and one that depends on their order.
function churn(map, first, count, stride, lag)
  local function key(n) return stride == 0 and "k" .. n or n * stride end
  local sum, ordered = 0, 0
  for n = first, first + count do
    map[key(n)] = n
    if n % 97 ~= 0 then map[key(n - lag)] = nil end
    if n % 5 == 0 then ordered = ordered * 3 + select("#", next(map)) end
  end
  for it, n in pairs(map) do
    sum, ordered = sum + n, ordered * 3 + n
    if lag > 100 and n % 64 ~= first % 64 then map[it] = nil end
    if n % 2 == 0 then ordered = ordered + (select(2, next(map)) or 0) end
  end
  return sum, ordered + #map
end
