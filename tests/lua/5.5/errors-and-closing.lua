local function guard(name, action)
  return setmetatable({}, { __close = function(...)
    print(name, select("#", ...), (select(2, ...)))
    if action then action() end
  end })
end

local function thrower(value) error(value) end
local first, second
for _ = 1, 5000 do first, second = select(2, pcall(error)), select(2, pcall(thrower)) end
print(first, second)
print(xpcall(error, print))
print(coroutine.resume(coroutine.create(error)))
print(pcall(function() local _ <close> = guard("nil error") error() end))
do local _ <close> = guard("no error") end

local function closing(action)
  local _ <close> = guard("outer")
  string.gsub("x", "x", function()
    pcall(function()
      local _ <close> = guard("inner", action)
      coroutine.close()
    end)
    print("not reached")
  end)
end
for _, action in ipairs { false, function() error("late", 0) end, coroutine.close } do
  local thread = coroutine.create(closing)
  print(coroutine.resume(thread, action))
  print(coroutine.status(thread))
end
print(select("#", coroutine.wrap(closing)()))
print(pcall(coroutine.close))

local callable = function(...) return select("#", ...), debug.getinfo(1, "t").extraargs end
for _ = 1, 15 do callable = setmetatable({}, { __call = callable }) end
print(callable("argument"))
print(pcall(setmetatable({}, { __call = callable })))
print(pcall(load(string.dump(function() return {} + 1 end, true))))

local ordered = setmetatable({}, { __lt = rawequal })
print(pcall(function() return ordered <= ordered end))
