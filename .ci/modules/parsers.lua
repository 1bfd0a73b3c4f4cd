-- cjson and LPeg: values, captures that call back, and errors that cross C.
local cjson, lpeg, re = require "cjson", require "lpeg", require "re"

for round = 1, 200 do
  local decoded = cjson.decode(cjson.encode { list = { round, 0.5, cjson.null, true }, text = ("é\n"):rep(round) })
  assert(decoded.list[1] == round and decoded.list[3] == cjson.null and #decoded.text == 3 * round)
end
print(cjson.encode { { 1, { name = 'a"b' } }, {} }, pcall(cjson.decode, '{"a":}'))
print(pcall(cjson.encode, { print }))
print(require "cjson.safe".decode("[1,"))

local number = lpeg.R "09" ^ 1 / tonumber
local sum = lpeg.Cf(number * ("+" * number) ^ 0, function(total, term) return total + term end)
print(sum:match(("12+"):rep(500) .. "1"), lpeg.Cs((lpeg.P "a" / "<%0>" + 1) ^ 0):match(("ab"):rep(900)):sub(-9))
print(re.gsub("moon and sun", "{[aeiou]+}", string.upper), re.match("k=v", "{| {:key: . :} '=' {.} |}").key)

local thrown = {}
local failing = lpeg.Cmt(1, function() return sum:match("1") and error(thrown) end)
for _ = 1, 200 do assert(select(2, pcall(lpeg.match, failing, "x")) == thrown) end
print(pcall(lpeg.P, { "a", a = lpeg.V "a" }))
print(coroutine.resume(coroutine.create(lpeg.match), lpeg.P(1) / coroutine.yield, "x"))
