-- The utf8 library.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local text = "a\u{e9}\u{20ac}\u{1f319}"

gives(text, utf8.char(97, 0xe9, 0x20ac, 0x1f319))
gives("97|233|8364|127769", utf8.codepoint(text, 1, -1))
gives("4|2|0", utf8.len(text), utf8.len(text, 4), utf8.len(text, 11))
gives("nil|3", utf8.len(text, 3))
gives("nil|1", utf8.len("\u{d800}"))
gives("1|2147483647", utf8.len("\u{d800}", 1, -1, true), utf8.codepoint("\u{7fffffff}", 1, 1, true))
gives("4|7|4|11|nil", utf8.offset(text, 3), utf8.offset(text, -1), utf8.offset(text, 0, 6), utf8.offset(text, 5),
  utf8.offset(text, 6))
gives("4", select(2, text:gsub(utf8.charpattern, "")))

local seen = {}
for position, code in utf8.codes(text) do seen[#seen + 1] = position .. ":" .. code end
gives("1:97|2:233|4:8364|7:127769", table.unpack(seen))

fails("invalid UTF-8 code", function() for _, code in utf8.codes("a\x80") do assert(code) end end)
fails("invalid UTF-8 code", utf8.codepoint, "\xff")
fails("value out of range", utf8.char, -1)
fails("out of bounds", utf8.codepoint, text, 1, 11)
fails("initial position is a continuation byte", utf8.offset, text, 1, 3)
