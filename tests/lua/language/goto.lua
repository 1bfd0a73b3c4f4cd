-- goto, labels and break.

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local function refused(message, source)
  local chunk, err = load(source, "=text")
  assert(not chunk and err:find(message, 1, true), err)
end

do -- Continuing a loop, and leaving two at once.
  local log = {}
  for i = 1, 3 do
    for j = 1, 3 do
      if j == 2 then goto continue end
      if i == 3 then goto done end
      local pair = i * 10 + j
      log[#log + 1] = pair
      ::continue::
    end
  end
  ::done::
  gives("11|13|21|23", table.unpack(log))
end

do -- A jump back makes the locals after its label anew.
  local readers, i = {}, 0
  ::again::
  local fresh
  assert(fresh == nil)
  i = i + 1
  fresh, readers[i] = i, function() return fresh end
  if i < 3 then goto again end
  gives("1|2|3", readers[1](), readers[2](), readers[3]())
end

do -- A jump closes what it leaves, in either direction.
  local log, i = {}, 0
  local function logger(name) return setmetatable({}, { __close = function() log[#log + 1] = name end }) end
  ::back::
  i = i + 1
  for _ in next, { 1 }, nil, logger("loop" .. i) do
    local _ <close> = logger("body" .. i)
    if i == 1 then goto back else goto out end
  end
  ::out::
  gives("body1|loop1|body2|loop2", table.unpack(log))
end

refused("no visible label 'inner' for <goto> at line 1", "goto inner do ::inner:: end")
refused("no visible label 'outer'", "::outer:: local function f() goto outer end")
refused("<goto over> at line 1 jumps into the scope of local 'x'", "goto over local x ::over:: print(x)")
refused("jumps into the scope of local 'x'", "repeat goto over local x ::over:: until x")
refused("label 'twice' already defined on line 1", "::twice:: do ::twice:: end")
refused("break outside loop at line 1", "while true do local function f() break end end")
