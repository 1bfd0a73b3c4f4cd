-- The loop's bounds and the string's length are constants, by which its last iterations would be out of range.
local text, sizes = "a text of twenty-six bytes", {}
local function sum(round, options)
  local total = 0
  for i = 1, #text + 2 do
    if i > 24 then break end
    total = total + text:byte(i) * options.scale
    if i == round % 100 then sizes[-i] = os.time() end
  end
  return total
end
local expected = sum(0, { scale = 1 })
for round = 1, 20000 do assert(sum(round, { scale = 1 }) == expected) end
assert(expected == 2294 and sizes[-24])
