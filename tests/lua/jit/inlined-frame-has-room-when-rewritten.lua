-- An inlined function that is sent back to the interpreter during a call has room for all of its registers.

local names = {}
for index = 1, 190 do names[index] = "unused" .. index end
local source = "local pause = ... return function() pause() local " .. table.concat(names, ", ") .. " end"
local wide = load(source)(coroutine.yield)

local function marker() return 1 end
local function body()
  wide()
  return marker()
end

for _ = 1, 3000 do
  local run = coroutine.wrap(body)
  run()
  run()
end

-- Each coroutine's stack is no larger than compiled code asked for, and lies beside a list.
local waiting, lists = {}, {}
for index = 1, 200 do
  waiting[index] = coroutine.wrap(body)
  waiting[index]()
  lists[index] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }
end
marker = function() return 2 end
for index = 1, 200 do assert(waiting[index]() == 2 and #lists[index] == 12) end
