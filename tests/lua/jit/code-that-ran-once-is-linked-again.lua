-- Functions whose instructions a collection has discarded run as before, as do those that a coroutine waits in.

local parts = { "local count, all = 0, {}" }
for index = 1, 2000 do
  parts[#parts + 1] = ([[
    all[#] = function(pause)
      local record = { name = "function #", long = "a literal that is too long to be interned, number #" }
      count = count + 1
      if pause then pause() end
      return function() return record.name .. record.long:match " %d+$", count end
    end]]):gsub("#", index)
end
local all = assert(load(table.concat(parts, "\n") .. "\nreturn all"))()

local waiting = {}
for index, make in ipairs(all) do
  if index % 10 == 0 then
    waiting[index] = coroutine.wrap(make)
    waiting[index](coroutine.yield)
  else
    make()
  end
end
collectgarbage()

for index, make in ipairs(all) do
  local name = (waiting[index] or make)()()
  assert(name == ("function %d %d"):format(index, index))
end
assert(select(2, all[1]()()) == 3801)
