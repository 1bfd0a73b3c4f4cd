local function up(limit)
  local n, last = 0, nil
  for i = -3, limit, 2 do n, last = n + 1, i if n == 9 then break end end
  return n, last
end
local function down(limit) local n = 0 for _ = 3, limit, -1 do n = n + 1 if n == 9 then break end end return n end
for round = 1, 50000 do assert(up(round % 2 + 3.5) == 4 and down(round % 2 / 2 + 0.25) == 3) end
local rising = { [-3.5] = 0, [-2.5] = 1, [-1.25] = 1, [-0.5] = 2, [1e300] = 9, [-1e300] = 0, [math.huge] = 9 }
for limit, expected in pairs(rising) do
  assert(up(limit) == expected, limit)
end
for limit, expected in pairs { [3.5] = 0, [2.5] = 1, [-0.5] = 4, [-1.5] = 5, [1e300] = 0, [-math.huge] = 9 } do
  assert(down(limit) == expected, limit)
end
assert(up(2.0 ^ 63) == 9 and up(-2.0 ^ 63) == 0 and up(0 / 0) == 0 and down(0 / 0) == 9)
assert(math.type(select(2, up(5.0))) == "integer")
