-- What literals stand for.

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

gives("255|-1|0.5|9.2233720368548e+18", 0xff, 0xffffffffffffffff, 0x.8p0, 9223372036854775808)
gives("AB\xE2\x82\xAC|ab|]]", "\65\x42\u{20AC}", "a\z
  b", [=[
]]]=])

do -- The functions of a chunk share a long literal, even when the first to use it has been collected.
  local text = ("x"):rep(60)
  local first, second, third = load("return " .. ("function () return '" .. text .. "' end"):rep(3, ","))()
  local address = ("%p"):format(first())
  assert(("%p"):format(second()) == address)
  first = nil
  collectgarbage()
  assert(("%p"):format(third()) == address and third() == text)
end
