local function step(body) return body.x * 2 - body.y, body.x < body.y end
local floats = {x = 0, y = 0}
assert(math.type((step(floats))) == "integer")
floats.x, floats.y = 0.5, 0.25
for _ = 1, 200000 do assert(step(floats) == 0.75) end
for _ = 1, 5000 do
  local difference, is_less = step {x = 1 << 53, y = (1 << 53) + 1}
  assert(math.type(difference) == "integer" and difference == (1 << 53) - 1 and is_less)
  assert(select(2, step {x = 2.0 ^ 53, y = (1 << 53) + 1}))
  assert(not select(2, step {x = (1 << 53) + 1, y = 2.0 ^ 53}))
end

local function wrap(x) return x % 4.0 end
local remainders = {
  {5.5, "0x1.8p+0"}, {8.0, "0x0p+0"}, {-8.0, "-0x0p+0"}, {-0.0, "-0x0p+0"}, {-1e-300, "0x1p+2"}, {-0.5, "0x1.cp+1"},
  {2.0 ^ 70, "0x0p+0"}, {2.0 ^ -1022, "0x1p-1022"},
}
for _ = 1, 3000 do
  for _, case in ipairs(remainders) do assert(("%a"):format(wrap(case[1])) == case[2]) end
  assert(wrap(math.huge) ~= wrap(math.huge))
end

local function greater(a, b) return math.max(a, b) end
for _ = 1, 3000 do
  assert(greater(0.5, 0 / 0) == 0.5 and greater(0 / 0, 0.5) ~= 0.5 and 1 / greater(-0.0, 0.0) < 0)
end
