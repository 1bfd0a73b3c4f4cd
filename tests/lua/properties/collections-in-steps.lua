-- A script that runs between the steps of a collection sees what it would if the collection were instant.

local COUNT = 1500

collectgarbage("incremental")

-- Calls `between` after each small step, until two collections have ended.
local function collect_in_steps(between)
  local ended, steps = 0, 0
  while ended < 2 do
    if collectgarbage("step") then ended = ended + 1 end
    steps = steps + 1
    between(steps)
  end
end

local function case(run)
  collectgarbage()
  collectgarbage("stop")
  run()
  collectgarbage("restart")
end

local function weak(mode) return setmetatable({}, { __mode = mode }) end

-- An object leaves all weak tables at once, and none shows it once what it holds is due for finalizing.
case(function()
  local values, others, keys, both = weak("v"), weak("v"), weak("k"), weak("kv")
  local Handle = { __gc = function(handle) handle.is_closed = true end }
  local function fill()
    for id = 1, COUNT do
      local object = { id = id, handle = setmetatable({}, Handle) }
      values[id], others["n" .. id], keys[object], both[object] = object, object, { object }, id
    end
  end
  fill()
  collect_in_steps(function()
    for id = 1, COUNT, 97 do assert(values[id] == others["n" .. id]) end
    for _, table in ipairs { keys, both } do
      local object = next(table)
      assert(not object or values[object.id] == object and keys[object][1] == object and not object.handle.is_closed)
    end
  end)
  collectgarbage()
  assert(not next(values) and not next(others) and not next(keys) and not next(both))
end)

-- What is taken out of a weak table in time stays whole, and keeps all its entries.
case(function()
  local values, keys, rescued = weak("v"), weak("k"), {}
  local Object = { __gc = function(object) object.is_finalized = true end }
  local function fill()
    for id = 1, COUNT do
      local object = setmetatable({ id = id }, Object)
      values[id], keys[object] = object, { id }
    end
  end
  fill()
  collect_in_steps(function(step) rescued[#rescued + 1] = values[step * 7 % COUNT + 1] end)
  for _, object in ipairs(rescued) do
    assert(values[object.id] == object and keys[object][1] == object.id and not object.is_finalized)
  end
end)

-- Finalizers run in reverse order, after their weak values have gone and before their weak keys do.
case(function()
  local values, keys, expected = weak("v"), weak("k"), COUNT
  local Object = {
    __gc = function(object)
      if object.id == expected and not values[object.id] and keys[object.part][1] == object.id then
        expected = expected - 1
      end
    end,
  }
  local function fill()
    local previous
    for id = 1, COUNT do
      previous = setmetatable({ id = id, part = {}, previous = previous }, Object)
      values[id], keys[previous.part] = previous, { id }
    end
  end
  fill()
  collect_in_steps(function() end)
  assert(expected == 0)
end)

-- Keys and finalizers that are added meanwhile are kept, though the tables are rebuilt as their dead keys are removed.
for _, size in ipairs { 20, COUNT } do
  case(function()
    local keys, kept, made, finalized = weak("k"), {}, 0, 0
    local Object = { __gc = function() finalized = finalized + 1 end }
    local function object()
      made = made + 1
      return setmetatable({}, Object)
    end
    for _ = 1, size do keys[{}] = {} end
    for _ = 1, COUNT do object() end
    collect_in_steps(function()
      for _ = 1, 3 do
        local key = object()
        kept[#kept + 1], keys[key], keys[{}] = key, { #kept + 1 }, {}
      end
      object()
      local found = 0
      for key, value in pairs(keys) do found = found + (kept[value[1]] == key and 1 or 0) end
      assert(found == #kept)
    end)
    collectgarbage()
    assert(finalized == made - #kept)
  end)
end

-- A chain of ephemerons lives by its first key, whichever way it runs through the tables.
case(function()
  local tables, first = { weak("k"), weak("k"), weak("k") }, {}
  local function fill()
    local links = { first }
    for index = 2, COUNT do links[index] = {} end
    for index = COUNT - 1, 1, -1 do tables[index % 3 + 1][links[index]] = links[index + 1] end
  end
  fill()
  collect_in_steps(function() end)
  local link = first
  for index = 1, COUNT - 1 do link = assert(tables[index % 3 + 1][link]) end
end)

-- A collection ends, and loses nothing, though coroutines run faster than its steps scan them.
case(function()
  local tasks = {}
  for id = 1, 200 do
    tasks[id] = coroutine.wrap(function()
      local state = { 0 }
      while true do state = { state[1] + 1, coroutine.yield(state[1]) } end
    end)
  end
  collect_in_steps(function(step)
    for _, task in ipairs(tasks) do assert(task() == step - 1) end
  end)
end)
