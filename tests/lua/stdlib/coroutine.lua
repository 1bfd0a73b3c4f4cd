-- The coroutine library.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local create, resume, status = coroutine.create, coroutine.resume, coroutine.status
local wrap, yield, close = coroutine.wrap, coroutine.yield, coroutine.close

local function closer(action) return setmetatable({}, { __close = action }) end

do -- Values pass both ways, nils too.
  local echo = create(function(...) return yield(yield(...)) end)
  gives("suspended|true|1|nil", status(echo), resume(echo, 1, nil))
  gives("true", resume(echo))
  gives("true|nil|2", resume(echo, nil, 2))
  gives("dead|false|cannot resume dead coroutine", status(echo), resume(echo))
  assert(select("#", wrap(yield)(table.unpack({}, 1, 5000))) == 5000)
end

do -- A coroutine that has resumed another is normal.
  local outer
  outer = create(function()
    gives("running|true", status(outer), coroutine.isyieldable())
    assert(coroutine.running() == outer and not select(2, coroutine.running()))
    wrap(function()
      gives("normal|false|cannot resume non-suspended coroutine", status(outer), resume(outer))
      fails("cannot close a normal coroutine", close, outer)
    end)()
    fails("cannot close a running coroutine", close, outer)
  end)
  gives("true", resume(outer))
end

fails("attempt to yield from outside a coroutine", yield)
fails("thread expected, got table", resume, {})
fails("function expected, got nil", create, nil)
fails("attempt to yield across a C-call boundary", wrap(function() table.sort({ 1, 2, 3 }, yield) end))
gives("false|1", wrap(function() return string.gsub("a", "a", function()
  return tostring(coroutine.isyieldable())
end) end)())

do -- An error kills the coroutine, and keeps its identity.
  local thrown = {}
  local failing = create(error)
  assert(select(2, resume(failing, thrown)) == thrown and status(failing) == "dead")
  assert(select(2, close(failing)) == thrown)
  gives("true", close(failing))
  assert(select(2, pcall(wrap(error), thrown)) == thrown)
end

do -- Closing runs the pending handlers, innermost first, and reports the last error.
  local log = {}
  local suspended = create(function()
    local _ <close> = closer(function(_, err) log[#log + 1] = err end)
    local _ <close> = closer(function(_, err) log[#log + 1] = tostring(err) error("inner", 0) end)
    yield()
  end)
  resume(suspended)
  gives("false|inner", close(suspended))
  gives("dead|nil|inner", status(suspended), table.unpack(log))
  gives("true", close(create(print)))
end

do -- A failing wrapper closes its coroutine, while resume leaves it open.
  local closed = 0
  local function body()
    local _ <close> = closer(function() closed = closed + 1 end)
    error("failed", 0)
  end
  resume(create(body))
  assert(closed == 0)
  fails("failed", wrap(body))
  assert(closed == 1)
end

do -- Nesting has a limit, and coroutines work as before after it.
  local function nest() return wrap(nest)() end
  fails("C stack overflow", nest)
  gives("1", wrap(yield)(1))
end
