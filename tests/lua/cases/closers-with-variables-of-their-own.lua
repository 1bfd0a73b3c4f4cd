-- After an error, a closer runs where the dropped frames lay. It closes only its own variables.
local function guard(name, action)
  return setmetatable({}, { __close = function(_, err)
    print(name, err)
    if action then action() end
  end })
end

local function own_variable()
  do local _ <close> = guard("own") end
  print("closer ends")
end

local function fail_at(depth)
  local _ <close> = depth % 10 == 0 and guard("outer " .. depth, own_variable)
  if depth == 0 then error("boom", 0) end
  fail_at(depth - 1)
end

print(pcall(fail_at, 20))
local thread = coroutine.create(fail_at)
print(coroutine.resume(thread, 20))
print(coroutine.close(thread))
