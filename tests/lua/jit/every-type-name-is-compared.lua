-- A value whose type has been compared with every name, even those that scripts never see, still compiles.

local function rank(value)
  local kind = type(value)
  if kind == "upvalue" or kind == "proto" or kind == "thread" or kind == "userdata" then return 0 end
  if kind == "nil" or kind == "boolean" or kind == "function" or kind == "table" or kind == "string" then return 1 end
  if kind == "number" then return 2 end
end

for round = 1, 5000 do assert(rank(round) == 2) end
