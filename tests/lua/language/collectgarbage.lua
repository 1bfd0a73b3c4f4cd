-- The options of collectgarbage.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

collectgarbage("incremental", 200, 100, 13)
gives("incremental|generational", collectgarbage("generational", 20, 100), collectgarbage("incremental"))
gives("200|160", collectgarbage("setpause", 160), collectgarbage("setpause", 200))
gives("100|400", collectgarbage("setstepmul", 400), collectgarbage("setstepmul", 100))
gives("0|0|float", collectgarbage(), collectgarbage("collect"), math.type(collectgarbage("count")))
fails("invalid option 'everything'", collectgarbage, "everything")
fails("number expected, got table", collectgarbage, "generational", {})

do -- While it is stopped garbage piles up, and steps still finish a cycle.
  gives("0|false", collectgarbage("stop"), collectgarbage("isrunning"))
  local before, garbage = collectgarbage("count"), setmetatable({}, { __mode = "v" })
  for i = 1, 100 do garbage[i] = { ("x"):rep(10000) } end
  assert(#garbage == 100 and collectgarbage("count") > before + 900)
  repeat until collectgarbage("step")
  assert(next(garbage) == nil and collectgarbage("count") < before + 100)
  gives("false|0|true", collectgarbage("isrunning"), collectgarbage("restart"), collectgarbage("isrunning"))
end

do -- The stack that an overflow took is given back.
  local function recurse() return 1 + recurse() end
  local before = collectgarbage("count")
  fails("stack overflow", recurse)
  for _ = 1, 20 do collectgarbage() end
  assert(collectgarbage("count") < before + 1000)
end
