-- The host's functions, for a Lua that has no host.
-- luacheck: globals emit host swallow fail start_jit

local function show(value, depth)
  if math.type(value) == "float" then
    return value ~= value and "nan" or string.format("f%x", (string.unpack("i8", string.pack("d", value))))
  elseif type(value) == "table" and depth > 0 then
    local entries = {}
    for key, item in next, value do
      entries[#entries + 1] = show(key, 0) .. "=" .. show(item, depth - 1)
    end
    table.sort(entries)
    return "{" .. table.concat(entries, ",") .. "}"
  elseif type(value) == "string" then
    return "'" .. value .. "'"
  elseif type(value) == "number" then
    return string.format("%d", value)
  end
  return type(value) == "boolean" and tostring(value) or type(value)
end

function emit(...)
  for index = 1, select("#", ...) do
    io.write(show((select(index, ...)), 2), " ")
  end
  io.write("\n")
end
function host(body, ...) return body(...) end
function swallow(body) return (pcall(body)) end
fail = error
function start_jit() end
