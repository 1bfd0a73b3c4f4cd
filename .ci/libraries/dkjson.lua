-- dkjson: round trips of generated documents, numbers and escapes, and its messages for bad input.
local json = require "dkjson"

local ORDER = { keyorder = { "id", "name", "ratio", "flags", "children" } }

local function document(id, depth)
  local node = { id = id, name = "n\u{e9}\u{1F319}\t\"" .. id, ratio = id / 7, flags = { id % 2 == 0, json.null, -id } }
  if depth > 0 then
    node.children = { document(id * 3 + 1, depth - 1), document(id * 3 + 2, depth - 1) }
  end
  return node
end

local length = 0
for id = 1, 150 do
  local text = json.encode(document(id, 3), ORDER)
  assert(json.encode(json.decode(text, 1, json.null), ORDER) == text)
  length = length + #text
end
print(length, json.encode(document(5, 1), { indent = true, keyorder = ORDER.keyorder }))

print(json.encode { 0, -0.0, 1e100, 0.1, math.maxinteger, math.mininteger, math.huge, "\0\127\u{2028}" })
for _, text in ipairs { "1", "1.0", "-1e2", "9007199254740993", [["\ud83c\udf19\u00e9"]], "/* note */ true" } do
  print(json.decode(text))
end
for _, text in ipairs { "", "[1, 2", '{"a": }', '"open', "[\n\n  nope]" } do
  print(json.decode(text))
end

local cycle = {}
cycle[1] = cycle
print(pcall(json.encode, cycle))
print(pcall(json.encode, { print }))
print(json.encode { setmetatable({}, { __tojson = function() return '"custom"' end }) })
