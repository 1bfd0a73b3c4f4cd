-- However a string is made, and whatever has been collected around it, it is found under an equal one.

local kept = {}
for round = 1, 12 do
  for i = 1, 4000 do
    local padding = ("-"):rep(i % 44)
    local key = padding .. round * 4000 + i
    if i % 3 == 0 then
      kept[key] = true
    end
  end
  if round % 4 == 0 then collectgarbage() else collectgarbage("step") end
  for i = 3, round * 4000, 21 do
    local earlier, index = (i - 1) // 4000 + 1, (i - 1) % 4000 + 1
    local key = ("<%s%d>"):format(("-"):rep(index % 44), earlier * 4000 + index):sub(2, -2)
    assert((kept[key] or false) == (index % 3 == 0), key)
  end
end
