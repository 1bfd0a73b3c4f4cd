local function called(...)
  return math.random(table.unpack({ ... }))
end

local function draws(random)
  local list = {}
  math.randomseed(42)
  for i = 1, 3000 do
    table.move({ random(), random(6), random(8), random(1, 1), random(-3, 1 << 40), random(i) }, 1, 6, #list + 1, list)
    list[#list + 1] = random(math.mininteger, math.maxinteger)
  end
  return table.concat(list, " ")
end

assert(draws(math.random) == draws(called))
