-- The debug library: calls, variables and tracebacks.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local function chunk(source) return assert(load(source, "=text")) end

do -- Functions.
  local info = debug.getinfo(chunk("local up\nreturn function (a, b, ...)\n\nreturn up\nend")(), "SuL")
  gives("Lua|=text|text|2|5", info.what, info.source, info.short_src, info.linedefined, info.lastlinedefined)
  gives("1|2|true", info.nups, info.nparams, info.isvararg)
  gives("nil|true|true", table.unpack(info.activelines, 3, 5))
  info = debug.getinfo(print)
  gives("C|[C]|-1|-1|true", info.what, info.short_src, info.linedefined, info.currentline, info.func == print)
  gives("main|nil", debug.getinfo(chunk("")).what, debug.getinfo(1000))
  fails("invalid option", debug.getinfo, 1, "?")
end

do -- What a call is called.
  local function name()
    local info = debug.getinfo(1, "nt")
    return ("%s %s %s"):format(info.namewhat, info.name, info.istailcall)
  end
  local holder = setmetatable({ field = name }, { __index = name, __concat = name, __unm = name })
  gives("local name false|field field false|method field false", name(), holder.field(), holder:field())
  gives("metamethod index false|metamethod concat false|metamethod unm false", holder.x, 1 .. holder, -holder)
  gives(" nil true|true| nil false", (function() return name() end)(), pcall(name))
end

do -- Locals, whether or not a closure has captured them.
  local function inspect(plain, captured, ...)
    local function read() return captured end
    gives("plain|1", debug.getlocal(1, 1))
    gives("captured|2", debug.getlocal(1, 2))
    gives("(vararg)|4", debug.getlocal(1, -2))
    gives("nil|nil|nil", debug.getlocal(1, -3), debug.getlocal(1, 0), debug.getlocal(1, 200))
    gives("plain|captured|(vararg)", debug.setlocal(1, 1, "p"), debug.setlocal(1, 2, "c"), debug.setlocal(1, -1, "v"))
    return plain, read(), ...
  end
  gives("p|c|v|4", inspect(1, 2, 3, 4))
  gives("captured|nil", debug.getlocal(inspect, 2), debug.getlocal(inspect, 3))
  fails("level out of range", debug.getlocal, 1000, 1)
end

do -- A suspended coroutine keeps what is stored in its locals alive.
  local suspended = coroutine.create(function(kept) coroutine.yield() return kept[1] end)
  coroutine.resume(suspended, { "old" })
  collectgarbage()
  debug.setlocal(suspended, 1, 1, { "new" })
  collectgarbage("step")
  gives("true|new", coroutine.resume(suspended))
end

do -- Upvalues.
  local a, b = 1, 2
  local function first() return a end
  local function second() return b, a end
  gives("a|1", debug.getupvalue(first, 1))
  gives("", debug.getupvalue(first, 2))
  gives("a", debug.setupvalue(first, 1, 10))
  assert(a == 10 and debug.upvalueid(first, 1) == debug.upvalueid(second, 2) and not debug.upvalueid(first, 2))
  debug.upvaluejoin(first, 1, second, 1)
  b = 20
  assert(first() == 20 and debug.upvalueid(first, 1) == debug.upvalueid(second, 1))
  fails("invalid upvalue index", debug.upvaluejoin, first, 2, second, 1)
  fails("Lua function expected", debug.upvaluejoin, first, 1, coroutine.wrap(print), 1)
  gives("(no name)|nil", debug.getupvalue(load(string.dump(second, true)), 2))
end

do -- Metatables of any value.
  local locked = { __metatable = "locked" }
  assert(debug.getmetatable(setmetatable({}, locked)) == locked)
  gives("1", debug.setmetatable(1, { __index = math }))
  gives("2", (2.5):floor())
  debug.setmetatable(1, nil)
  gives("nil|nil", getmetatable(1.5), debug.getuservalue(1))
  assert(debug.getregistry()[2] == _G)
end

do -- A coroutine that has died keeps its traceback.
  local dead = coroutine.create(chunk([[
    local object = {}
    function object:fail() error("x") end
    local function tail() object:fail() end
    local function named() return tail() end
    named()]]))
  coroutine.resume(dead)
  gives(table.concat({
    "message\nstack traceback:",
    "[C]: in function 'error'",
    "text:2: in method 'fail'",
    "text:3: in function <text:3>",
    "(...tail calls...)",
    "text:5: in main chunk",
  }, "\n\t"), debug.traceback(dead, "message"))
  gives("stack traceback:\n\ttext:5: in main chunk", debug.traceback(dead, nil, 3))
  assert(debug.traceback(dead, dead) == dead)
end

do -- A long traceback shows its two ends.
  local function lines(depth)
    local deep = coroutine.create(chunk("local function f(n) if n > 1 then f(n - 1) end error() end f(...)"))
    coroutine.resume(deep, depth - 2)
    local text = debug.traceback(deep)
    return select(2, text:gsub("\n", "")), text:match("\n\t%.%.%.\t%(skipping (%d+) levels%)\n")
  end
  gives("22|nil", lines(22))
  gives("22|1", lines(23))
  gives("22|99978", lines(100000))
end
