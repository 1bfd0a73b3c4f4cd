local function digits(n) return math.floor(n / 10), math.floor(n / 8) end
for n = 1, 100000 do assert(digits(n) == n // 10) end
for _, n in ipairs { 0, -1, -11, (1 << 52) - 1, 1 << 52, (1 << 57) + 7, math.maxinteger, math.mininteger } do
  local tenth, eighth = digits(n)
  assert(tenth == n / 10 // 1 and eighth == n / 8 // 1, n)
end
