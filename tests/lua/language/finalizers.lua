-- Finalizers, in both modes of the collector.

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

for _, mode in ipairs({ "incremental", "generational" }) do
  collectgarbage(mode)

  do -- They run once each, the last to be marked first, and an error in one stops no other.
    local log, objects = {}, {}
    for i = 1, 3 do objects[i] = setmetatable({}, { __gc = function() log[#log + 1] = i error("ignored") end }) end
    objects = nil
    collectgarbage()
    collectgarbage()
    gives("3|2|1", table.unpack(log))
  end

  do -- Only a field that is there at setmetatable marks the object, but its latest value runs.
    local log, late, replaced = {}, {}, { __gc = true }
    local objects = { setmetatable({ "late" }, late), setmetatable({ "replaced" }, replaced) }
    function late.__gc(object) log[#log + 1] = object[1] end
    replaced.__gc, objects = late.__gc, nil
    collectgarbage()
    gives("replaced", table.unpack(log))
  end

  do -- A revived object is whole. It has left weak values, but is still a weak key.
    local values, keys = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" })
    local revived, seen
    local object = setmetatable({ { "part" } }, { __gc = function(dying)
      revived, seen = dying, { tostring(values[1]), keys[dying] }
    end })
    values[1], keys[object] = object, "property"
    object = nil
    collectgarbage()
    collectgarbage()
    gives("part|nil|property", revived[1][1], table.unpack(seen))
  end

  do -- A finalizer may mark its object again.
    local runs = 0
    setmetatable({}, { __gc = function(object)
      runs = runs + 1
      if runs < 3 then setmetatable(object, getmetatable(object)) end
    end })
    for _ = 1, 5 do collectgarbage() end
    assert(runs == 3)
  end

  do -- Allocation alone runs one. It cannot yield or drive the collector.
    local seen
    coroutine.wrap(function()
      setmetatable({}, { __gc = function() seen = { tostring(collectgarbage()), (pcall(coroutine.yield)) } end })
      repeat local _ = {} until seen
    end)()
    gives("nil|false", table.unpack(seen))
  end
end
