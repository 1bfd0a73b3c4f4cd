-- `total = (total + step) % constant` is right when a total or a step leaves the range that it has kept to.

local function plainly(total, step, by)
  local rest = math.fmod(total + step, by)
  return rest < 0 and rest + by or rest
end

local edges = { -1, 0, 1000002, 1000003, 1 << 32, (1 << 62) + 1, math.maxinteger, math.mininteger }
for _, usual_step in ipairs { 7, 1 << 40 } do
  for _, total in ipairs(edges) do
    for _, step in ipairs(edges) do
      local advance = load "local total, step = ... total = (total + step) % 1000003 return total"
      for turn = 1, 1100 do assert(advance(turn, usual_step) == plainly(turn, usual_step, 1000003)) end
      assert(advance(total, step) == plainly(total, step, 1000003))
    end
  end
end
