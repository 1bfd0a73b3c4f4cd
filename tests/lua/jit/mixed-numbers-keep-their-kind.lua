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

local function digits(x, base) return x % 1e7, x % base end
for i = 1, 6000 do
  local x = (i * 0x9E3779B97F4A7C15 >> i % 40 + 1) * (i % 3 == 0 and 0.125 or 1.0)
  for _, near in ipairs {x, x - x % 1e7 - 2.0 ^ -20, i * 1e7} do
    local low, other = digits(near, i)
    assert(near < 0 or low == math.fmod(near, 1e7) and other == math.fmod(near, i))
  end
end
assert(digits(2.0 ^ 53 + 2, 3) == 4740994 and digits(-1.5, 3) == 9999998.5 and select(2, digits(7.5, -2)) == -0.5)

local function greater(a, b) return math.max(a, b) end
for _ = 1, 3000 do
  assert(greater(0.5, 0 / 0) == 0.5 and greater(0 / 0, 0.5) ~= 0.5 and 1 / greater(-0.0, 0.0) < 0)
end
