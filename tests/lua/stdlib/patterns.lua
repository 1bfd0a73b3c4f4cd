-- find, match, gmatch and gsub.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

gives("3|4", ("hello"):find("ll"))
gives("2|2", ("a.b"):find(".", 1, true))
gives("6|5", ("hello"):find("", 6))
gives("nil", ("hello"):find("", 7))
gives("4|4|l", ("hello"):find("(l)", -2))
gives("key|value", ("  key = value  "):match("^%s*(%w+)%s*=%s*(.-)%s*$"))
gives("2|4", ("abbc"):match("()b+()"))
gives("(a(b)c)", ("x(a(b)c)y"):match("%b()"))
gives("'|it", ([[say 'it' "now"]]):match("(['\"])(.-)%1"))
gives("]-", ("a]-b"):match("[]-]+"))
gives("a$b", ("a$b"):match("a$b"))
gives("ab|a|b", ("ab"):match("((a)(b))"))
gives("nil", ("ab"):match("^b"))
gives("b", ("ab"):match("^b", 2))

local function all(...)
  local found = {}
  for first, second in string.gmatch(...) do found[#found + 1] = first .. (second or "") end
  return table.unpack(found)
end
gives("one|two", all("one two", "%a+"))
gives("a||b", all("a,,b", "[^,]*"))
gives("a1|b2", all("a=1 b=2", "(%a)=(%d)"))
gives("^a", all("a^a", "^a"))
gives("two", all("one two", "%a+", -3))
gives("THE|THE", all("THE (THE) THEN", "%f[%a]THE%f[%A]"))

gives("-a-b-|3", ("ab"):gsub("", "-"))
gives("-a-c-|3", ("abc"):gsub("b*", "-"))
gives("xaa|1", ("aaa"):gsub("^a", "x"))
gives("xxa|2", ("aaa"):gsub("a", "x", 2))
gives("aaa|0", ("aaa"):gsub("a", "x", -1))
gives("b a 100% [ab]|1", ("ab"):gsub("(a)(b)", "%2 %1 100%% [%0]"))
gives("1a2b3|3", ("ab"):gsub("()", "%1"))
gives("1 $b 2.5|3", ("$a $b $c"):gsub("%$(%a)", { a = 1, b = false, c = 2.5 }))
gives("AbC|3", ("abc"):gsub(".", function(c) return c ~= "b" and c:upper() end))
gives("aabb|2", ("ab"):gsub(".", setmetatable({}, { __index = function(_, c) return c .. c end })))
gives("<a><b> <c>|2", ("ab c"):gsub("%a+", function(word) return word:gsub(".", "<%0>") end))
gives("13|1", string.gsub(123, 2, ""))

fails("invalid replacement value (a table)", string.gsub, "a", ".", function() return {} end)
fails("invalid capture index %2", string.gsub, "a", "(a)", "%2")
fails("invalid use of '%' in replacement string", string.gsub, "a", "a", "%")
fails("string/function/table expected, got no value", string.gsub, "a", "a")
fails("malformed pattern (missing ']')", string.find, "a", "[a")
fails("unfinished capture", string.match, "a", "(a")
fails("too many captures", string.match, "", ("()"):rep(33))
fails("pattern too complex", string.match, ("a"):rep(300), ("a?"):rep(300))
fails("attempt to yield across", coroutine.wrap(function() return ("a"):gsub(".", coroutine.yield) end))
gives("nil", ("b"):find("a["))

-- More patterns than any cache holds, while an iterator still uses its own.
local words = ("x y z"):gmatch("%a")
for i = 1, 1000 do
  assert(("<" .. i .. ">"):match("<(" .. i .. ")>") == tostring(i))
  if i % 400 == 0 then
    collectgarbage()
    words()
  end
end
gives("z", words())
