-- Debug hooks.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

--- Runs a chunk in a coroutine that has a hook, to its end.
local function hooked(source, ...)
  local thread = coroutine.create(assert(load(source, "=text")))
  debug.sethook(thread, ...)
  local results
  repeat results = table.pack(coroutine.resume(thread)) until coroutine.status(thread) == "dead"
  return table.unpack(results, 1, results.n)
end

local function events(mask, source)
  local log = {}
  assert(hooked(source, function(event, line)
    log[#log + 1] = line or event .. " " .. (debug.getinfo(2, "n").name or "?")
  end, mask))
  return table.unpack(log)
end

gives("1|2|1|2|1|3", events("l", "for i = 1, 2 do\nlocal x = i\nend"))
gives("1|1|1", events("l", "for i = 1, 3 do local x = i end"))
gives("1|2|1|2|1|3", events("l", "for k in pairs({ 1, 2 }) do\nlocal x = k\nend"))
gives("1|1|1", events("l", "for k in pairs({ 1, 2 }) do local x = k end"))
gives("1|2|3|2|3|2|4", events("l", "local i = 0\nwhile i < 2 do\ni = i + 1\nend"))
gives("1|2|3|2|6", events("l", "local i = 0\nwhile i < 1 do\ni = 1 if i > 1 then\ni = 2\nend\nend"))
gives("1|2|1|3", events("l", "local function f() return 1 end\nlocal x = f() + 1\nreturn x"))
gives("1|2", events("l", "local x = coroutine.yield() or 1\nreturn x"))

gives("call ?|call f|tail call ?|return ?|return ?",
  events("cr", "local function g() end local function f() return g() end f()"))
gives("call ?|call pcall|call ?|return pcall|return ?", events("cr", "pcall(error)"))
gives("call ?|call yield|return yield|return ?", events("cr", "coroutine.yield()"))
gives("call ?|call for iterator|call for iterator", events("c", "for _ in next, { 1 } do end"))
gives("return setmetatable|return concat|return ?", events("r", "_ = 1 .. setmetatable({}, { __concat = type })"))
gives("return setmetatable|return close|return ?",
  events("r", "local x <close> = setmetatable({}, { __close = type })"))

do -- Hooks do not run in finalizers.
  local lines = 0
  hooked("setmetatable({}, { __gc = load('\\n\\nlocal x') }) collectgarbage()", function(_, line)
    lines = lines + line
  end, "l")
  assert(lines == 1)
end

do -- Values in transit survive a hook that collects.
  local source = "local function f(n, ...) if n == 0 then return ... end return { n }, f(n - 1, ...) end return f(40)"
  local results = table.pack(hooked(source, function() collectgarbage() end, "crl", 1))
  assert(results.n == 41)
  for i = 1, 40 do assert(results[i + 1][1] == 41 - i) end
end

do -- A hook sees arguments and results, and may replace them.
  local function double()
    local info = debug.getinfo(2, "r")
    for number = info.ftransfer, info.ftransfer + info.ntransfer - 1 do
      debug.setlocal(2, number, 2 * select(2, debug.getlocal(2, number)))
    end
  end
  gives("true|6|2", hooked("local function f(a, b) return a + b end local x = f(1, 2) return x, 2", double, "c"))
  gives("true|12|4", hooked("local x = math.abs(3) return x, 2", double, "r"))
end

do -- A loop over a table goes on from the right key when a hook comes and goes.
  local sum = 0
  for key, value in pairs({ 1, 2, 3, 4, 5, 6 }) do
    sum = sum + value
    if key == 2 then debug.sethook(type, "c") elseif key == 4 then debug.sethook() end
  end
  assert(sum == 21)
end

do -- An error in a hook stops any loop, and its message handler runs on top of the hook, unhooked.
  gives("false|text:1: count", hooked("while true do end", error, "", 1000))
  local ok, caught, text = hooked([[
    return xpcall(function ()
      local x = 1
    end, function (err)
      return (debug.traceback(err))
    end)]], function(_, line) if line == 2 or line == 4 then error("stop", 0) end end, "l")
  assert(ok and not caught and text:find("^stop\n.*in hook '%?'\n\ttext:2:"), text)
end

do -- A protected call does not catch the error of its own return hook.
  local function hook() if debug.getinfo(2, "f").func == pcall then error("returning", 0) end end
  gives("false|returning", hooked("pcall(type, 1)", hook, "r"))
end

do -- Each coroutine has a hook of its own, which may be set from another.
  local count, main = 0, coroutine.running()
  coroutine.wrap(function() debug.sethook(main, function() count = count + 1 end, "c") type(1) end)()
  local function hot() end
  for _ = 1, 5000 do hot() end
  debug.sethook()
  assert(count == 5001)
  local other = coroutine.create(print)
  debug.sethook(other, print, "lrc", 9)
  gives("nil|crl|9", debug.gethook(), select(2, debug.gethook(other)))
end

fails("function expected", debug.sethook, 1, "l")
assert(select(2, hooked("local x", coroutine.yield, "l")):find("attempt to yield across a C-call boundary", 1, true))
