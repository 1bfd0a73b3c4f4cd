-- A small recursive function that calls helpers with many locals. They have returned before the recursion goes on.
local function inner(m)
  local a, b, c, d, e, f, g, h, i, j, k, l, n, o, p, q =
    m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9], m[10], m[11], m[12], m[13], m[14], m[15], m[16]
  return math.fmod(a, 7) + b * g * l * n + c * h * i * o + d * e * j * p + f * k * q
end
local function middle(m, x)
  local a, b, c, d, e, f, g, h, i, j, k, l, n, o, p, q =
    m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9], m[10], m[11], m[12], m[13], m[14], m[15], m[16]
  return inner(x) + a + b * g * l * n + c * h * i * o + d * e * j * p + f * k * q
end
local function outer(m, x, y)
  local a, b, c, d, e, f, g, h, i, j, k, l, n, o, p, q =
    m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9], m[10], m[11], m[12], m[13], m[14], m[15], m[16]
  return middle(x, y) + a + b * g * l * n + c * h * i * o + d * e * j * p + f * k * q
end
local function total(node)
  if not node then return 0 end
  return outer(node.a, node.b, node.c) + total(node.next)
end
local function list(n)
  local m, head = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
  for _ = 1, n do head = {a = m, b = m, c = m, next = head} end
  return head
end
for _ = 1, 100 do total(list(1000)) end
print(pcall(total, list(190000)))

-- Endless recursion still ends.
local endless = list(1)
endless.next = endless
assert(select(2, xpcall(total, function(message) return message end, endless)):find("stack overflow"))

-- The handler keeps its room while a coroutine gives back stack.
local function collect_and_pass(message)
  coroutine.wrap(function()
    collectgarbage()
    for _ = 1, 100000 do endless.litter = {} end
  end)()
  return (function() return message end)() .. "!"
end
assert(select(2, xpcall(total, collect_and_pass, endless)):find("stack overflow!"))
