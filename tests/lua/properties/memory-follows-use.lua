-- What a table or a coroutine once needed, it does not keep.

local function assert_small(what, kilobytes, build)
  collectgarbage()
  local before = collectgarbage("count")
  local kept = build()
  collectgarbage()
  collectgarbage()
  assert(kept and collectgarbage("count") - before < kilobytes, what)
end

for step = 1, 3 do
  assert_small("rising identifiers", 200, function()
    local live = { "first" }
    for id = 2, 200000, step do live[id], live[id > 40 and id - 10 * step or 0] = true, nil end
    return live
  end)
end

assert_small("a weak cache", 2000, function()
  local cache = setmetatable({}, { __mode = "v" })
  for id = 1, 500000 do cache[id] = { id } end
  return cache
end)

assert_small("a cache with weak keys", 4000, function()
  local cache = setmetatable({}, { __mode = "k" })
  for id = 1, 500000 do cache[{}] = id end
  return cache
end)

assert_small("a stack that was deep", 200, function()
  local stack = {}
  for i = 1, 100000 do stack[i] = i end
  while #stack > 5 do table.remove(stack) end
  return stack
end)

assert_small("coroutines that were deep", 500, function()
  local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
  local workers = {}
  for i = 1, 100 do
    workers[i] = coroutine.wrap(function()
      while true do coroutine.yield(depth(2000)) end
    end)
    workers[i]()
  end
  collectgarbage()
  for _, worker in ipairs(workers) do assert(worker() == 2000) end
  return workers
end)
