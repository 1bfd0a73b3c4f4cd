-- An integer as a loop's closing value is not taken for its place in the table.

debug.setmetatable(0, { __close = function() end })

local function sum(list)
  local total = 0
  for _, item in next, list, nil, 1 do total = total + item end
  return total
end

for _ = 1, 3000 do assert(sum({ 1, 2, 3 }) == 6) end
debug.setmetatable(0, nil)
