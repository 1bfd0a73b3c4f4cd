-- Encodes the orders of a shop: records, lists, text and numbers.
local cjson = require "cjson"

local orders = {}
for id = 1, 200 do
  local lines = {}
  for line = 1, 1 + id % 5 do
    lines[line] = { sku = "item-" .. id * line, quantity = line, gift = line % 2 == 0 }
  end
  local customer = { name = "Customer " .. id, city = "Lyon", tags = { "retail", "newsletter" } }
  orders[id] = { id = id, customer = customer, lines = lines, note = ('Leave "it" at the door. '):rep(id % 4) }
end

local bytes = 0
for _ = 1, 600 do bytes = bytes + #cjson.encode(orders) end
print(bytes)
