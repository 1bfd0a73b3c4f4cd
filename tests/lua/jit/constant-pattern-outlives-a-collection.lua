local function number(text) return text:match("^%a+=(%d+)$") end
for round = 1, 6000 do
  assert(number("key=" .. round) == tostring(round))
  if round % 500 == 0 then collectgarbage() end
end
