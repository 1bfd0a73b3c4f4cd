-- Decodes the orders of a shop, and reads a little of each.
local cjson = require "cjson"

local ORDER = '{"id":%d,"customer":{"name":"Customer %d","city":"Lyon","tags":["retail","newsletter"]},'
  .. '"lines":[%s],"note":"%s"}'
local orders = {}
for id = 1, 200 do
  local lines = {}
  for line = 1, 1 + id % 5 do
    lines[line] = string.format('{"sku":"item-%d","quantity":%d,"gift":%s}', id * line, line, line % 2 == 0)
  end
  orders[id] = ORDER:format(id, id, table.concat(lines, ","), ('Leave \\"it\\" at the door. '):rep(id % 4))
end

local text, total = "[" .. table.concat(orders, ",") .. "]", 0
for _ = 1, 600 do
  for _, order in ipairs(cjson.decode(text)) do total = total + order.lines[1].quantity + #order.note end
end
print(string.format("%d", total))
