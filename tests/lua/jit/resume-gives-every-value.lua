-- A hot resume passes on any number of values, in both directions, and sees its coroutine end or fail.

local function echo(...)
  return echo(coroutine.yield(...))
end

local function check(count, ...)
  assert(select("#", ...) == count)
  for index = 1, count do assert(select(index, ...) == index * 10) end
end

local function succeeded(ok, ...)
  assert(ok)
  return ...
end

local values = { 10, 20, 30, 40, 50, 60 }
local thread, wrapped = coroutine.create(echo), coroutine.wrap(echo)
for turn = 1, 70000 do
  local count = turn % 7
  check(count, succeeded(coroutine.resume(thread, table.unpack(values, 1, count))))
  check(count, wrapped(table.unpack(values, 1, count)))
end

local counter = coroutine.create(function()
  for turn = 1, 70000 do coroutine.yield(turn) end
  error("spent", 0)
end)
local ok, last
repeat ok, last = coroutine.resume(counter) until not ok
assert(last == "spent" and coroutine.status(counter) == "dead")
