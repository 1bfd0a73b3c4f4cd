-- Small operands take a shorter division. The expected values come from code that runs once.
local source = "local a, b = ... return a // b, a % b, math.floor(a / b)"
local divide = load(source)
for n = 1, 100000 do divide(n, n % 9 + 1) end
local edges = { 1, 2, 7, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, (1 << 32) + 5, (1 << 53) + 1, math.maxinteger }
for i = 1, #edges do edges[#edges + 1] = -edges[i] end
edges[#edges + 1] = math.mininteger
for _, a in ipairs { 0, table.unpack(edges) } do
  for _, b in ipairs(edges) do
    local got, expected = { divide(a, b) }, { load(source)(a, b) }
    for i = 1, 3 do assert(got[i] == expected[i] and math.type(got[i]) == math.type(expected[i]), a .. " " .. b) end
  end
end
assert(not pcall(divide, 1, 0))
