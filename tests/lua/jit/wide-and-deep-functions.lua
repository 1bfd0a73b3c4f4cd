-- Functions at the limits of what the language allows give the same results once they are hot.

local function list(count, format, separator)
  local parts = {}
  for index = 1, count do parts[index] = format:gsub("#", index) end
  return table.concat(parts, separator or ", ")
end

local sources = {
  -- More live values than registers, across a call and round a loop.
  "local n = ... local " .. list(60, "a#") .. " = " .. list(60, "n + #") .. " local " .. list(60, "f#") .. " = "
    .. list(60, "n * #.5") .. " for _ = 1, 2 do " .. list(60, "a#") .. " = a60, " .. list(59, "a#")
    .. " end os.time() return " .. list(60, "a# * # + f#", " + "),
  -- More fields and items than a table that is optimised away may have.
  "local n = ... local t = { " .. list(70, "k# = n + #") .. ", " .. list(70, "n - #")
    .. " } return t.k29 + t.k70 + t[29] + #t",
  "local n = ... local t = {} " .. list(40, "t.k# = n t[#] = #", " ") .. " return t.k28 + t.k29 + t[28] + t[29] + #t",
  -- Many upvalues, arguments and results.
  "local n = ... local " .. list(150, "u#") .. " = " .. list(150, "n + #")
    .. " return (function() return " .. list(150, "u#", " + ") .. " end)()",
  "local function f(...) return select(199, ...) end return math.max(f(" .. list(200, "... + #") .. "))",
  "local function f(" .. list(120, "p#") .. ") return p120 or p1, p60 end return f(" .. list(100, "... + #") .. ")",
  -- Deep nests of loops, protected calls and objects.
  "local n = ... " .. list(30, "for i# = 1, 1 do n = n + i#", " ") .. (" end"):rep(30) .. " return n",
  "local n = ... " .. ("pcall(function() n = n + 1 "):rep(20) .. (" error() end)"):rep(20) .. " return n",
  "local t = ... " .. ("t = { t } "):rep(300) .. "while type(t) == 'table' do t = t[1] end return t",
}

for index, source in ipairs(sources) do
  local hot, expected = assert(load(source)), {}
  for round = 0, 1500 do
    local input = round % 3 + (round > 1400 and 0.0 or 0)
    expected[input] = expected[input] or load(source)(input)
    assert(hot(input) == expected[input], index)
  end
end
