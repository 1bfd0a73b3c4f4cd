-- The same stores give the same borders and the same order of traversal, whenever the collector runs.

local PADDING = ("long"):rep(12)

-- Gives what was seen. Each value names its key, since the objects of two runs differ.
local function history(seed, collect)
  math.randomseed(seed)
  local subject, objects, seen = {}, {}, {}
  local span = seed % 8 == 0 and 300 or 3 + seed % 20
  for _ = 1, span * 12 do
    local kind, number = math.random(5), math.random(span)
    objects[number] = objects[number] or {}
    local key = kind <= 2 and number or kind == 3 and objects[number] or (kind == 4 and PADDING or "k") .. number
    subject[key] = math.random(5) > 2 and kind * 1000 + number or nil
    -- Half of the removed objects never come back.
    if kind == 3 and not subject[key] and number % 2 == 0 then objects[number] = nil end
    if math.random(span // 4 + 2) == 1 then
      collect()
      seen[#seen + 1] = #subject
      for _, name in pairs(subject) do seen[#seen + 1] = name end
    end
  end
  return table.concat(seen, " ")
end

collectgarbage("stop")
for seed = 1, 24 do
  local undisturbed = history(seed, function() end)
  assert(history(seed, collectgarbage) == undisturbed, seed)
  for _, mode in ipairs({ "incremental", "generational" }) do
    collectgarbage(mode)
    assert(history(seed, function() collectgarbage("step") end) == undisturbed, seed)
  end
end

do -- A removed key is not kept alive, and one that comes back while a collection is under way is.
  collectgarbage("incremental")
  for steps = 1, 12 do
    local subject, watched, ballast = {}, setmetatable({ {}, {} }, { __mode = "v" }), {}
    local kept = watched[1]
    subject[kept], subject[watched[2]] = true, true
    subject[kept], subject[watched[2]] = nil, nil
    for i = 1, 20000 do ballast[i] = i end
    collectgarbage()
    assert(watched[1] == kept and watched[2] == nil)
    kept = nil
    for _ = 1, steps do collectgarbage("step") end
    if watched[1] then subject[watched[1]] = #ballast end
    repeat until collectgarbage("step")
    assert(next(subject) == watched[1])
  end
end

do -- A traversal goes on from a long string that it has removed, even if only an equal one is left.
  local subject = { [PADDING .. 1] = 1, [PADDING .. 2] = 2 }
  subject[PADDING .. 1] = nil
  collectgarbage()
  assert(select(2, next(subject, PADDING .. 1)) == 2)
end
