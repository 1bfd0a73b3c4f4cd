-- Calls of C functions that do next to nothing: one looks at its argument, and one reads a setting.
local cjson, lpeg = require "cjson", require "lpeg"

local pattern, patterns, depth = lpeg.P(1), 0, 0
for i = 1, 3000000 do
  if lpeg.type(i % 4 == 0 and pattern or i) then patterns = patterns + 1 end
  depth = depth + cjson.encode_max_depth()
end
print(string.format("%d %d", patterns, depth))
