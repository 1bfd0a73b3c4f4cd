-- To-be-closed variables.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local function refused(message, source)
  local chunk, err = load(source, "=text")
  assert(not chunk and err:find(message, 1, true), err)
end

local log = {}

local function logger(name, thrown)
  return setmetatable({}, { __close = function(_, err)
    log[#log + 1] = name .. ":" .. tostring(err)
    if thrown then error(thrown, 0) end
  end })
end

local function logged()
  local entries = log
  log = {}
  return table.unpack(entries)
end

do
  local _ <close> = logger("a")
  local _ <close> = false
  local _ <close> = logger("b")
end
gives("b:nil|a:nil", logged())

do -- Results are worked out first, so the call is no tail call, and any number of them survive.
  local function many() log[#log + 1] = "called" return table.unpack({ 1 }, 1, 300) end
  local function f()
    local _ <close> = logger("a")
    return many()
  end
  gives("300|1", select("#", f()), (f()))
  gives("called|a:nil|called|a:nil", logged())
end

do -- An error in a handler replaces the one in flight, and the others still run.
  gives("false|third", pcall(function()
    local _ <close> = logger("a", "third")
    local _ <close> = logger("b")
    local _ <close> = logger("c", "second")
    error("first", 0)
  end))
  gives("c:first|b:second|a:second", logged())
end

do -- A message handler runs before the variables are closed, and again for their errors.
  gives("false|<second>", xpcall(function()
    local _ <close> = logger("a", "second")
    error("first", 0)
  end, function(err) return "<" .. err .. ">" end))
  gives("a:<first>", logged())
end

do -- A loop closes its fourth value however it ends.
  for _ in next, {}, nil, logger("ended") do end
  for _ in next, { 1 }, nil, logger("broken") do break end
  pcall(function() for _ in error, "thrown", 0, logger("failed") do end end)
  gives("ended:nil|broken:nil|failed:thrown", logged())
end

fails("variable 'x' got a non-closable value", function() local x <close> = {} end)
fails("variable '(for state)' got a non-closable value", function() for _ in next, {}, nil, 1 do end end)
fails("attempt to call a nil value (metamethod 'close')", function()
  local x <close> = logger("a")
  getmetatable(x).__close = nil
end)
refused("multiple to-be-closed variables in local list", "local a <close>, b <close>")
