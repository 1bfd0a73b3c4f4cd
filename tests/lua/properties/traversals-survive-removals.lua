-- A traversal meets each key once, while keys are removed and other traversals of the table learn to skip them, or
-- move its items to the hash part.

math.randomseed(3)

local function fill(size)
  local t = { [0] = 0, name = 0, other = 0 }
  for i = 1, size do t[i], t[-i], t[i + 0.5] = i, i, i end
  return t, size * 3 + 3
end

local function by_next(t) return function(_, key) return next(t, key) end end

for round = 1, 8 do
  local t, left = fill(round * 300)
  local seen, kept, last = {}, 0, -1
  for key in (round % 2 == 0 and pairs or by_next)(t) do
    assert(not seen[key])
    if math.type(key) == "integer" and key >= 0 then
      assert(key > last)
      last = key
    end
    seen[key], left = true, left - 1
    if round > 4 and math.random(200) == 1 then kept = kept + 1 else t[key] = nil end
    local others = 0
    for _ in pairs(t) do
      others = others + 1
      if others > kept then break end
    end
    assert(others == kept + math.min(left, 1))
  end
  assert(left == 0)

  -- Keys that were skipped come back.
  for key in pairs(seen) do t[key] = true end
  for key in pairs(t) do seen[key], left = assert(seen[key]) and nil, left + 1 end
  assert(next(seen) == nil and #t == round * 300)
end
